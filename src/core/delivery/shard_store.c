/* Once a second a sweep picks a position that every queue of the shard has seen, and goes through the queues
 * that hold messages, a step at a time. It gives rows to their messages up to that position, and empties the
 * windows that have stood still. Once all those rows have been submitted, the position is the shard's floor.
 *
 * Under load the floor also follows the deliveries between sweeps, with no rows given. The journal then stays
 * within the store's cache, and its pages are used again before a checkpoint has to copy them. */
#include "core/delivery/shard_store.h"

#include "core/delivery/pull_point.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    FLUSH_DELAY = 20, /* what is delivered and not yet written is delivered again after a crash */
    SWEEP_INTERVAL = 1000,
    FOLLOW_POSITIONS = 512,
    FOLLOW_LAG_PER_TOPIC = 5,
    FLUSH_QUEUES = 1024,
    FLUSH_ROWS = 64, /* of one queue; so many are not kept waiting for the others */
    SWEEP_STEP_MESSAGES = 64 * 1024,
    MESSAGES_PER_QUEUE = 32, /* that cost as much to sweep */
};

static void free_progress(struct store_op *op)
{
    for (size_t i = 0; i < op->progress.queue_count; i++) {
        free(op->progress.queues[i].inserts);
        free(op->progress.queues[i].removes);
    }
    for (size_t i = 0; i < op->progress.note_count; i++) {
        free((char *)op->progress.notes[i].key);
        free((void *)op->progress.notes[i].data);
    }
    free(op->progress.queues);
    free(op->progress.notes);
    free(op);
}

static struct store_op *progress_new(const struct shard *shard, size_t queue_count)
{
    struct store_op *op = memory_new(sizeof *op);

    op->kind = STORE_PROGRESS;
    op->done = free_progress;
    op->progress.generation = shard->generation;
    op->progress.queues = memory_array(queue_count, sizeof *op->progress.queues);
    return op;
}

static void collect(struct active_queue *active, struct store_op *op)
{
    struct store_progress *progress = &op->progress.queues[op->progress.queue_count++];

    queue_collect(&active->queue, progress);
    progress->queue = active->resource->queue;
    active->shard->unwritten_count -= !list_empty(&active->unwritten);
    list_remove(&active->unwritten);
}

static void submit(struct shard *shard, struct store_op *op)
{
    op->progress.notes = shard->notes;
    op->progress.note_count = shard->note_count;
    shard->notes = NULL;
    shard->note_count = 0;
    store_submit(shard->set->wiring->store, op);
}

static void flush(struct shard *shard, uint64_t floor)
{
    size_t count = shard->unwritten_count;

    timer_stop(shard->loop, &shard->flush);
    if (!count && !floor && !shard->note_count)
        return;
    struct store_op *op = progress_new(shard, count);
    LIST_EACH (link, &shard->unwritten)
        collect(CONTAINER_OF(link, struct active_queue, unwritten), op);
    op->progress.floor = floor;
    submit(shard, op);
}

void shard_store_flush(struct shard *shard)
{
    flush(shard, 0);
}

static void on_flush(struct timer *timer)
{
    shard_store_flush(CONTAINER_OF(timer, struct shard, flush));
}

void shard_store_flush_soon(struct shard *shard)
{
    if (!timer_running(&shard->flush))
        timer_start(shard->loop, &shard->flush, FLUSH_DELAY);
}

void shard_store_write_now(struct active_queue *active)
{
    if (!queue_has_progress(&active->queue))
        return;
    struct store_op *op = progress_new(active->shard, 1);

    collect(active, op);
    submit(active->shard, op);
}

void shard_store_schedule(struct active_queue *active)
{
    struct shard *shard = active->shard;

    if (active->queue.insert_count >= FLUSH_ROWS)
        shard_store_write_now(active);
    if (!queue_has_progress(&active->queue) || !list_empty(&active->unwritten))
        return;
    list_append(&shard->unwritten, &active->unwritten);
    if (++shard->unwritten_count >= FLUSH_QUEUES)
        shard_store_flush(shard);
    else
        shard_store_flush_soon(shard);
}

void shard_store_hold(struct active_queue *active)
{
    if (!list_empty(&active->holding))
        return;
    list_append(&active->shard->holding, &active->holding);
    active->shard->holding_count++;
    active->moved = true;
}

void shard_store_forget(struct active_queue *active)
{
    active->shard->unwritten_count -= !list_empty(&active->unwritten);
    active->shard->holding_count -= !list_empty(&active->holding);
    list_remove(&active->unwritten);
    list_remove(&active->holding);
}

void shard_store_add_note(struct shard *shard, struct store_note note)
{
    shard->notes = memory_resize(shard->notes, shard->note_count + 1, sizeof note);
    shard->notes[shard->note_count++] = note;
}

void shard_store_end_queue(struct shard *shard, uint64_t queue)
{
    struct store_op *op = progress_new(shard, 1);

    op->progress.queues[op->progress.queue_count++] = (struct store_progress){.queue = queue, .ended = true};
    submit(shard, op);
}

/* The node's floor is the lowest of its shards'. One that was found before the latest slots came says nothing
 * of them, and while slots are being handed over their queues no longer follow the journal. */
static uint64_t raise_floor(struct shard *shard, uint64_t floor)
{
    struct shard_set *shards = shard->set;
    uint64_t before = UINT64_MAX;
    uint64_t after = floor;

    pthread_mutex_lock(&shards->lock);
    for (size_t i = 0; i < shards->wiring->loop_count; i++) {
        const struct shard *other = &shards->items[i];
        uint64_t theirs = other->floor_generation == shard->generation ? other->floor : 0;

        before = theirs < before ? theirs : before;
        if (other != shard && theirs < after)
            after = theirs;
    }
    if (floor > shard->floor || shard->floor_generation != shard->generation)
        shard->floor = floor;
    shard->floor_generation = shard->generation;
    pthread_mutex_unlock(&shards->lock);
    return after > before ? after : 0;
}

/* Returns what it cost. */
static size_t sweep_queue(struct shard *shard, struct active_queue *active)
{
    struct queue *queue = &active->queue;
    size_t cost = MESSAGES_PER_QUEUE + queue->window.count + queue->transient.count + queue->away.count;
    bool memory_is_short = message_cache_is_short(shard->set->cache);

    if (memory_is_short)
        pull_point_take_back_old_batch(active);
    queue_sweep(queue, shard->sweep_position, (!active->moved || memory_is_short) && !active->judging);
    active->moved = false;
    active_queue_announce_drops(active);
    shard_store_schedule(active);
    list_remove(&active->holding);
    if (queue->window.count || queue->transient.count || queue->away.count)
        list_append(&shard->holding, &active->holding);
    else
        shard->holding_count--;
    if (queue->cold_count)
        active_queue_touch(active);
    return cost;
}

static void begin_sweep(struct shard *shard, uint64_t position)
{
    uint64_t limit = shard_floor_limit(shard);
    uint64_t deferred =
        deferred_filter_sweep(shard); /* now, since a queue that has been swept may yet get these */

    limit = deferred < limit ? deferred : limit;
    shard->is_sweeping = true;
    shard->sweep_position = position < limit ? position : limit;
    shard->sweep_generation = shard->generation;
    list_append_all(&shard->sweeping, &shard->holding);
}

void shard_store_continue_sweep(struct shard *shard)
{
    if (!shard->is_sweeping)
        return;
    for (size_t cost = 0; !list_empty(&shard->sweeping);) {
        if (cost >= SWEEP_STEP_MESSAGES)
            return;
        cost += sweep_queue(shard, CONTAINER_OF(shard->sweeping.next, struct active_queue, holding));
    }
    shard->is_sweeping = false;
    /* The rows go first: another shard may build on this floor as soon as it can see it. */
    shard_store_flush(shard);
    if (!shard->set->handovers && shard->sweep_generation == shard->generation)
        flush(shard, raise_floor(shard, shard->sweep_position));
}

static void on_sweep(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, sweep);

    /* The mark was read a whole turn ago, so every inbox up to it has come. */
    if (!shard->is_sweeping)
        begin_sweep(shard, shard->sweep_mark);
    history_replays_sweep(shard);
    shard->sweep_mark = shard->set->dispatched;
    dead_letter_ledger_count_if_due(&shard->set->dead_letters);
    timer_start(shard->loop, &shard->sweep, SWEEP_INTERVAL);
    shard_serve(shard);
}

/* A topic's current message cannot be removed with its neighbours, and removing it alone costs a page. So the
 * floor stays far enough behind for most of them to have been replaced. */
static uint64_t floor_to_aim_at(struct shard *shard)
{
    struct catalog *catalog = shard->set->catalog;
    uint64_t limit = shard_floor_limit(shard);

    catalog_read(catalog);
    uint64_t lag = FOLLOW_LAG_PER_TOPIC * (uint64_t)topic_tree_count(catalog->definitions->tree);
    catalog_unlock(catalog);
    return limit > lag ? limit - lag : 0;
}

static void follow_deliveries(struct shard_task *task, struct shard *shard)
{
    uint64_t floor = floor_to_aim_at(shard);
    size_t cost = 0;

    free(task);
    if (shard->stopped || shard->set->handovers || shard->is_sweeping || shard->deferred.worklists.count)
        return;
    LIST_EACH (link, &shard->holding) {
        const struct queue *queue = &CONTAINER_OF(link, struct active_queue, holding)->queue;

        cost += 1 + queue->window.count + queue->transient.count + queue->away.count;
        floor = queue_stored_up_to(queue, floor);
        if (cost > SWEEP_STEP_MESSAGES || floor <= shard->floor)
            return;
        shard_store_schedule(CONTAINER_OF(link, struct active_queue, holding));
    }
    shard_store_flush(shard);
    flush(shard, raise_floor(shard, floor));
}

void shard_store_follow_deliveries(struct shard_set *shards)
{
    if (shards->shared || shards->dispatched < shards->followed + FOLLOW_POSITIONS)
        return;
    shards->followed = shards->dispatched;
    for (size_t i = 0; i < shards->wiring->loop_count; i++)
        shard_post_task(&shards->items[i],
                        memory_copy(&(struct shard_task){follow_deliveries}, sizeof(struct shard_task)));
}

void shard_store_init(struct shard *shard)
{
    list_init(&shard->unwritten);
    list_init(&shard->holding);
    list_init(&shard->sweeping);
    shard->flush.fire = on_flush;
    shard->sweep.fire = on_sweep;
}

void shard_store_start(struct shard *shard)
{
    if (!timer_running(&shard->sweep))
        timer_start(shard->loop, &shard->sweep, SWEEP_INTERVAL);
}

void shard_store_stop(struct shard *shard, uint64_t position)
{
    begin_sweep(shard, position);
    while (shard->is_sweeping)
        shard_store_continue_sweep(shard);
}
