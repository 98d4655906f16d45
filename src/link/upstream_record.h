/* What is stored about one feed's subscription, so that a restart, or another node, carries on with it. */
#pragma once

#include "core/records.h"
#include "soap/reference.h"

#define RECORD_UPSTREAM "upstream" /* the key is the feed's */

struct upstream_record {
    json_t *source; /* its record */

    /* The consumer is one of these two. A reference's address is NULL when there is none. */
    char secret[RANDOM_ID_SIZE];
    struct reference pull_point;
    struct reference subscription;

    int64_t ends;      /* wall time at which the lease runs out, at the earliest */
    int64_t retired;   /* wall time since which the feed is no longer wanted, or 0 */
    bool unsure;       /* the consumer may have a subscription that we do not know */
    bool renewed;      /* the far side has shown that it can renew */
    bool paused;       /* or may be */
    bool cannot_pause; /* so there is a subscription only while there is demand */
    bool split;        /* the far side refused the union of topics; the source's parts stand in */

    /* Its own. */
    uint64_t version;
    char stored_secret[RANDOM_ID_SIZE];
};

/* Without a record, all is empty. */
void upstream_record_load(struct upstream_record *stored, struct broker *broker, const char *key);
void upstream_record_fini(struct upstream_record *stored);

/* Each fails as ERROR_CONFLICT if somebody else has written since the load. Change nothing but the references
 * until the completion, and after a successful save call upstream_record_saved(). */
void upstream_record_save(const struct upstream_record *stored, struct broker *broker, const char *key,
                          struct completion *completion);
void upstream_record_remove(const struct upstream_record *stored, struct broker *broker, const char *key,
                            struct completion *completion);
void upstream_record_saved(struct upstream_record *stored, struct broker *broker, const char *key);

/* The key of the feed whose address ends in `secret`, for free(); or NULL. Any thread. */
char *upstream_record_key_of_secret(struct broker *broker, const char *secret);
