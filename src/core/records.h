/* State that the modules above the core keep with it: durable keyed records, which every node has in memory,
 * and statuses, which last only as long as the process. */
#pragma once

#include "base/buffer.h"
#include "core/broker.h"

/* The broker's administrator-set properties: the key is {uri}local, the value all elements of that name as
 * self-contained XML. */
#define RECORD_PROPERTY "property"

/* The subscriptions that an added bridge declares: the key is its title, "mqtt home", the value JSON. */
#define RECORD_ADDED_DECLARATIONS "added_declarations"

struct record_change {
    const char
        *kind; /* a module's own word; "subscription", "pull_point", "registration" and "topic" are taken */
    const char *key;
    const char *value; /* UTF-8; NULL removes the record */
    bool checked;      /* fail with ERROR_CONFLICT unless the record still has `version` */
    uint64_t version;  /* 0: no such record */
};

/* All or none. Copies its arguments. `completion` may be NULL. */
void broker_change_records(struct broker *broker, const struct record_change *changes, size_t count,
                           struct completion *completion);

/* A copy of the value, or NULL. `version` may be NULL. */
char *broker_record(struct broker *broker, const char *kind, const char *key, uint64_t *version);

/* {"key": "value", ...}, sorted by key; the caller releases it. */
json_t *broker_records(struct broker *broker, const char *kind);

/* Sets what the management API shows for, say, the "link" called `name`. NULL removes it. */
void broker_set_status_take(struct broker *broker, const char *kind, const char *name, json_t *status);

/* {"name": status, ...} from all nodes, sorted by name; the caller releases it. */
json_t *broker_statuses(struct broker *broker, const char *kind);
