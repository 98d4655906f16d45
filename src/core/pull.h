/* Reading a pull point: its own messages and those of the subscriptions that feed it, merged in order. */
#pragma once

#include "core/broker.h"

enum {
    PULL_BATCH_SIZE = 40
};

struct pulled {
    struct message *message;
    char subscription[RANDOM_ID_SIZE]; /* empty for a message that was sent to the pull point itself */
};

/* Zero-initialise it. The caller keeps it until the completion, and then calls pull_fini(). */
struct pull {
    struct completion completion;
    size_t limit; /* SIZE_MAX for as many as one reply may hold */
    int64_t wait; /* how long to wait for a first message */

    /* Without `acknowledged`, what is returned is gone. With it, the batch is kept until a later pull names
     * it in `acknowledge`; a pull that does not gets those messages again. */
    bool acknowledged;
    char acknowledge[PULL_BATCH_SIZE]; /* may be empty */
    char name[PULL_BATCH_SIZE];        /* for the batch that this pull gets; empty for a random one */

    /* Results. */
    struct pulled *items;
    size_t count;
    char batch[PULL_BATCH_SIZE]; /* names these messages; empty when there are none */
    int64_t dropped;             /* by its subscriptions while they lasted, since its node began to run it */

    /* The core's own. */
    struct pull_call *call;
    struct remote_pull *remote;
};

/* Fails with ERROR_NOT_FOUND, also when the pull point ends meanwhile, or ERROR_UNAVAILABLE.
 * A large batch counts in `limits.max_buffered_bytes` until pull_fini(). While that is tight only a small one
 * is taken, and a first message that is large stays where it is and fails the pull.
 * A newer acknowledged pull ends an older one that still waits, with no messages. */
void broker_pull(struct broker *broker, const struct resource *pull_point, struct pull *pull);

/* Ends the wait early, as when the client has gone. The completion still comes, perhaps with messages. */
void pull_cancel(struct pull *pull);
void pull_fini(struct pull *pull);
