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
    bool only_looks;
    char *message_id; /* which the head must have; or NULL */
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
    free(skip->message_id);
    free(skip);
}

static void refuse(struct skip *skip, enum error_code code, const char *cause)
{
    struct error error;

    error_set(&error, code, "%s%s", skip->only_looks ? "" : "nothing was skipped: ", cause);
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

static bool is_head_in_flight(const struct active_queue *active)
{
    return active->queue.taken.count && !push_is_on_trial(active->push);
}

/* NULL if it is not at hand. */
static struct message *find_head(struct active_queue *active)
{
    const struct entry *head =
        is_head_in_flight(active) ? active->queue.taken.items : active_queue_peek(active, 0);

    return head ? head->message : NULL;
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
    struct message *message = find_head(active);
    if (!message && (active->judging || queue_is_loading(&active->queue)))
        return;
    if (skip->only_looks) {
        skip->report->message = message ? message_ref(message) : NULL;
        finish(skip, NULL);
        return;
    }
    if (!message || (skip->message_id && !text_equal(skip->message_id, message->id))) {
        refuse(skip, ERROR_CONFLICT,
               message ? "another message is at the head of the queue by now"
                       : "no message is due to be delivered to this subscription");
        return;
    }
    uint32_t ticket = ++active->shard->last_ticket;
    if (is_head_in_flight(active))
        queue_retake(&active->queue, 1, ticket);
    else
        queue_take(&active->queue, 0, ticket);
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

    if (active && active->skip && active->skip->only_looks)
        refuse(active->skip, ERROR_UNAVAILABLE, "a later call has taken this one's place; try again");
    if (!active) {
        refuse(skip, ERROR_UNAVAILABLE, "no node is delivering this subscription just now; try again");
    } else if (active->skip) {
        refuse(skip, skip->only_looks ? ERROR_UNAVAILABLE : ERROR_CONFLICT,
               "another skip of this subscription is under way");
    } else {
        skip->active = active;
        active->skip = skip;
        timer_start(shard->loop, &skip->deadline, LONGEST_WAIT);
        active_queue_touch(active);
        shard_serve(shard);
    }
}

void skip_start(struct shard_set *shards, uint64_t queue, bool only_looks, const char *message_id,
                struct report *report)
{
    struct skip *skip = memory_new(sizeof *skip);

    *skip = (struct skip){.begin.run = begin,
                          .shard = shard_set_find(shards, queue),
                          .queue = queue,
                          .only_looks = only_looks,
                          .message_id = text_duplicate(message_id),
                          .report = report,
                          .deadline.fire = on_deadline};
    shard_post_task(skip->shard, &skip->begin);
}
