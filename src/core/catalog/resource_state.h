/* What stays with a resource through all its changes: where it is filed, and how its delivery stands. */
#pragma once

#include "base/hash_table.h"
#include "base/list.h"
#include "core/queue/queue.h"
#include "core/queue/queue_id.h"
#include "core/resource.h"

enum health {
    HEALTH_OK,
    HEALTH_RETRYING,
    HEALTH_UNREACHABLE,
    HEALTH_REFUSING
};

/* What counts against the quotas that are reserved before a commit. */
struct quota_use {
    int64_t resources;
    int64_t filter_bytes; /* by compiled_filter_charge() */
};

/* What one user has. */
struct usage {
    struct quota_use held; /* under the catalog's lock */
    _Atomic int64_t bytes; /* of the messages in its queues, and of its dead letters */
    _Atomic int64_t record_bytes;
    int64_t topics;        /* steps of the tree; under the catalog's lock */
    int64_t coming_topics; /* under the lock of struct coming_topics */

    /* Under the catalog's reservations_lock. */
    struct list reservations;  /* the admissions that have been granted, and have not finished */
    struct quota_use reserved; /* by all of them */
};

/* What few resources ever need, and so is made when it is first changed. */
struct rare_state {
    /* Written by the queue's loop. */
    _Atomic int64_t leftover; /* by a pull point, from subscriptions that have ended */
    _Atomic int64_t leftover_bytes;
    _Atomic int64_t dropped[DROP_REASONS];
    int64_t last_overrun; /* steady time */

    /* Under the shard set's lock. */
    char *last_error;
    int64_t last_error_time;
};

struct resource_state {
    struct usage *usage;
    _Atomic(struct rare_state *) rare;

    /* Under the catalog's lock. */
    struct hash_link by_id;
    struct resource *current; /* NULL once it has ended */
    struct group *group;

    /* Written by the queue's loop. */
    _Atomic int64_t backlog;
    _Atomic int64_t backlog_bytes;
    _Atomic int64_t delivered;
    atomic_uchar health; /* an enum health */
    atomic_uchar sink_memo;
    atomic_bool suspended; /* set before the record says so */
    uint8_t overruns;      /* of its filter on the pool, in a row */

    atomic_uint references;
};

struct resource_state *resource_state_ref(struct resource_state *state);
void resource_state_unref(struct resource_state *state);

/* Neither is NULL. */
const struct rare_state *resource_state_rare(const struct resource_state *state);
struct rare_state *resource_state_change_rare(struct resource_state *state);

const char *drop_reason_name(enum drop_reason reason);
const char *health_name(enum health health);

/* The kind of catalog record that holds a resource, and back; RESOURCE_KINDS for any other record. */
const char *resource_record_kind(enum resource_kind kind);
enum resource_kind resource_kind_of(const char *record_kind);

/* Reads a stored record. It cannot fail: a filter that does not compile matches nothing. `previous` is the
 * same resource before this change, or NULL; the state is its, or else new. */
struct resource *resource_decode(enum resource_kind kind, const char *id, const char *text, uint64_t version,
                                 const struct resource *previous, const struct settings *settings);

/* What it counts against limits.max_record_bytes_per_user. */
int64_t resource_record_size(const struct resource *resource);

/* "scheme://host:port" of a consumer's URL, for free(). */
char *destination_key(const char *url);
