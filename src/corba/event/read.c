/* One pass over an event copies it to its stored form, and writes its view. */
#include "corba/event/event.h"

#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/structured.h"
#include "giop/any.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <stdlib.h>
#include <string.h>

enum {
    WRAPPER_DEPTH = 4, /* of a Field in the variable header */
    MOST_GROWTH = 256, /* of the view over the bytes that were read, beyond the least room */
    LEAST_ROOM = 16 * 1024
};

struct pass {
    struct corba_reading *reading;
    struct buffer *view;
    struct cdr_reader *reader;
    struct cdr_writer copy;
    size_t start;
    int64_t nodes;

    /* Of the Any in hand. */
    const char *outer; /* the name of its element, whose start tag is still open */
    int64_t depth;
    char *first_scalar;
    bool is_text;
};

void corba_reading_fini(struct corba_reading *reading)
{
    buffer_fini(&reading->stored);
    buffer_fini(&reading->view);
}

/* A TypeCode need not have names, and they need not be identifiers. */
static const char *element_name(const struct pass *pass, const struct any_item *item)
{
    static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    const char *name = item->name;

    if (!pass->depth)
        return pass->outer;
    if (!name)
        return "item";
    return *name && !(*name >= '0' && *name <= '9') && !name[strspn(name, letters)] && strlen(name) < 256
               ? name
               : "member";
}

static void write_marking(struct pass *pass, const char *name, const char *value)
{
    if (!*value)
        return;
    buffer_printf(pass->view, " ev:%s=\"", name);
    xml_escape_attribute(pass->view, value);
    buffer_append_byte(pass->view, '"');
    pass->nodes++;
}

static bool check_limits(struct pass *pass)
{
    const struct settings *settings = pass->reading->settings;

    if (pass->depth + WRAPPER_DEPTH >= settings->limits_max_depth)
        return cdr_fail(pass->reader, CDR_OPAQUE, "the event is nested deeper than limits.max_depth");
    if (++pass->nodes > settings->limits_max_payload_nodes)
        return cdr_fail(pass->reader, CDR_OPAQUE, "the event has more values than limits.max_payload_nodes");
    if (pass->view->size > LEAST_ROOM + MOST_GROWTH * (pass->reader->at - pass->start))
        return cdr_fail(pass->reader, CDR_OPAQUE, "as XML, the event would be hundreds of times its size");
    return (int64_t)pass->view->size <= settings->limits_max_body_size ||
           cdr_fail(pass->reader, CDR_OPAQUE, "as XML, the event is larger than limits.max_body_size");
}

static void write_start_tag(struct pass *pass, const struct any_item *item, bool is_list)
{
    if (pass->depth)
        buffer_printf(pass->view, "<%s", element_name(pass, item));
    write_marking(pass, "type", item->type->name);
    write_marking(pass, "id", item->type->id);
    if (item->is_default)
        write_marking(pass, "default", "true");
    if (item->step == ANY_OPAQUE)
        write_marking(pass, "encoding", "opaque");
    else if (is_list)
        write_marking(pass, item->step == ANY_BEGIN ? "sequence" : "encoding",
                      item->step == ANY_BEGIN ? "true" : "base64");
    else if (item->step == ANY_SCALAR && !item->text && item->type->kind > TK_VOID)
        buffer_append_text(pass->view,
                           " xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" xsi:nil=\"true\"");
    buffer_append_byte(pass->view, '>');
}

static bool visit_for_view(const struct any_item *item, void *context)
{
    struct pass *pass = context;
    enum typecode_kind kind = item->type->kind;
    bool is_list = kind == TK_SEQUENCE || kind == TK_ARRAY || kind == TK_PRINCIPAL;

    if (item->step == ANY_END)
        pass->depth--;
    else if (check_limits(pass))
        write_start_tag(pass, item, is_list);
    else
        return false;
    if (item->step == ANY_BEGIN) {
        pass->depth++;
        return true;
    }
    if (item->text && is_list)
        base64_encode(pass->view, item->text, item->size);
    else if (item->text)
        xml_escape_text(pass->view, item->text);
    buffer_printf(pass->view, "</%s>", element_name(pass, item));
    return true;
}

static bool visit_for_quality(const struct any_item *item, void *context)
{
    struct pass *pass = context;

    if (item->step != ANY_SCALAR)
        return true;
    pass->first_scalar = memory_copy(item->text ? item->text : "", item->size);
    pass->is_text = item->type->kind == TK_STRING;
    return false;
}

static void pass_any(struct pass *pass, any_visitor *visit, bool last)
{
    pass->depth = 0;
    any_walk(pass->reader,
             &(struct any_walk){.copy = &pass->copy, .visit = visit, .context = pass, .last = last});
}

/* In the words of wsdl/qos.xsd, which is how the core reads it. The core refuses what is left as it came. */
static void write_quality(struct buffer *view, const char *name, const char *value, bool is_text)
{
    char text[XSD_TIME_SIZE];
    char *end = NULL;
    uint64_t number = strtoull(value, &end, 10);
    int64_t milliseconds = (int64_t)(number / CORBA_UNITS_PER_MILLISECOND);

    if (is_text || *end || end == value || *value == '-' || text_equal(name, "Priority"))
        xml_escape_text(view, value);
    else if (text_equal(name, "EventReliability"))
        buffer_append_text(view, number > 1 ? value : number ? "Persistent" : "BestEffort");
    else if (text_equal(name, "Timeout"))
        buffer_append_text(view, xsd_format_duration(text, number && !milliseconds ? 1 : milliseconds));
    else if (milliseconds > CORBA_EPOCH / CORBA_UNITS_PER_MILLISECOND)
        buffer_append_text(view,
                           xsd_format_time(text, milliseconds - CORBA_EPOCH / CORBA_UNITS_PER_MILLISECOND));
    else
        buffer_append_text(view, xsd_format_time(text, 0));
}

static void open_field(struct buffer *view, const char *name)
{
    buffer_append_text(view, "<ev:Field name=\"");
    xml_escape_attribute(view, name);
    buffer_append_byte(view, '"');
}

static void pass_quality(struct pass *pass, const char *name)
{
    pass_any(pass, visit_for_quality, false);
    if (!(pass->reading->ignores_start_time && text_equal(name, "StartTime")) &&
        !(pass->reading->ignores_stop_time && text_equal(name, "StopTime"))) {
        open_field(pass->view, name);
        buffer_append_byte(pass->view, '>');
        write_quality(pass->view, name, pass->first_scalar ? pass->first_scalar : "", pass->is_text);
        buffer_append_text(pass->view, "</ev:Field>");
    }
    free(pass->first_scalar);
    pass->first_scalar = NULL;
}

static void pass_fields(struct pass *pass, const char *part, bool has_qualities)
{
    uint32_t count = cdr_read_count(pass->reader, 8);

    cdr_write_ulong(&pass->copy, count);
    if (!count)
        return;
    buffer_printf(pass->view, "<ev:%s>", part);
    for (uint32_t i = 0; i < count && !pass->reader->failure && check_limits(pass); i++) {
        char *name = cdr_read_string(pass->reader);

        cdr_write_string(&pass->copy, name);
        if (has_qualities && structured_event_is_quality(name)) {
            pass_quality(pass, name);
        } else {
            open_field(pass->view, name);
            pass->outer = "ev:Field";
            pass_any(pass, visit_for_view, false);
        }
        free(name);
    }
    buffer_printf(pass->view, "</ev:%s>", part);
}

/* All up to the variable header. */
static void open_view(struct buffer *view, const char *domain, const char *type, const char *name)
{
    buffer_append_text(view, "<ev:StructuredEvent xmlns:ev=\"" STRUCTURED_EVENT_NAMESPACE "\">"
                             "<ev:header><ev:fixed_header><ev:event_type><ev:domain_name>");
    xml_escape_text(view, domain);
    buffer_append_text(view, "</ev:domain_name><ev:type_name>");
    xml_escape_text(view, type);
    buffer_append_text(view, "</ev:type_name></ev:event_type><ev:event_name>");
    xml_escape_text(view, name);
    buffer_append_text(view, "</ev:event_name></ev:fixed_header>");
}

static void pass_headers(struct pass *pass)
{
    char *names[3];

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        names[i] = cdr_read_string(pass->reader);
        cdr_write_string(&pass->copy, names[i]);
    }
    open_view(pass->view, names[0], names[1], names[2]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        free(names[i]);
    pass_fields(pass, "variable_header", true);
    buffer_append_text(pass->view, "</ev:header>");
    pass_fields(pass, "filterable_data", false);
}

/* If so, the reader is moved to the event. */
static bool holds_structured_event(struct cdr_reader *reader)
{
    struct cdr_reader ahead = *reader;
    struct typecode *type = typecode_read(&ahead);
    const struct typecode *plain = type ? typecode_unaliased(type) : NULL;
    bool holds = plain && plain->kind == TK_STRUCT && text_equal(plain->id, CORBA_STRUCTURED_EVENT_ID);

    typecode_free(type);
    if (holds)
        *reader = ahead;
    return holds;
}

static struct pass pass_begin(struct corba_reading *reading, struct cdr_reader *reader)
{
    buffer_truncate(&reading->stored, 0);
    buffer_truncate(&reading->view, 0);
    return (struct pass){.reading = reading,
                         .view = &reading->view,
                         .reader = reader,
                         .start = reader->at,
                         .copy.format = reader->source.format};
}

static bool pass_end(struct pass *pass, enum corba_form form, struct cdr_slice kept)
{
    buffer_append_text(pass->view, "</ev:StructuredEvent>");
    if (pass->copy.failure)
        cdr_fail(pass->reader, pass->copy.failure, pass->copy.problem);
    if (!pass->reader->failure && check_limits(pass)) {
        buffer_append_byte(&pass->reading->stored, (char)form);
        cdr_slice_pack(&pass->reading->stored, kept);
    }
    buffer_fini(&pass->copy.bytes);
    return !pass->reader->failure;
}

bool corba_event_read(struct corba_reading *reading, struct cdr_reader *reader, enum corba_form form,
                      bool last)
{
    struct pass pass = pass_begin(reading, reader);

    if (form == CORBA_ANY && !holds_structured_event(reader)) {
        open_view(pass.view, "", CORBA_TYPE_ANY, "");
        buffer_append_text(pass.view, "</ev:header>");
    } else {
        form = CORBA_STRUCTURED;
        pass_headers(&pass);
    }
    pass.outer = "ev:remainder_of_body";
    buffer_printf(pass.view, "<%s", pass.outer);
    pass_any(&pass, visit_for_view, last);
    return pass_end(&pass, form, cdr_written(&pass.copy));
}

static void write_text_field(struct buffer *view, const char *name, const char *text)
{
    open_field(view, name);
    buffer_append_byte(view, '>');
    xml_escape_text(view, text);
    buffer_append_text(view, "</ev:Field>");
}

bool corba_event_read_call(struct corba_reading *reading, struct cdr_reader *reader, const char *interface,
                           const char *operation)
{
    struct pass pass = pass_begin(reading, reader);
    struct cdr_slice arguments = cdr_read_rest(reader);

    open_view(pass.view, "", CORBA_TYPE_TYPED, operation);
    buffer_append_text(pass.view, "</ev:header><ev:filterable_data>");
    write_text_field(pass.view, "operation", operation);
    write_text_field(pass.view, "interface", interface);
    buffer_append_text(pass.view, "</ev:filterable_data><ev:remainder_of_body ev:encoding=\"base64\">");
    if (arguments.size)
        base64_encode(pass.view, arguments.data, arguments.size);
    buffer_append_text(pass.view, "</ev:remainder_of_body>");
    return pass_end(&pass, CORBA_TYPED, arguments);
}

bool corba_event_read_properties(struct corba_reading *reading, struct cdr_reader *reader)
{
    struct pass pass = pass_begin(reading, reader);

    open_view(pass.view, "", CORBA_TYPE_TYPED, "");
    buffer_append_text(pass.view, "</ev:header>");
    pass_fields(&pass, "filterable_data", false);
    return pass_end(&pass, CORBA_TYPED, cdr_written(&pass.copy));
}
