/* Filters and mapping filters. They differ only in that each constraint of a mapping filter has a value. */
#include "corba/operations/handlers.h"

#include "base/base64.h"
#include "base/log.h"
#include "base/memory.h"
#include "corba/intake.h"
#include "corba/model/constraints.h"
#include "corba/model/event_types.h"
#include "giop/any.h"

#include <stdlib.h>

#define NOT_FOUND "CosNotifyFilter/ConstraintNotFound"

enum {
    LOG_INTERVAL = 1000
};

static bool maps(const struct corba_call *call)
{
    return call->object->kind == CORBA_MAPPING_FILTER;
}

/* A reader of the Any, whose bytes are put in `storage`. */
static struct cdr_reader open_value(const json_t *value, struct buffer *storage)
{
    const json_t *text = json_object_get(value, "any");

    if (json_is_string(text))
        base64_decode(storage, json_string_value(text), json_string_length(text));
    return cdr_reader_of((struct cdr_slice){buffer_text(storage), storage->size, CDR_FULL_FORMAT, 0});
}

static void write_value(struct cdr_writer *writer, const json_t *value)
{
    struct buffer storage = {0};
    struct cdr_reader reader = open_value(value, &storage);

    if (!any_copy(writer, &reader, false) && reader.failure)
        cdr_writer_fail(writer, reader.failure, reader.problem);
    buffer_fini(&storage);
}

json_t *corba_read_value(struct cdr_reader *reader)
{
    struct cdr_reader again = *reader;
    struct any_simple simple = any_read_simple(&again);
    struct cdr_writer copy = {.format = CDR_FULL_FORMAT};
    struct buffer text = {0};

    if (!any_copy(&copy, reader, false) && copy.failure)
        cdr_fail(reader, copy.failure, copy.problem);
    base64_encode(&text, buffer_text(&copy.bytes), copy.bytes.size);
    json_t *value = json_pack("{ss si sI}", "any", buffer_text(&text), "kind", (int)simple.kind, "integer",
                              (json_int_t)simple.integer);
    free(simple.text);
    buffer_fini(&text);
    buffer_fini(&copy.bytes);
    return value;
}

static void write_expression(struct cdr_writer *writer, const json_t *constraint)
{
    const char *text = json_member_text(constraint, "text");

    corba_types_write(writer, json_object_get(constraint, "types"));
    cdr_write_string(writer, text ? text : "");
}

static void write_constraint(struct corba_call *call, int32_t number, const json_t *constraint)
{
    write_expression(call->out, constraint);
    cdr_write_ulong(call->out, (uint32_t)number);
    if (maps(call))
        write_value(call->out, json_object_get(constraint, "value"));
}

/* InvalidConstraint has no room for the cause. */
static bool check_constraint(struct corba_call *call, const json_t *constraint)
{
    static struct log_gate gate;
    const json_t *value = json_object_get(constraint, "value");
    const char *text = json_member_text(constraint, "text");

    if (!corba_constraint_check(text, call->service->settings, &call->error)) {
        if (log_gate_pass(&gate, LOG_INTERVAL))
            log_info("CORBA: refused the constraint \"%.200s\": %s", text, call->error.text);
        corba_raise(call, "CosNotifyFilter/InvalidConstraint");
        write_expression(call->out, constraint);
        return false;
    }
    if (!maps(call) || json_equal(json_object_get(value, "kind"),
                                  json_object_get(corba_member(call->object, "default"), "kind")))
        return true;
    corba_raise(call, "CosNotifyFilter/InvalidValue");
    write_expression(call->out, constraint);
    write_value(call->out, value);
    return false;
}

/* With a `number`, one that exists already. NULL if it is refused. */
static json_t *read_constraint(struct corba_call *call, int32_t *number)
{
    json_t *constraint = json_pack("{so}", "types", corba_types_read(call->in));
    char *text = cdr_read_string(call->in);

    json_object_set_new(constraint, "text", json_string(text));
    free(text);
    if (number)
        *number = (int32_t)cdr_read_ulong(call->in);
    if (maps(call))
        json_object_set_new(constraint, "value", corba_read_value(call->in));
    if (!call->in->failure && check_constraint(call, constraint))
        return constraint;
    json_decref(constraint);
    return NULL;
}

/* Or raises. */
static const json_t *find_constraint(struct corba_call *call, const json_t *constraints, int32_t number)
{
    const json_t *constraint = json_object_get(constraints, corba_number_key(number).text);

    if (!constraint) {
        corba_raise(call, NOT_FOUND);
        cdr_write_ulong(call->out, (uint32_t)number);
    }
    return constraint;
}

bool corba_add_constraints(struct corba_call *call)
{
    json_t *record = corba_edit(call);
    uint32_t count = cdr_read_count(call->in, 8);

    cdr_write_ulong(call->out, count);
    for (uint32_t i = 0; i < count; i++) {
        json_t *constraint = read_constraint(call, NULL);

        if (!constraint)
            return false;
        int32_t number = corba_record_next_number(record);
        write_constraint(call, number, constraint);
        json_object_set_new(corba_record_part(record, "constraints"), corba_number_key(number).text,
                            constraint);
    }
    return true;
}

bool corba_modify_constraints(struct corba_call *call)
{
    json_t *constraints = corba_record_part(corba_edit(call), "constraints");

    for (uint32_t left = cdr_read_count(call->in, 4); left; left--) {
        int32_t number = (int32_t)cdr_read_ulong(call->in);

        if (!find_constraint(call, corba_member(call->object, "constraints"), number))
            return false;
        json_object_del(constraints, corba_number_key(number).text);
    }
    for (uint32_t left = cdr_read_count(call->in, 12); left; left--) {
        int32_t number = 0;
        json_t *constraint = read_constraint(call, &number);

        if (!constraint || !find_constraint(call, constraints, number)) {
            json_decref(constraint);
            return false;
        }
        json_object_set_new(constraints, corba_number_key(number).text, constraint);
    }
    return true;
}

bool corba_get_constraints(struct corba_call *call)
{
    uint32_t count = cdr_read_count(call->in, 4);

    cdr_write_ulong(call->out, count);
    for (uint32_t i = 0; i < count; i++) {
        int32_t number = (int32_t)cdr_read_ulong(call->in);
        const json_t *constraint = find_constraint(call, corba_member(call->object, "constraints"), number);

        if (!constraint)
            return false;
        if ((int64_t)call->out->bytes.size > call->service->settings->limits_max_body_size)
            return corba_refuse(call, GIOP_IMP_LIMIT, "the answer would be larger than limits.max_body_size");
        write_constraint(call, number, constraint);
    }
    return true;
}

bool corba_all_constraints(struct corba_call *call)
{
    json_t *constraints = corba_member(call->object, "constraints");

    cdr_write_ulong(call->out, (uint32_t)json_object_size(constraints));
    for (void *each = json_object_iter(constraints); each; each = json_object_iter_next(constraints, each))
        write_constraint(call, corba_key_number(json_object_iter_key(each)), json_object_iter_value(each));
    return true;
}

bool corba_remove_constraints(struct corba_call *call)
{
    json_object_del(corba_edit(call), "constraints");
    return true;
}

bool corba_grammar(struct corba_call *call)
{
    cdr_write_string(call->out, "EXTENDED_TCL");
    return true;
}

bool corba_default_value(struct corba_call *call)
{
    write_value(call->out, corba_member(call->object, "default"));
    return true;
}

bool corba_value_type(struct corba_call *call)
{
    struct buffer storage = {0};
    struct cdr_reader reader = open_value(corba_member(call->object, "default"), &storage);
    struct typecode *type = typecode_read(&reader);

    if (type)
        typecode_write(call->out, type);
    else
        typecode_write_simple(call->out, TK_NULL);
    typecode_free(type);
    buffer_fini(&storage);
    return true;
}

struct matching {
    struct job job;
    struct corba_call *call;
    enum filter_result result;
    const json_t *value; /* of a mapping filter's first constraint that holds */
};

static void match_mapping(struct matching *matching, struct event *event, int64_t deadline)
{
    json_t *constraints = corba_member(matching->call->object, "constraints");

    for (void *each = json_object_iter(constraints); each && matching->result == FILTER_FALSE;
         each = json_object_iter_next(constraints, each)) {
        struct selector *selector = corba_constraint_compile(json_object_iter_value(each));

        matching->result = corba_evaluate(matching->call->service, selector, event, deadline);
        matching->value = json_object_get(json_object_iter_value(each), "value");
        selector_unref(selector);
    }
}

static void match_on_pool(struct job *job)
{
    struct matching *matching = CONTAINER_OF(job, struct matching, job);
    struct corba_call *call = matching->call;
    struct corba_reading reading = {.settings = call->service->settings};
    int64_t deadline = corba_evaluation_deadline(call->service);
    struct event event;

    if (call->variant == CORBA_TYPED ? corba_event_read_properties(&reading, call->in)
                                     : corba_event_read(&reading, call->in, call->variant, true)) {
        event_init(&event, reading.view.data, reading.view.size, clock_wall(call->service->wiring->clock));
        if (maps(call))
            match_mapping(matching, &event, deadline);
        else
            matching->result = corba_evaluate(call->service, call->object->selector, &event, deadline);
        event_fini(&event);
    }
    corba_reading_fini(&reading);
}

static void answer_match(struct job *job)
{
    const struct matching *matching = CONTAINER_OF(job, struct matching, job);
    struct corba_call *call = matching->call;
    bool holds = matching->result == FILTER_TRUE;

    cdr_write_boolean(call->out, holds);
    if (maps(call))
        write_value(call->out, holds ? matching->value : corba_member(call->object, "default"));
    corba_call_end(call, matching->result != FILTER_OVERRAN ||
                             corba_refuse(call, GIOP_IMP_LIMIT,
                                          "the filter exceeds limits.max_filter_time or max_filter_steps"));
}

bool corba_match(struct corba_call *call)
{
    struct matching *matching = memory_new(sizeof *matching);

    *matching = (struct matching){.job = {.work = match_on_pool, .done = answer_match}, .call = call};
    call->state = matching;
    call->free_state = free;
    pool_submit_costly(call->service->wiring->pool, identity_name(call->caller), call->request->loop,
                       &matching->job);
    return corba_call_wait(call);
}
