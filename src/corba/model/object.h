/* One object of the Notification Service, as it was at one moment. Immutable and counted; any thread.
 *
 * It is a record of the kind CORBA_RECORD, whose key is also its object key: a configured channel's name, or
 * else 128 random bits. The value is JSON, and a member that is false or empty may be missing.
 *
 *   all      "kind", "key", "owner", "number" (its id in the standard's operations), "parent" and "channel"
 * (keys) factory  "next": the number that it gives next channel  "next" likewise, "topic", "configured",
 * "typed", "qos" and "admin" (see qos.h), and the keys of its default "consumer_admin" and "supplier_admin"
 *   admin    "or", and as a holder of filters:
 *   holder   "qos", "filters" {number: key}, "next", "priority_filter" and "lifetime_filter" (keys), and
 *            "types": those that it was offered or asked for (see event_types.h)
 *   proxy    a holder, with "form", "pull", "plain" (of the Event Service), "interface", "connected", "peer"
 *            (an IOR), "target" (a typed consumer's IOR), "suspended" and "quiet" (wants no updates). From an
 *            operator also "trusted", "where" (a constraint) and "chain" (a channel's IOR)
 *   filter   "constraints" {number: {"types", "text", "value"}}, "callbacks" {number: IOR}, "next", and for a
 *            mapping filter "default". A value is {"any": base64, "kind", "integer"} */
#pragma once

#include "base/json.h"
#include "corba/event/form.h"
#include "giop/ior.h"

#include <stdatomic.h>

#define CORBA_RECORD "corba"
#define CORBA_FACTORY_KEY "NotificationService"
#define CORBA_TYPED_FACTORY_KEY "TypedNotificationService"

enum corba_kind {
    CORBA_FACTORY,
    CORBA_CHANNEL,
    CORBA_CONSUMER_ADMIN,
    CORBA_SUPPLIER_ADMIN,
    CORBA_PROXY_SUPPLIER, /* serves a consumer */
    CORBA_PROXY_CONSUMER, /* serves a supplier */
    CORBA_FILTER,
    CORBA_MAPPING_FILTER,
    CORBA_KINDS
};
extern const char *const corba_kind_names[];

struct corba_object {
    char *key;
    uint64_t version;
    size_t size;
    json_t *record; /* only read */

    /* From the record. */
    enum corba_kind kind;
    const char *owner;   /* NULL for none */
    const char *parent;  /* NULL for the factory and for channels */
    const char *channel; /* a channel's own key; NULL for the factory */
    int32_t number;
    enum corba_form form;
    bool pull;
    bool connected;
    struct selector *selector; /* of a filter; NULL if it cannot be compiled, and then nothing passes */

    atomic_uint references;
};

/* NULL if the value is not such a record. */
struct corba_object *corba_object_decode(const char *key, const char *value, uint64_t version);
struct corba_object *corba_object_ref(const struct corba_object *object);
void corba_object_unref(struct corba_object *object);

static inline json_t *corba_member(const struct corba_object *object, const char *name)
{
    return json_object_get(object->record, name);
}

static inline const char *corba_text(const struct corba_object *object, const char *name)
{
    return json_member_text(object->record, name);
}

static inline bool corba_flag(const struct corba_object *object, const char *name)
{
    return json_is_true(corba_member(object, name));
}

static inline bool corba_is_admin(const struct corba_object *object)
{
    return object->kind == CORBA_CONSUMER_ADMIN || object->kind == CORBA_SUPPLIER_ADMIN;
}

static inline bool corba_is_proxy(const struct corba_object *object)
{
    return object->kind == CORBA_PROXY_SUPPLIER || object->kind == CORBA_PROXY_CONSUMER;
}

static inline bool corba_is_default_admin(const struct corba_object *object)
{
    return corba_is_admin(object) && object->number == 0;
}

static inline bool corba_serves_consumers(const struct corba_object *object)
{
    return object->kind == CORBA_CONSUMER_ADMIN || object->kind == CORBA_PROXY_SUPPLIER;
}

/* The reference in a member such as "peer", for ior_free(); NULL if there is none. */
struct ior *corba_object_reference(const struct corba_object *object, const char *name);

enum corba_kind corba_record_kind(const json_t *record); /* CORBA_KINDS if it has none */
enum corba_form corba_record_form(const json_t *record);

/* For a record that is being changed. The object in its member `name`, which is made if need be. */
json_t *corba_record_part(json_t *record, const char *name);
void corba_record_set_reference(json_t *record, const char *name, const struct ior *ior);

/* Counts "next" up, and returns what it was; the first is 1. */
int32_t corba_record_next_number(json_t *record);

/* A number as the key of a JSON object, and back. */
struct corba_number_key {
    char text[12];
};
struct corba_number_key corba_number_key(int32_t number);
int32_t corba_key_number(const char *key);
