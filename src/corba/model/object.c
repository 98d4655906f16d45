#include "corba/model/object.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/model/constraints.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const corba_kind_names[] = {"factory",        "channel",        "consumer_admin",
                                        "supplier_admin", "proxy_supplier", "proxy_consumer",
                                        "filter",         "mapping_filter", NULL};
const char *const corba_form_names[] = {"any", "structured", "sequence", "typed", NULL};

/* That of the final NULL if it is not among them. */
static unsigned place_of(const char *const *names, const char *name)
{
    unsigned place = 0;

    while (names[place] && !text_equal(names[place], name))
        place++;
    return place;
}

enum corba_kind corba_record_kind(const json_t *record)
{
    return place_of(corba_kind_names, json_member_text(record, "kind"));
}

enum corba_form corba_record_form(const json_t *record)
{
    return place_of(corba_form_names, json_member_text(record, "form")) % CORBA_FORMS;
}

struct corba_object *corba_object_decode(const char *key, const char *value, uint64_t version)
{
    json_t *record = json_loads(value, 0, NULL);
    enum corba_kind kind = corba_record_kind(record);

    if (kind == CORBA_KINDS || !text_equal(json_member_text(record, "key"), key) ||
        (kind != CORBA_FACTORY && !json_member_text(record, kind == CORBA_CHANNEL ? "topic" : "channel"))) {
        log_error("the stored CORBA object %.8s cannot be read, and is left out", key);
        json_decref(record);
        return NULL;
    }
    struct corba_object *object = memory_new(sizeof *object);
    *object = (struct corba_object){
        .key = text_duplicate(key),
        .version = version,
        .size = strlen(value),
        .record = record,
        .kind = kind,
        .owner = json_member_text(record, "owner"),
        .parent = json_member_text(record, "parent"),
        .number = (int32_t)json_integer_value(json_object_get(record, "number")),
        .form = corba_record_form(record),
        .pull = json_is_true(json_object_get(record, "pull")),
        .connected = json_is_true(json_object_get(record, "connected")),
    };
    object->channel = kind == CORBA_CHANNEL ? object->key : json_member_text(record, "channel");
    if (kind == CORBA_FILTER)
        object->selector = corba_filter_compile(record);
    atomic_init(&object->references, 1);
    return object;
}

struct corba_object *corba_object_ref(const struct corba_object *object)
{
    struct corba_object *shared = (struct corba_object *)object;

    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void corba_object_unref(struct corba_object *object)
{
    if (!object || atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) != 1)
        return;
    selector_unref(object->selector);
    json_decref(object->record);
    free(object->key);
    free(object);
}

struct ior *corba_object_reference(const struct corba_object *object, const char *name)
{
    const char *text = corba_text(object, name);

    return text ? ior_parse(text, NULL) : NULL;
}

json_t *corba_record_part(json_t *record, const char *name)
{
    if (!json_is_object(json_object_get(record, name)))
        json_object_set_new(record, name, json_object());
    return json_object_get(record, name);
}

void corba_record_set_reference(json_t *record, const char *name, const struct ior *ior)
{
    char *text = ior ? ior_text(ior) : NULL;

    if (text)
        json_object_set_new(record, name, json_string(text));
    free(text);
}

int32_t corba_record_next_number(json_t *record)
{
    json_int_t number = json_integer_value(json_object_get(record, "next"));

    if (number < 1 || number > INT32_MAX)
        number = 1;
    json_object_set_new(record, "next", json_integer(number + 1));
    return (int32_t)number;
}

struct corba_number_key corba_number_key(int32_t number)
{
    struct corba_number_key key;

    (void)snprintf(key.text, sizeof key.text, "%" PRId32, number);
    return key;
}

int32_t corba_key_number(const char *key)
{
    return (int32_t)strtol(key, NULL, 10);
}
