/* The publishing of the results of one delivery to a handler. Belongs to the delivery's loop. */
#pragma once

#include "core/handler.h"

struct active_queue;
struct receipts;
struct results;

/* Takes `items`. The delivery's messages must be all that is taken from the queue. It ends them through the
 * push_end_* calls of delivery/push.h, of which push_end_rest() is the last, and none is inside this call. */
struct results *results_publish(struct active_queue *active, struct receipts *receipts,
                                struct delivery *delivery, struct handler_result *items, size_t count);

/* It makes no more calls. A commit that is under way may still succeed, and leaves its receipts. */
void results_abandon(struct results *results);
