/* Publishes messages in their order, each on its own merits.
 *
 * The core takes a publication whole or not at all. So all the messages are tried at once, and a run that is
 * refused is halved until the message at fault stands alone. After each run that is settled, the next is
 * twice as long. Sound messages thus cost one commit, and each bad one some attempts that grow with the
 * logarithm of their number. Everything happens on one loop. */
#pragma once

#include "core/publish.h"
#include "frontend/module.h"

/* The caller keeps it until `done`, or until `held` if it does not resume. */
struct publish_each {
    const struct module_wiring *wiring;
    struct loop *loop;
    struct message **messages; /* the caller's to unref; one that is tried again is replaced by a copy */
    size_t count;
    const char *publisher; /* as in struct publication */
    const char *via;       /* likewise */

    /* Whether the failure of a run of `count` messages is the fault of none of them, so that halving the run
     * is of no use. */
    bool (*may_pass)(struct publish_each *each, const struct error *error, size_t count);

    /* The outcome for `count` messages from `first` on: NULL if they are published. Only those that
     * are settled with an error are counted as refused. */
    void (*settled)(struct publish_each *each, size_t first, size_t count, const struct error *error);

    /* All are settled. Never runs inside publish_each_start(). */
    void (*done)(struct publish_each *each);

    /* Optional. After a failure that may pass, the messages from `next` on wait for publish_each_resume().
     * Without it the run is settled with that failure, and the rest are tried. */
    void (*held)(struct publish_each *each, const struct error *error);

    /* Its own. */
    size_t next; /* the first message that is not settled */
    struct publication publication;
};

/* The caller has checked the right to publish. */
void publish_each_start(struct publish_each *each);
void publish_each_resume(struct publish_each *each);
