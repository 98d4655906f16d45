#include "corba/event/standard_types.h"

#include "base/text.h"
#include "corba/event/event.h"
#include "giop/typecode.h"

#include <stdlib.h>

enum {
    MOST_MEMBERS = 4
};

/* An alias and a sequence have one member, with no name. */
struct type {
    enum typecode_kind kind;
    const char *module;
    const char *name;
    struct {
        const char *name;
        const struct type *type;
    } members[MOST_MEMBERS];
};

#define SIMPLE(simple) (&(const struct type){.kind = (simple)})
#define ALIAS(module, name, content) (&(const struct type){TK_ALIAS, module, name, {{NULL, content}}})
#define NOTIFICATION "CosNotification"

static const struct type property = {
    TK_STRUCT,
    NOTIFICATION,
    "Property",
    {{"name", ALIAS(NOTIFICATION, "PropertyName", ALIAS(NOTIFICATION, "Istring", SIMPLE(TK_STRING)))},
     {"value", ALIAS(NOTIFICATION, "PropertyValue", SIMPLE(TK_ANY))}}};
static const struct type property_list = {.kind = TK_SEQUENCE, .members = {{NULL, &property}}};
static const struct type properties = {TK_ALIAS, NOTIFICATION, "PropertySeq", {{NULL, &property_list}}};
static const struct type event_type = {
    TK_STRUCT,
    NOTIFICATION,
    "EventType",
    {{"domain_name", SIMPLE(TK_STRING)}, {"type_name", SIMPLE(TK_STRING)}}};
static const struct type fixed_header = {TK_STRUCT,
                                         NOTIFICATION,
                                         "FixedEventHeader",
                                         {{"event_type", &event_type}, {"event_name", SIMPLE(TK_STRING)}}};
static const struct type header = {
    TK_STRUCT,
    NOTIFICATION,
    "EventHeader",
    {{"fixed_header", &fixed_header},
     {"variable_header", ALIAS(NOTIFICATION, "OptionalHeaderFields", &properties)}}};
static const struct type structured_event = {
    TK_STRUCT,
    NOTIFICATION,
    "StructuredEvent",
    {{"header", &header},
     {"filterable_data", ALIAS(NOTIFICATION, "FilterableEventBody", &properties)},
     {"remainder_of_body", SIMPLE(TK_ANY)}}};
static const struct type universal_time = {TK_STRUCT,
                                           "TimeBase",
                                           "UtcT",
                                           {{"time", ALIAS("TimeBase", "TimeT", SIMPLE(TK_ULONGLONG))},
                                            {"inacclo", SIMPLE(TK_ULONG)},
                                            {"inacchi", SIMPLE(TK_USHORT)},
                                            {"tdf", ALIAS("TimeBase", "TdfT", SIMPLE(TK_SHORT))}}};

static void write_type(struct cdr_writer *writer, const struct type *type)
{
    uint32_t count = 0;

    while (count < MOST_MEMBERS && type->members[count].type)
        count++;
    if (!count) {
        typecode_write_simple(writer, type->kind);
        return;
    }
    char *id = type->name ? text_format("IDL:omg.org/%s/%s:1.0", type->module, type->name) : NULL;
    struct cdr_writer parameters = typecode_begin(id, type->name);
    if (type->kind == TK_STRUCT)
        cdr_write_ulong(&parameters, count);
    for (uint32_t i = 0; i < count; i++) {
        if (type->members[i].name)
            cdr_write_identifier(&parameters, type->members[i].name);
        write_type(&parameters, type->members[i].type);
    }
    if (type->kind == TK_SEQUENCE)
        cdr_write_ulong(&parameters, 0); /* no bound */
    typecode_end(writer, type->kind, &parameters);
    free(id);
}

void corba_write_structured_event_type(struct cdr_writer *writer)
{
    write_type(writer, &structured_event);
}

void corba_write_time(struct cdr_writer *writer, int64_t time)
{
    write_type(writer, &universal_time);
    cdr_write_ulonglong(writer, (uint64_t)(CORBA_EPOCH + time * CORBA_UNITS_PER_MILLISECOND));
    cdr_write_ulong(writer, 0);
    cdr_write_ushort(writer, 0);
    cdr_write_ushort(writer, 0);
}
