/* A few threads for work that would stall a loop, in two crews that never wait for each other: one for work
 * that the size of a request bounds (password hashing, large documents), one for callers' own expressions. */
#pragma once

#include "base/loop.h"

struct pool;

/* Embed it in your own struct. `work` runs on a pool thread, then `done` on the loop. */
struct job {
    void (*work)(struct job *job);
    void (*done)(struct job *job);
    struct loop *loop;
    struct task task;
};

/* The costly crew gets half as many threads again, rounded up.
 * With no threads, `work` runs inside the call that submits it: unit tests use that. */
struct pool *pool_new(size_t thread_count);

/* Finishes the submitted jobs and ends the threads; later jobs run inside pool_submit(). Blocks.
 * Free the pool only once the loops have stopped, since a `done` may submit again. Both accept NULL. */
void pool_stop(struct pool *pool);
void pool_free(struct pool *pool);

/* Any thread. Jobs start in the order of submission; callers bound how many they have waiting. */
void pool_submit(struct pool *pool, struct loop *loop, struct job *job);

/* The same where `owner`s take turns, with each other and with the jobs of pool_submit(). */
void pool_submit_for(struct pool *pool, const char *owner, struct loop *loop, struct job *job);

/* The same for a job that may use up `limits.max_filter_time`. Owners take turns, so one with many such jobs
 * delays another by one job. Callers without a name (NULL) count as one owner. */
void pool_submit_costly(struct pool *pool, const char *owner, struct loop *loop, struct job *job);
