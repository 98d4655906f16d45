/* A scan first finds rows. Still on the store's thread, the cache then says which of their messages are in
 * memory and how many more there is room for, and only those are read. A scan that gets no room has at least
 * told the queue what its next row is, and the queue asks for room for that one before it scans again. */
#include "core/delivery/backlog_reader.h"

#include "base/log.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

#include <stdlib.h>

enum {
    SCAN_RETRY_INTERVAL = 250,
    MEMORY_CHECK_INTERVAL = 10,
    LOG_INTERVAL = 30000,
};

struct scan {
    struct store_op op;
    struct task task;
    struct shard *shard;
    uint64_t serial;
    struct cache_grant grant;

    /* For the leading rows that there was room for. */
    struct message **messages;
    bool *charged;
    size_t message_count;
};

static void choose_messages(struct store_op *op, bool *unread)
{
    struct scan *scan = CONTAINER_OF(op, struct scan, op);

    scan->messages = memory_array(op->scan.count, sizeof(struct message *));
    scan->charged = memory_array(op->scan.count, sizeof *scan->charged);
    scan->message_count = message_cache_choose(scan->shard->set->cache, scan->grant, op->scan.rows,
                                               op->scan.count, scan->messages, scan->charged);
    for (size_t i = 0; i < op->scan.count; i++)
        unread[i] = i >= scan->message_count || scan->messages[i];
}

static void decode(struct scan *scan, size_t index)
{
    struct shard_set *shards = scan->shard->set;
    struct store_blob *blob = &scan->op.scan.messages[index];
    uint64_t position = scan->op.scan.rows[index].position;
    struct message *message = message_decode(blob->data, blob->size);

    free(blob->data);
    *blob = (struct store_blob){0};
    if (!message)
        return;
    metrics_add(shards->wiring->metrics, METRIC_READ_BACK_MESSAGES, 1);
    message_cache_add(shards->cache, message, position, scan->grant.share, scan->charged[index]);
    scan->messages[index] = message;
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
            if (log_gate_pass(&gate, LOG_INTERVAL))
                log_warning("cannot read a backlog, and will keep trying: %s", scan->op.error.text);
            active_queue_set_health(active, HEALTH_RETRYING, scan->op.error.text);
        } else if (active->scan_not_before) {
            active->scan_not_before = 0;
            active_queue_set_health(active, HEALTH_OK, NULL);
        }
        queue_end_scan(&active->queue, now, &scan->op, scan->messages, scan->message_count);
        shard_store_hold(active);
        active->moved = true;
        active_queue_touch(active);
    }
    for (size_t i = 0; i < scan->message_count; i++)
        message_unref(scan->messages[i]);
    free((void *)scan->messages);
    free(scan->charged);
    store_op_fini(&scan->op);
    free(scan);
    shard_serve(shard);
}

/* On the store's thread, so that the next scan finds these messages in the cache. */
static void scanned(struct store_op *op)
{
    struct scan *scan = CONTAINER_OF(op, struct scan, op);

    for (size_t i = 0; op->error.code == ERROR_NONE && i < scan->message_count; i++)
        if (!scan->messages[i])
            decode(scan, i);
    message_cache_return(scan->shard->set->cache, scan->grant);
    scan->task.run = use_scan;
    loop_post(scan->shard->loop, &scan->task);
}

/* Room is granted in the order of asking, so the first that still waits ends the look at its list. */
static void on_memory_check(struct timer *timer)
{
    struct shard *shard = CONTAINER_OF(timer, struct shard, memory_check);

    for (size_t share = 0; share < CACHE_SHARES; share++) {
        LIST_EACH (link, &shard->short_of_memory[share]) {
            struct active_queue *active = CONTAINER_OF(link, struct active_queue, backlog.link);

            if (!message_cache_is_granted(shard->set->cache, &active->backlog.request)) {
                timer_start(shard->loop, timer, MEMORY_CHECK_INTERVAL);
                break;
            }
            list_remove(link);
            active->backlog.state = READER_GRANTED;
            active_queue_touch(active);
        }
    }
    shard_serve(shard);
}

void backlog_reader_init_shard(struct shard *shard)
{
    for (size_t share = 0; share < CACHE_SHARES; share++)
        list_init(&shard->short_of_memory[share]);
    shard->memory_check.fire = on_memory_check;
}

/* A pull point reads from a source whose next row it knows only to hand that message out. */
static enum cache_share share_of(const struct active_queue *active)
{
    bool responsive = active->resource->sink ? active->backlog.responsive : active->queue.knows_first_cold;

    return responsive ? SHARE_RESPONSIVE : SHARE_UNPROVEN;
}

static void request_memory(struct active_queue *active)
{
    struct backlog_reader *reader = &active->backlog;
    struct shard *shard = active->shard;
    enum cache_share share = share_of(active);

    reader->state = READER_GRANTED;
    if (message_cache_request(shard->set->cache, &reader->request, &active->queue.first_cold, share))
        return;
    reader->state = READER_WAITING;
    list_append(&shard->short_of_memory[share], &reader->link);
    if (!timer_running(&shard->memory_check))
        timer_start(shard->loop, &shard->memory_check, MEMORY_CHECK_INTERVAL);
    active_queue_touch(active); /* to give back its turn, or to answer a pull with what it has */
}

static struct cache_grant take_grant(struct active_queue *active)
{
    struct backlog_reader *reader = &active->backlog;
    struct shard *shard = active->shard;

    if (reader->state == READER_IDLE)
        return (struct cache_grant){.share = share_of(active)};
    if (reader->state == READER_WAITING)
        list_remove(&reader->link);
    if (list_empty(&shard->short_of_memory[SHARE_UNPROVEN]) &&
        list_empty(&shard->short_of_memory[SHARE_RESPONSIVE]))
        timer_stop(shard->loop, &shard->memory_check);
    reader->state = READER_IDLE;
    return message_cache_withdraw(shard->set->cache, &reader->request);
}

void backlog_reader_cancel(struct active_queue *active)
{
    message_cache_return(active->shard->set->cache, take_grant(active));
}

void backlog_reader_serve(struct active_queue *active, int64_t now)
{
    struct queue *queue = &active->queue;
    struct store_op op;

    if (active->scan_not_before > now)
        return;
    bool wants_refill = queue->wants_refill && queue->cold_count;
    bool has_proven_itself = active->backlog.state == READER_WAITING &&
                             active->backlog.request.grant.share == SHARE_UNPROVEN &&
                             share_of(active) == SHARE_RESPONSIVE;
    if (!wants_refill || has_proven_itself)
        backlog_reader_cancel(active);
    if (wants_refill && active->backlog.state == READER_IDLE && queue->scan == SCAN_NONE &&
        queue->knows_first_cold)
        request_memory(active);
    if (!queue_begin_scan(queue, now, active->backlog.state != READER_WAITING, &op))
        return;
    shard_store_write_now(active);

    struct scan *scan = memory_new(sizeof *scan);
    *scan = (struct scan){.op = op, .shard = active->shard, .serial = active->serial};
    if (queue->scan == SCAN_REFILL)
        scan->grant = take_grant(active);
    scan->op.scan.queue = active->resource->queue;
    scan->op.scan.choose_messages = choose_messages;
    scan->op.done = scanned;
    store_submit(active->shard->set->wiring->store, &scan->op);
}

void backlog_reader_note_failure(struct active_queue *active)
{
    active->backlog.responsive = false;
    if (!message_cache_is_short(active->shard->set->cache))
        return;
    backlog_reader_cancel(active);
    active->queue.wants_refill = false;
    queue_sweep(&active->queue, 0, true);
}
