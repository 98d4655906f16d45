/* Pull delivery: the calls that wait on a pull point, answered in the order of their arrival.
 *
 * A call takes messages one by one, under a ticket of its own, from whichever source has the next one
 * (pull_merge.h). If a source's front is still being read or filtered, the call waits for it, since it might
 * come first. The call is answered once it has something and nothing more is at hand, or when its wait is
 * over. A plain pull settles its ticket at once. An acknowledged pull leaves the messages in their queues
 * until the next pull names the batch; any other pull returns them to their places first. So at most one
 * batch is unacknowledged at a time. */
#include "core/delivery/pull_point.h"

#include "base/buffered.h"
#include "base/text.h"
#include "core/delivery/shard_set.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    MARKUP_PER_MESSAGE = 1024 /* about what a reply puts around a payload */
};

struct pull_state {
    struct list sources; /* active queues, by their `feeding` link; the pull point's own is the first */
    struct list lending; /* those of them that have messages taken, by their `lending` link */
    struct pull_merge merge;
    struct list calls; /* the oldest first */
    char unacknowledged[PULL_BATCH_SIZE];
    uint32_t unacknowledged_ticket;
    struct sort_key
        last; /* the place of the last message taken, while a source may still have a copy of it */
    int64_t dropped;
    struct active_queue *pull_point;
    struct timer idle;            /* since the last pull ended, if it has an idle timeout */
    int64_t unacknowledged_since; /* steady time */
};

static struct active_queue *source_at(struct list *link)
{
    return CONTAINER_OF(link, struct active_queue, feeding);
}

static struct pull_call *call_at(struct list *link)
{
    return CONTAINER_OF(link, struct pull_call, link);
}

void pull_call_unref(struct pull_call *call)
{
    if (!call || atomic_fetch_sub(&call->references, 1) != 1)
        return;
    if (call->claimed)
        metrics_add(call->shards->wiring->metrics, METRIC_HTTP_BUFFERED_BYTES, -(int64_t)call->claimed);
    free(call);
}

static void restart_idle_timer(struct active_queue *pull_point)
{
    if (pull_point->resource->idle_timeout)
        timer_start(pull_point->shard->loop, &pull_point->pull_state->idle,
                    pull_point->resource->idle_timeout);
}

/* A reader who could not be served is not to blame. The timer runs on, since the store may refuse the end. */
static void on_idle(struct timer *timer)
{
    struct pull_state *pull_state = CONTAINER_OF(timer, struct pull_state, idle);
    struct active_queue *pull_point = pull_state->pull_point;
    struct shard_set *shards = pull_point->shard->set;

    restart_idle_timer(pull_point);
    if (list_empty(&pull_state->calls) && !pull_point->leaving && !shards->draining &&
        store_leases_hold(shards->wiring->store))
        shards->calls->end(shards, pull_point->resource, END_EXPIRED);
}

void pull_point_count_drops(struct active_queue *pull_point, int64_t count)
{
    pull_point->pull_state->dropped += count;
}

static void answer(struct pull_call *call, const struct error *error)
{
    if (call->pull_point) {
        call->pull->dropped = call->pull_point->pull_state->dropped;
        restart_idle_timer(call->pull_point);
        list_remove(&call->link);
        timer_stop(call->pull_point->shard->loop, &call->deadline);
    }
    call->pull_point = NULL;
    completion_post(&call->pull->completion, error);
    pull_call_unref(call);
}

static void refuse(struct pull_call *call, bool moved)
{
    struct error error;

    if (moved)
        error_set(&error, ERROR_UNAVAILABLE,
                  "the pull point is not being served here at the moment; try again");
    else
        error_set(&error, ERROR_NOT_FOUND, "the pull point has been destroyed, or has expired");
    answer(call, &error);
}

/* Of the pull point that it is a source of, which may be itself; or NULL. */
static struct pull_state *state_of(const struct active_queue *source)
{
    return source->reader ? source->reader->pull_state : source->pull_state;
}

void pull_point_note_change(struct active_queue *active)
{
    if (!list_empty(&active->feeding))
        pull_merge_note_change(&state_of(active)->merge, active);
}

static void remove_source(struct active_queue *source)
{
    if (list_empty(&source->feeding))
        return;
    pull_merge_leave(&state_of(source)->merge, source);
    list_remove(&source->feeding);
    list_remove(&source->lending);
    active_queue_set_leftover(source, (struct amount){0});
}

void pull_point_join(struct active_queue *active)
{
    const struct resource *resource = active->resource;

    if (resource->kind == RESOURCE_PULL_POINT) {
        active->pull_state = memory_new(sizeof *active->pull_state);
        list_init(&active->pull_state->sources);
        list_init(&active->pull_state->calls);
        list_init(&active->pull_state->lending);
        pull_merge_init(&active->pull_state->merge);
        map_put_text(&active->shard->pull_points, resource->id, active);
        active->pull_state->pull_point = active;
        active->pull_state->last = SORT_KEY_FIRST;
        active->pull_state->idle.fire = on_idle;
        restart_idle_timer(active);
    } else if (resource->pull_point) {
        active->reader = map_get_text(&active->shard->pull_points, resource->pull_point);
    }
    if (state_of(active)) {
        list_append(&state_of(active)->sources, &active->feeding);
        pull_merge_join(&state_of(active)->merge, active);
    }
}

void pull_point_leave(struct active_queue *active)
{
    struct pull_state *pull_state = active->pull_state;

    remove_source(active);
    if (active->reader)
        active_queue_touch(active->reader);
    if (!pull_state)
        return;
    LIST_EACH (link, &pull_state->calls)
        refuse(call_at(link), active->leaving);
    LIST_EACH (link, &pull_state->sources) {
        remove_source(source_at(link));
        source_at(link)->reader = NULL;
        active_queue_touch(source_at(link));
    }
    pull_merge_fini(&pull_state->merge);
    map_remove_text(&active->shard->pull_points, active->resource->id);
    timer_stop(active->shard->loop, &pull_state->idle);
    free(pull_state);
}

static void conclude_ticket(struct pull_state *pull_state, uint32_t ticket, bool received)
{
    if (!received)
        pull_state->last = SORT_KEY_FIRST;
    LIST_EACH (link, &pull_state->lending) {
        struct active_queue *source = CONTAINER_OF(link, struct active_queue, lending);

        if (received)
            active_queue_count_delivered(source, queue_settle(&source->queue, ticket));
        else
            queue_return(&source->queue, ticket);
        if (!source->queue.away.count)
            list_remove(link);
        active_queue_touch(source);
    }
}

void pull_point_take_back_old_batch(struct active_queue *active)
{
    struct pull_state *pull_state = state_of(active);
    const struct broker_wiring *wiring = active->shard->set->wiring;

    if (!pull_state || !pull_state->unacknowledged[0] || active->resource->local ||
        clock_steady(wiring->clock) - pull_state->unacknowledged_since < wiring->settings->delivery_timeout)
        return;
    conclude_ticket(pull_state, pull_state->unacknowledged_ticket, false);
    pull_state->unacknowledged[0] = '\0';
}

static void forget_results(struct pull_call *call)
{
    for (size_t i = 0; i < call->pull->count; i++)
        message_unref(call->pull->items[i].message);
    call->pull->count = 0;
}

/* Whoever pulls with acknowledgements is one reader, so its newest call is the only one that it listens to.
 */
static void take_over(struct pull_state *pull_state, const struct pull *pull)
{
    if (pull_state->unacknowledged[0])
        conclude_ticket(pull_state, pull_state->unacknowledged_ticket,
                        text_equal(pull_state->unacknowledged, pull->acknowledge));
    pull_state->unacknowledged[0] = '\0';
    LIST_EACH (link, &pull_state->calls) {
        struct pull_call *older = call_at(link);

        if (!older->pull->acknowledged || !pull->acknowledged)
            continue;
        conclude_ticket(pull_state, older->ticket, false);
        forget_results(older);
        answer(older, NULL);
    }
}

static void on_deadline(struct timer *timer)
{
    pull_point_end_wait(CONTAINER_OF(timer, struct pull_call, deadline));
}

void pull_point_begin(struct shard *shard, struct pull_call *call)
{
    struct active_queue *pull_point = shard_active_queue(shard, call->queue);
    int64_t longest = shard->set->wiring->settings->delivery_longest_wait;
    int64_t wait = call->pull->wait < longest ? call->pull->wait : longest;

    if (!pull_point || pull_point->leaving || !store_leases_hold(shard->set->wiring->store)) {
        refuse(call, pull_point || shard->stopped || (shard->set->shared && !(call->queue & QUEUE_LOCAL)));
        return;
    }
    assert(pull_point->pull_state && !call->pull_point && !call->pull->count);
    take_over(pull_point->pull_state, call->pull);
    call->pull_point = pull_point;
    call->ticket = ++shard->last_ticket;
    call->deferred = deferred_filter_begin_wait(pull_point);
    call->deadline.fire = on_deadline;
    call->wait_is_over = wait <= 0 || !call->pull->limit;
    if (!call->wait_is_over)
        timer_start(shard->loop, &call->deadline, wait);
    list_append(&pull_point->pull_state->calls, &call->link);
    active_queue_touch(pull_point);
    shard_serve(shard);
}

void pull_point_end_wait(struct pull_call *call)
{
    struct active_queue *pull_point = call->pull_point;

    if (!pull_point)
        return;
    call->wait_is_over = true;
    active_queue_touch(pull_point);
    shard_serve(pull_point->shard);
}

bool pull_point_is_wanted(const struct active_queue *pull_point)
{
    return !list_empty(&pull_point->pull_state->calls) && !pull_point->leaving;
}

static size_t limit_of(const struct resource *resource, size_t limit)
{
    return resource->batch_asked && (size_t)resource->policy->max_batch < limit
               ? (size_t)resource->policy->max_batch
               : limit;
}

static void add_result(struct pull_call *call, struct pull_choice choice)
{
    struct pull *pull = call->pull;

    pull->items = memory_reserve(pull->items, &call->capacity, pull->count + 1, sizeof *pull->items);
    struct pulled *item = &pull->items[pull->count++];
    *item = (struct pulled){.message = message_ref(choice.message)};
    if (choice.source != call->pull_point)
        memcpy(item->subscription, choice.source->resource->id, sizeof item->subscription);
    call->bytes += message_size(choice.message);
}

static size_t reply_size(size_t count, size_t bytes)
{
    return bytes + count * MARKUP_PER_MESSAGE;
}

/* What has been taken must be sent, so the room for it is judged first. */
static bool has_room_for(const struct pull_call *call, const struct message *message)
{
    const struct broker_wiring *wiring = call->shards->wiring;

    return reply_size(call->pull->count + 1, call->bytes + message_size(message)) <= BUFFERED_SMALL_SIZE ||
           !buffered_is_tight(wiring->metrics, wiring->settings);
}

/* Returns the source that it must wait for to learn what comes next, or NULL. */
static const struct active_queue *gather(struct pull_call *call, int64_t now)
{
    struct active_queue *pull_point = call->pull_point;
    const struct settings *settings = pull_point->shard->set->wiring->settings;
    struct pull_state *pull_state = pull_point->pull_state;
    struct pull *pull = call->pull;
    size_t most = (size_t)settings->delivery_pull_messages;
    size_t limit = limit_of(pull_point->resource, pull->limit < most ? pull->limit : most);

    while (pull->count < limit || (pull->count && pull_point->resource->one_copy)) {
        struct pull_choice choice = pull_merge_choose(&pull_state->merge, now);

        if (!choice.message)
            return choice.source;
        /* Each queue may have read the message back for itself, so only its place shows that it is the same.
         */
        struct sort_key place = entry_key(STORE_OLDEST, queue_peek(&choice.source->queue, 0));
        bool is_copy = pull_point->resource->one_copy && !sort_key_compare(place, pull_state->last);
        limit = limit_of(choice.source->resource, limit);
        if (!is_copy && pull->count &&
            (pull->count >= limit ||
             call->bytes + message_size(choice.message) > (size_t)settings->delivery_pull_bytes))
            break;
        call->lacks_room = !is_copy && !has_room_for(call, choice.message);
        if (call->lacks_room)
            break;
        if (!is_copy)
            add_result(call, choice);
        pull_state->last = place;
        queue_take(&choice.source->queue, 0, call->ticket);
        pull_merge_note_change(&pull_state->merge, choice.source);
        if (list_empty(&choice.source->lending))
            list_append(&pull_state->lending, &choice.source->lending);
        if (!pull->count) /* a copy of the message that ended the last batch */
            conclude_ticket(pull_state, call->ticket, true);
    }
    return NULL;
}

static void hand_over(struct pull_state *pull_state, struct pull_call *call)
{
    struct pull *pull = call->pull;
    size_t size = reply_size(pull->count, call->bytes);

    /* Many pulls may be served before the first of their replies is counted. */
    if (size > BUFFERED_SMALL_SIZE) {
        call->claimed = size;
        metrics_add(call->shards->wiring->metrics, METRIC_HTTP_BUFFERED_BYTES, (int64_t)size);
    }
    if (pull->count && pull->acknowledged) {
        assert(!pull_state->unacknowledged[0]);
        if (pull->name[0])
            memcpy(pull->batch, pull->name, sizeof pull->batch);
        else
            random_id(pull->batch);
        memcpy(pull_state->unacknowledged, pull->batch, sizeof pull->batch);
        pull_state->unacknowledged_ticket = call->ticket;
        pull_state->unacknowledged_since = clock_steady(call->shards->wiring->clock);
    } else if (pull->count) {
        conclude_ticket(pull_state, call->ticket, true);
    }
}

static void answer_served(struct pull_call *call)
{
    struct error error;

    for (size_t i = 0; i < call->pull->count; i++)
        active_queue_report_received(call->pull_point, call->pull->items[i].message);
    if (call->pull->count || !call->lacks_room) {
        answer(call, NULL);
        return;
    }
    error_set(&error, ERROR_UNAVAILABLE, BUFFERED_REFUSAL);
    answer(call, &error);
}

void pull_point_serve(struct active_queue *pull_point, int64_t now)
{
    struct pull_state *pull_state = pull_point->pull_state;
    struct shard_set *shards = pull_point->shard->set;
    bool may_deliver = store_leases_hold(shards->wiring->store);
    struct list finished;

    list_init(&finished);
    pull_merge_prepare(&pull_state->merge,
                       delivery_order((enum order_policy)pull_point->resource->policy->order), now);
    LIST_EACH (link, &pull_state->calls) {
        struct pull_call *call = call_at(link);
        bool is_early = may_deliver && deferred_filter_must_wait(pull_point, &call->deferred);
        const struct active_queue *awaited = may_deliver && !is_early ? gather(call, now) : NULL;
        if (may_deliver && !is_early && !awaited && call->pull->limit)
            pull_state->last = SORT_KEY_FIRST;
        bool nothing_is_coming =
            !is_early && (!awaited || awaited->scan_not_before > now || history_replay_is_slow(awaited));
        bool waits_for_memory = awaited && awaited->backlog.state == READER_WAITING;

        if (shards->draining || call->lacks_room || (waits_for_memory && call->pull->count) ||
            (nothing_is_coming && (call->pull->count || call->wait_is_over))) {
            hand_over(pull_state, call);
            list_remove(link);
            list_append(&finished, link);
        }
    }
    /* The counts first, so that a caller who has its answer finds them right. */
    pull_merge_conclude(&pull_state->merge, now);
    LIST_EACH (link, &finished)
        answer_served(call_at(link));
}
