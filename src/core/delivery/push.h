/* Sends one subscription's queue to its sink: batches, pacing, retries and dead letters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct active_queue;
struct delivery;
struct push;
struct resource;

/* Starts whatever can be sent now. */
void push_serve(struct active_queue *active);

/* Sees to it that the head of a handler's queue is no message whose result is published. False while results
 * are being committed; the queue is served again after that. */
bool push_prepare_skip(struct active_queue *active);

/* These accept NULL. Freeing cancels the requests in flight. */
void push_changed(struct push *push, const struct resource *previous);
bool push_is_sending(const struct push *push);
bool push_is_waiting(const struct push *push);  /* to try again, or for its turn */
bool push_is_on_trial(const struct push *push); /* what is in flight is not the head of the queue */
void push_restart(struct push *push); /* cancels the requests in flight, and forgets the failures so far */
void push_free(struct push *push);

/* For a handler's results, which end a delivery piece by piece. The first two take messages off its front.
 * The last ends it: what is left goes back to the queue, after a failure if there is a `cause`. */
void push_end_first(struct delivery *delivery, size_t count);
void push_end_first_as_dead_letter(struct delivery *delivery, const char *cause);
void push_end_rest(struct delivery *delivery, const char *cause);
