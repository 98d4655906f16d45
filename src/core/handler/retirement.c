/* The messages that wait for a handler were accepted, so they must not go with it; and they are unhandled, so
 * they must not go on. Its record is first marked, after which no write can name its queue. Whether that is
 * empty is then asked on the queue's loop, behind all that is on its way there. */
#include "core/handler/retirement.h"

#include "base/log.h"
#include "base/text.h"
#include "core/broker_private.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/idle_queue.h"

#include <inttypes.h>
#include <stdlib.h>

struct retirement {
    struct completion marked;
    struct shard_task look;
    struct broker *broker;
    struct resource *handler; /* as it was at first */
    uint64_t version;
    struct completion *completion;
};

static void retirement_free(struct retirement *retirement)
{
    resource_unref(retirement->handler);
    free(retirement);
}

static void say_that_it_waits(struct active_queue *active, uint64_t count)
{
    push_restart(active->push); /* or a request in flight would give another cause */
    active_queue_touch(active);
    active_queue_set_health(active, HEALTH_RETRYING, HANDLER_RETIRED);
    log_warning("[%s] is no longer configured, and %" PRIu64
                " message(s) wait for it. Put the section back to "
                "handle them, or remove the subscription %s to discard them",
                resource_declared_name(active->resource), count, active->resource->id);
}

static void look(struct shard_task *task, struct shard *shard)
{
    struct retirement *retirement = CONTAINER_OF(task, struct retirement, look);
    struct active_queue *active = idle_queue_activate(shard, retirement->handler->queue);
    bool is_ours = active && !active->leaving && active->resource->handler.retired;
    uint64_t count = is_ours ? active->queue.waiting.count + active->queue.away.count : 0;

    if (is_ours && !count && !deferred_filter_holds(active)) {
        manage_end_declared(retirement->broker, active->resource, retirement->version,
                            retirement->completion);
    } else {
        const struct resource_state *state = retirement->handler->state;

        if (is_ours && (state->health == HEALTH_OK ||
                        !text_equal(resource_state_rare(state)->last_error, HANDLER_RETIRED)))
            say_that_it_waits(active, count);
        completion_post(retirement->completion, &(struct error){ERROR_CONFLICT, HANDLER_RETIRED});
    }
    retirement_free(retirement);
}

static void on_marked(struct completion *completion)
{
    struct retirement *retirement = CONTAINER_OF(completion, struct retirement, marked);

    if (completion_failed(completion)) {
        completion_post(retirement->completion, &completion->error);
        retirement_free(retirement);
        return;
    }
    shard_post_task(shard_set_find(&retirement->broker->shards, retirement->handler->queue),
                    &retirement->look);
}

void handler_retire(struct broker *broker, struct resource *handler, uint64_t version,
                    struct completion *completion)
{
    struct retirement *retirement = memory_new(sizeof *retirement);

    *retirement = (struct retirement){.marked = {.loop = completion->loop, .done = on_marked},
                                      .look.run = look,
                                      .broker = broker,
                                      .handler = resource_ref(handler),
                                      .version = version,
                                      .completion = completion};
    if (handler->handler.retired)
        completion_post(&retirement->marked, NULL);
    else
        manage_update_declared_take(
            broker, handler,
            json_pack("{s{sb sb}}", "handler", "in_front", handler->handler.in_front, "retired", true),
            &retirement->marked);
}
