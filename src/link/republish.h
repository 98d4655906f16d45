/* Publishes the messages that came by a feed, in their order.
 *
 * The far side cannot mend a message that this broker refuses, and would send it for ever. So such a message
 * is counted and dropped, and the others go on; only a failure that may pass fails the whole. */
#pragma once

#include "link/feed_table.h"
#include "soap/envelope.h"

struct republish;

struct republish_request {
    const struct module_wiring *wiring;
    struct feed_table *feed_table;
    struct loop *loop;
    const struct feed *feed;

    /* Runs once on the loop, never inside republish_start(); with NULL once all is stored or dropped. */
    void (*done)(void *context, const struct error *error);
    void *context;

    /* Optional. In place of `done` after a failure that may pass: the rest of the messages are kept, until
     * the caller resumes or frees the republish. */
    void (*held)(void *context, struct republish *republish, const struct error *error);
};

/* `envelope` holds a Notify or the reply to a pull, and is borrowed only during the call.
 * Fails, without calling `done`, if it cannot be read as a whole. */
bool republish_start(const struct republish_request *request, const struct envelope *envelope,
                     struct error *error);

/* For one that is held. */
void republish_resume(struct republish *republish);
void republish_free(struct republish *republish);
