#include "core/delivery/skip.h"

#include "base/text.h"
#include "core/delivery/idle_queue.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    LONGEST_WAIT = 10000
};

struct skip {
    struct shard_task begin;
    struct shard *shard;
    uint64_t queue;
    struct report *report;
    struct active_queue *active; /* once it waits there */
    struct timer deadline;
};

static void finish(struct skip *skip, const struct error *error)
{
    if (skip->active)
        skip->active->skip = NULL;
    timer_stop(skip->shard->loop, &skip->deadline);
    completion_post(&skip->report->completion, error);
    free(skip);
}

static void refuse(struct skip *skip, enum error_code code, const char *cause)
{
    struct error error;

    error_set(&error, code, "nothing was skipped: %s", cause);
    finish(skip, &error);
}

static void on_deadline(struct timer *timer)
{
    refuse(CONTAINER_OF(timer, struct skip, deadline), ERROR_UNAVAILABLE,
           "the head of the queue could not be read in time; try again");
}

void skip_abandon(struct active_queue *active)
{
    if (active->skip)
        refuse(active->skip, ERROR_UNAVAILABLE, "the subscription has ended, or is moving to another node");
}

/* Puts the head under `ticket`. NULL if it is not at hand. */
static const struct message *take_head(struct active_queue *active, uint32_t ticket)
{
    struct queue *queue = &active->queue;

    if (queue->taken.count && !push_is_on_trial(active->push))
        return queue_retake(queue, 1, ticket);
    const struct entry *front = active_queue_peek(active, 0);
    if (!front)
        return NULL;
    const struct message *message = front->message;
    queue_take(queue, 0, ticket);
    return message;
}

static char *describe_cause(const struct resource_state *state)
{
    const char *cause = resource_state_rare(state)->last_error;
    bool failing = state->health != HEALTH_OK && cause;

    return text_format("skipped by an operator%s%s", failing ? "; " : "", failing ? cause : "");
}

void skip_serve(struct active_queue *active)
{
    struct skip *skip = active->skip;

    if (!skip)
        return;
    if (active->leaving) {
        skip_abandon(active);
        return;
    }
    if (!push_prepare_skip(active))
        return;
    uint32_t ticket = ++active->shard->last_ticket;
    const struct message *message = take_head(active, ticket);
    if (!message) {
        if (!active->judging && !queue_is_loading(&active->queue))
            refuse(skip, ERROR_CONFLICT, "no message is due to be delivered to this subscription");
        return;
    }
    json_t *json = json_pack("{ss}", "message_id", message->id);
    char *cause = describe_cause(active->resource->state);

    push_restart(active->push); /* first, since a request in flight borrows the message */
    char *id = active_queue_dead_letter(active, message, ticket, cause, true);
    json_object_set_new(json, "dead_letter", json_string(id));
    skip->report->json = json;
    finish(skip, NULL);
    free(id);
    free(cause);
}

static void begin(struct shard_task *task, struct shard *shard)
{
    struct skip *skip = CONTAINER_OF(task, struct skip, begin);
    struct active_queue *active = idle_queue_activate(shard, skip->queue);

    if (!active) {
        refuse(skip, ERROR_UNAVAILABLE, "no node is delivering this subscription just now; try again");
    } else if (active->skip) {
        refuse(skip, ERROR_CONFLICT, "another skip of this subscription is under way");
    } else {
        skip->active = active;
        active->skip = skip;
        timer_start(shard->loop, &skip->deadline, LONGEST_WAIT);
        active_queue_touch(active);
        shard_serve(shard);
    }
}

void skip_start(struct shard_set *shards, uint64_t queue, struct report *report)
{
    struct skip *skip = memory_new(sizeof *skip);

    *skip = (struct skip){.begin.run = begin,
                          .shard = shard_set_find(shards, queue),
                          .queue = queue,
                          .report = report,
                          .deadline.fire = on_deadline};
    shard_post_task(skip->shard, &skip->begin);
}
