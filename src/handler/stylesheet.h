/* An XSLT 1.0 stylesheet, which runs in a process of its own.
 *
 * Nothing in libxslt bounds its memory, or the time of a single step, and it cannot be interrupted. A process
 * can be ended at any point, and the broker loses nothing but the message at fault. */
#pragma once

#include "base/pool.h"
#include "handler/reply.h"

#define STYLESHEET_PROCESS_FLAG "--stylesheet-process"

/* For one message. */
struct stylesheet_budget {
    int64_t time; /* of a processor, in milliseconds */
    int64_t memory;
    int64_t result_size;
};

struct stylesheet;

/* Reads and compiles the file, with those that it includes and imports; they are never read again. Main
 * thread. An error reads "file:line: cause". */
struct stylesheet *stylesheet_load(const char *path, const struct stylesheet_budget *budget,
                                   struct error *error);
void stylesheet_free(struct stylesheet *stylesheet); /* when none of its jobs is at work */

/* The one thread on which stylesheet_run() may be called, by pool_submit(). */
struct pool *stylesheet_pool(struct stylesheet *stylesheet);

struct stylesheet_run {
    struct message *const *messages;
    size_t count;
    const struct namespaces *prefixes;
    int64_t patience; /* beyond the budget's time, for a process that does not get a processor */
    const atomic_bool *gives_up;

    /* Results: those of the first messages, as many as take a short while. */
    struct handler_reply *replies; /* the caller's, with room for all */
    size_t reply_count;
    bool has_overrun;   /* on the last of them */
    struct buffer text; /* which the replies point into; for the caller to release */
};

/* Blocks. Fails, with no replies, only for a cause that is not the messages'. */
bool stylesheet_run(struct stylesheet *stylesheet, struct stylesheet_run *run, struct error *error);

/* All that the program does when its one argument is STYLESHEET_PROCESS_FLAG. Returns its exit status. */
int stylesheet_process_main(void);
