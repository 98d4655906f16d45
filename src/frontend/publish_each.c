#include "frontend/publish_each.h"

#include "base/memory.h"

#include <sys/param.h>

static void published(struct completion *completion);

static void try_run(struct publish_each *each, size_t length)
{
    each->publication = (struct publication){
        .completion = {.loop = each->loop, .done = published},
        .messages = each->messages + each->next,
        .count = MIN(length, each->count - each->next),
        .publisher = each->publisher,
        .via = each->via,
        .counts_own_refusals = true,
    };
    broker_publish(each->wiring->broker, &each->publication);
}

/* A message can be offered to the broker only once. */
static void try_again(struct publish_each *each, size_t length)
{
    for (size_t i = 0; i < each->publication.count; i++) {
        struct message *used = each->publication.messages[i];

        each->publication.messages[i] = message_new(&used->parts, &used->asked, *used->id ? used->id : NULL);
        message_unref(used);
    }
    try_run(each, length);
}

static void published(struct completion *completion)
{
    struct publish_each *each = CONTAINER_OF(completion, struct publish_each, publication.completion);
    const struct error *error = completion_failed(completion) ? &completion->error : NULL;
    size_t count = each->publication.count;
    bool may_pass = error && each->may_pass(each, error, count);

    if (may_pass && each->held) {
        each->held(each, error);
        return;
    }
    if (error && !may_pass && count > 1) {
        try_again(each, count / 2);
        return;
    }
    if (error)
        metrics_add(each->wiring->metrics, METRIC_MESSAGES_REFUSED, (int64_t)count);
    if (count)
        each->settled(each, each->next, count, error);
    each->next += count;
    if (each->next < each->count)
        try_run(each, 2 * count);
    else
        each->done(each);
}

void publish_each_start(struct publish_each *each)
{
    each->next = 0;
    try_run(each, each->count);
}

void publish_each_resume(struct publish_each *each)
{
    try_again(each, each->publication.count);
}
