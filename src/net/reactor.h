/* The process's event loops: each is a libuv loop that drives a `struct loop`.
 *
 * The daemon gives each loop a thread, and shuts down in stages:
 *   http_server_drain()   no new requests; those in hand get until a deadline
 *   reactor_call_each()   modules stop their own work, each on its loop
 *   reactor_stop()        the threads end; from here the caller owns every loop
 *   ..._free()            modules, then the HTTP client and server, then the reactor
 *
 * A tool or test starts no threads, and turns a single loop itself with reactor_run(). */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct reactor;

/* A `loop_count` of 0 means one for each core. Makes the process ignore SIGPIPE. */
struct reactor *reactor_new(size_t loop_count, struct error *error);

/* Stops first, if need be. Tasks that are still posted do not run. */
void reactor_free(struct reactor *reactor);

size_t reactor_loop_count(const struct reactor *reactor);
struct loop *reactor_loop(const struct reactor *reactor, size_t index);

/* Starts a thread for each loop, with all signals blocked. */
void reactor_start(struct reactor *reactor);

/* Lets each loop run the tasks posted so far, and joins its thread. Not from a loop. */
void reactor_stop(struct reactor *reactor);

/* Runs `function` once for each loop, on that loop's thread (on the caller's while there are no threads),
 * and waits for all. Not from a loop. */
void reactor_call_each(struct reactor *reactor, void (*function)(struct loop *loop, void *context),
                       void *context);

/* Turns loop 0 on the calling thread until a callback sets `*done`, or `timeout` (or TIME_NEVER) has passed.
 * `done` may be NULL. Returns whether it was set. Only while there are no threads, and not from a callback.
 */
bool reactor_run(struct reactor *reactor, const bool *done, int64_t timeout);

/* Lets the loops work for `duration`: sleeps while they have threads, and otherwise turns loop 0. */
void reactor_wait(struct reactor *reactor, int64_t duration);

/* The libuv loop behind a reactor's loop, for signal handles and the like. Close your handles before
 * reactor_free(), which runs their close callbacks. */
struct uv_loop_s *reactor_uv_loop(const struct loop *loop);
