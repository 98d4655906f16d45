/* Empties a feed's pull point at the far side, for as long as it runs. It belongs to one loop.
 *
 * A wsnd holds each request until it has messages, and keeps those until the next request acknowledges them,
 * which is sent only after they are stored here. Other brokers ignore both, and are polled. */
#pragma once

#include "link/feed_table.h"

struct puller;

struct puller_wiring {
    const struct module_wiring *daemon;
    struct feed_table *feed_table;
    struct loop *loop;

    /* Pulls have begun to fail or, with NULL, work again. It may stop the puller, as may `gone`. */
    void (*troubled)(void *context, const struct error *cause);
    void (*gone)(void *context);
    void *context;
};

/* Borrows `pull_point` until it is stopped. */
struct puller *puller_start(const struct puller_wiring *wiring, const struct feed *feed,
                            const struct reference *pull_point);

/* No callback follows. It frees itself once the messages in hand are stored. Accepts NULL. */
void puller_stop(struct puller *puller);
