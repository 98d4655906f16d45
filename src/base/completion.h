/* How an asynchronous call of the core ends. Embed one in your own struct, and set `loop` and `done`.
 * `done` runs exactly once, on that loop, and never inside the call that was given the completion. */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct completion {
    struct loop *loop;
    void (*done)(struct completion *completion);
    struct error error; /* its code is ERROR_NONE after a success */
    struct task task;
};

static inline bool completion_failed(const struct completion *completion)
{
    return completion->error.code != ERROR_NONE;
}

/* Schedules `done`, with a copy of `error` or, for NULL, with success. Any thread; `completion` may be NULL.
 */
void completion_post(struct completion *completion, const struct error *error);
