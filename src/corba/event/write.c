/* Every message is first an Any or a structured event in CDR: the one that it keeps, or else one that is made
 * from its payload. That is then copied, value by value, into the consumer's form and format. */
#include "corba/event/event.h"

#include "base/text.h"
#include "corba/event/from_xml.h"
#include "corba/event/standard_types.h"
#include "giop/any.h"

#include <stdlib.h>

struct source {
    enum corba_form form; /* CORBA_ANY or CORBA_STRUCTURED */
    struct cdr_reader reader;
    struct cdr_writer made;
};

static bool find_stored(const struct message *message, enum corba_form *form, struct cdr_slice *slice)
{
    const struct message_header *header = message_find_header(&message->parts, HEADER_CORBA_EVENT, true);

    if (!header || !header->size || (unsigned char)header->value[0] >= CORBA_FORMS)
        return false;
    *form = (unsigned char)header->value[0];
    return cdr_slice_unpack(slice, header->value + 1, header->size - 1);
}

bool corba_event_format(const struct message *message, struct cdr_format *format)
{
    enum corba_form form;
    struct cdr_slice slice;

    if (!find_stored(message, &form, &slice))
        return false;
    *format = slice.format;
    return true;
}

static void source_init(struct source *source, const struct message *message)
{
    struct cdr_slice slice;

    *source = (struct source){.made.format = CDR_FULL_FORMAT};
    if (!find_stored(message, &source->form, &slice) || source->form == CORBA_TYPED) {
        corba_write_payload(&source->made, message);
        source->form = CORBA_STRUCTURED;
        slice = cdr_written(&source->made);
    }
    source->reader = cdr_reader_of(slice);
    if (source->made.failure)
        cdr_fail(&source->reader, source->made.failure, source->made.problem);
}

static bool source_fini(struct source *source, struct cdr_writer *writer)
{
    if (source->reader.failure)
        cdr_writer_fail(writer, source->reader.failure, source->reader.problem);
    buffer_fini(&source->made.bytes);
    return !writer->failure;
}

/* In these, a NULL writer only reads. */
static void copy_string(struct cdr_writer *writer, struct cdr_reader *reader)
{
    char *text = cdr_read_string(reader);

    if (writer)
        cdr_write_string(writer, text);
    free(text);
}

static void copy_fields(struct cdr_writer *writer, struct cdr_reader *reader)
{
    uint32_t count = cdr_read_count(reader, 8);

    if (writer)
        cdr_write_ulong(writer, count);
    for (uint32_t i = 0; i < count && !reader->failure; i++) {
        copy_string(writer, reader);
        any_walk(reader, &(struct any_walk){.copy = writer});
    }
}

static void copy_header(struct cdr_writer *writer, struct cdr_reader *reader)
{
    for (int i = 0; i < 3; i++)
        copy_string(writer, reader);
    copy_fields(writer, reader);
}

static bool has_type(struct cdr_reader reader, const char *type)
{
    cdr_read_identifier(&reader);
    return text_equal(cdr_read_identifier(&reader), type);
}

static void write_bare_header(struct cdr_writer *writer, const char *type)
{
    cdr_write_string(writer, "");
    cdr_write_string(writer, type);
    cdr_write_string(writer, "");
    cdr_write_ulong(writer, 0);
    cdr_write_ulong(writer, 0);
}

void corba_event_write_none(struct cdr_writer *writer, enum corba_form form)
{
    if (form != CORBA_ANY)
        write_bare_header(writer, "");
    any_write_null(writer);
}

bool corba_event_write(struct cdr_writer *writer, const struct message *message, enum corba_form form,
                       bool last)
{
    struct any_walk body = {.copy = writer, .last = true};
    struct source source;

    source_init(&source, message);
    if (source.form != CORBA_ANY) {
        bool unwraps = form == CORBA_ANY && has_type(source.reader, CORBA_TYPE_ANY);

        if (form == CORBA_ANY && !unwraps)
            corba_write_structured_event_type(writer);
        copy_header(unwraps ? NULL : writer, &source.reader);
        copy_fields(unwraps ? NULL : writer, &source.reader);
    } else if (form != CORBA_ANY) {
        write_bare_header(writer, CORBA_TYPE_ANY);
    }
    any_walk(&source.reader, &body);
    if (body.endless && !last)
        cdr_writer_fail(writer, CDR_OPAQUE,
                        "a valuetype whose end cannot be found must be the last thing sent");
    return source_fini(&source, writer);
}

/* The first field names the operation, and the others are its arguments. The view of a call that has lost its
 * header, as by way of another broker, has the interface there instead. */
static char *write_call(struct cdr_writer *writer, struct cdr_reader *reader)
{
    copy_header(NULL, reader);
    uint32_t count = cdr_read_count(reader, 8);
    if (!count || !text_equal(cdr_read_identifier(reader), "operation"))
        return NULL;
    char *operation = any_read_simple(reader).text;
    for (uint32_t i = 1; i < count && !reader->failure; i++) {
        if (text_equal(cdr_read_identifier(reader), "interface") && i == 1)
            cdr_fail(reader, CDR_MALFORMED, "the typed call has come without its arguments");
        struct typecode *type = typecode_read(reader);
        if (type)
            any_walk_value(reader, type, &(struct any_walk){.copy = writer});
        typecode_free(type);
    }
    return operation;
}

char *corba_event_call(const struct message *message, struct cdr_writer *writer, struct cdr_slice *arguments)
{
    const char *kept = message_own_text(&message->parts, HEADER_CORBA_OPERATION);
    enum corba_form form;
    struct source source;
    char *operation = NULL;

    if (kept && find_stored(message, &form, arguments) && form == CORBA_TYPED)
        return text_duplicate(kept);
    source_init(&source, message);
    if (source.form != CORBA_ANY && has_type(source.reader, CORBA_TYPE_TYPED))
        operation = write_call(writer, &source.reader);
    if (!operation)
        cdr_writer_fail(writer, CDR_MALFORMED, "the event names no operation for a typed consumer");
    *arguments = cdr_written(writer);
    if (source_fini(&source, writer))
        return operation;
    free(operation);
    return NULL;
}
