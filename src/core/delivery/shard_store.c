#include "core/delivery/shard_store.h"

#include "base/log.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>

enum {
    FLUSH_DELAY = 20, /* what is delivered and not yet written is delivered again after a crash */
    SWEEP_INTERVAL = 1000,
    SCAN_RETRY_INTERVAL = 250,
};

struct scan {
    struct store_op op;
    struct task task;
    struct shard *shard;
    uint64_t serial;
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
    size_t count = 0;

    timer_stop(shard->loop, &shard->flush);
    LIST_EACH (link, &shard->unwritten)
        count++;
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

void shard_store_schedule(struct active_queue *active)
{
    struct shard *shard = active->shard;

    if (!queue_has_progress(&active->queue) || !list_empty(&active->unwritten))
        return;
    list_append(&shard->unwritten, &active->unwritten);
    if (!timer_running(&shard->flush))
        timer_start(shard->loop, &shard->flush, FLUSH_DELAY);
}

void shard_store_hold(struct active_queue *active)
{
    if (!list_empty(&active->holding))
        return;
    list_append(&active->shard->holding, &active->holding);
    active->moved = true;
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

static void use_scan(struct task *task)
{
    static struct log_gate gate;
    struct scan *scan = CONTAINER_OF(task, struct scan, task);
    struct shard *shard = scan->shard;
    struct active_queue *active = shard_active_queue(shard, scan->op.scan.queue);

    if (active && active->serial == scan->serial) {
        int64_t now = shard_set_now(shard->set);

        if (scan->op.error.code != ERROR_NONE) {
            active->scan_not_before = now + SCAN_RETRY_INTERVAL;
            if (log_gate_pass(&gate, 30000))
                log_warning("cannot read a backlog, and will keep trying: %s", scan->op.error.text);
        }
        queue_end_scan(&active->queue, now, &scan->op);
        shard_store_hold(active);
        active->moved = true;
        active_queue_touch(active);
    }
    store_op_fini(&scan->op);
    free(scan);
    shard_serve(shard);
}

static void scanned(struct store_op *op)
{
    struct scan *scan = CONTAINER_OF(op, struct scan, op);

    scan->task.run = use_scan;
    loop_post(scan->shard->loop, &scan->task);
}

void shard_store_note(struct active_queue *active, int64_t now)
{
    struct shard *shard = active->shard;
    struct store_op op;

    if (active->scan_not_before > now || !queue_begin_scan(&active->queue, now, &op)) {
        shard_store_schedule(active);
        return;
    }
    if (queue_has_progress(&active->queue)) {
        struct store_op *progress = progress_new(shard, 1);

        collect(active, progress);
        submit(shard, progress);
    }
    struct scan *scan = memory_new(sizeof *scan);
    *scan = (struct scan){.op = op, .shard = shard, .serial = active->serial};
    scan->op.scan.queue = active->resource->queue;
    scan->op.done = scanned;
    store_submit(shard->set->wiring->store, &scan->op);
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
    shard->floor = floor;
    shard->floor_generation = shard->generation;
    pthread_mutex_unlock(&shards->lock);
    return after > before ? after : 0;
}

static void sweep(struct shard *shard, uint64_t position)
{
    uint64_t waiting = deferred_filter_sweep(shard);

    LIST_EACH (link, &shard->holding) {
        struct active_queue *active = CONTAINER_OF(link, struct active_queue, holding);
        struct queue *queue = &active->queue;

        queue_sweep(queue, position, !active->moved && !active->judging);
        active->moved = false;
        active_queue_announce_drops(active);
        shard_store_schedule(active);
        if (!queue->window.count && !queue->transient.count && !queue->away.count)
            list_remove(link);
        if (queue->cold_count)
            active_queue_touch(active);
    }
    /* The rows go first: another shard may build on this floor as soon as it can see it. */
    shard_store_flush(shard);
    if (!shard->set->handovers)
        flush(shard, raise_floor(shard, waiting < position ? waiting : position));
}

static void on_sweep(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, sweep);

    /* The mark was read a whole turn ago, so every inbox up to it has been opened. */
    sweep(shard, shard->sweep_mark);
    shard->sweep_mark = shard->set->dispatched;
    timer_start(shard->loop, &shard->sweep, SWEEP_INTERVAL);
    shard_serve(shard);
}

void shard_store_init(struct shard *shard)
{
    list_init(&shard->unwritten);
    list_init(&shard->holding);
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
    sweep(shard, position);
}
