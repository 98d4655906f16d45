/* The join with the live flow is a position, "until": that of the record which began the replay. The history
 * supplies what lies at or below it, and matching supplies what lies above, which waits in the queue as
 * usual. A message that was matched before that record and is committed after it would fall between the two,
 * so the store has it matched again (store_note_join()).
 *
 * How far the replay has come is a note, written with the queue's other progress. So a crash repeats what it
 * would repeat of live messages, and the next run or node goes on from there. Once all is delivered, "replay"
 * leaves the record.
 *
 * A rewound queue may still owe some of those messages. They are found by a scan of its rows before each
 * page, and left to their turn. A message whose StartTime is yet to come is published again to this one
 * subscription, so that it waits as any such message does. */
#include "core/delivery/history_replay.h"

#include "base/log.h"
#include "base/text.h"
#include "core/delivery/deferred_private.h"
#include "core/delivery/history_page.h"
#include "core/delivery/shard_store.h"
#include "core/publish.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NOTE_REPLAY "replay" /* by queue: "UNTIL PROGRESS" */

enum {
    SHARD_BYTES = 32 * 1024 * 1024,
    SHARD_READS = 4,
    MANY_EMPTY_PAGES = 16,
    FIRST_PAGE_TIME = 1000, /* a start at the oldest message means the oldest within so long */
    RETRY_INTERVAL = 250,
    LOG_INTERVAL = 30000,
};

struct history_replay {
    struct active_queue *active;
    struct list link;
    struct list waiting;
    struct reading *reading;
    int64_t began;
    uint64_t recorded; /* the progress that the store has been told */
    uint64_t handled;  /* messages up to it that were not due have been dealt with */
    uint64_t ended_at; /* the version of the resource whose "replay" it has asked to remove */
    size_t bytes;      /* counted in the shard's */
    unsigned empty_pages;
    bool rewound;
    bool knows_progress;
    bool moved; /* since the last sweep */
    bool failing;
    bool overtaken;
};

/* The way to one page. It outlives a replay that ends meanwhile. */
struct reading {
    struct history_replay *replay; /* NULL once that is gone */
    struct shard *shard;
    struct resource *resource;
    struct queue_key key;
    struct store_op op; /* for the note, or for the rows that are owed */
    struct completion step;
    struct history_page page;
    struct publication held;
};

void history_replays_init(struct history_replays *replays)
{
    list_init(&replays->all);
    list_init(&replays->waiting);
}

static void count_bytes(struct history_replay *replay)
{
    struct history_replays *replays = &replay->active->shard->replays;

    replays->bytes -= replay->bytes;
    replay->bytes = replay->active->queue.replay.bytes;
    replays->bytes += replay->bytes;
}

/* NULL removes the note. */
static void write_note_take(const struct active_queue *active, char *text)
{
    shard_store_add_note(active->shard,
                         (struct store_note){NOTE_REPLAY,
                                             text_duplicate(catalog_queue_key(active->resource->queue).text),
                                             text, text ? strlen(text) : 0, TIME_NEVER});
    shard_store_flush_soon(active->shard);
}

void history_replay_free(struct active_queue *active, bool has_ended)
{
    struct history_replay *replay = active->replay;

    if (!replay)
        return;
    if (has_ended && !active->resource->local)
        write_note_take(active, NULL);
    if (replay->reading)
        replay->reading->replay = NULL;
    queue_begin_replay(&active->queue, 0, 0);
    count_bytes(replay);
    list_remove(&replay->link);
    list_remove(&replay->waiting);
    metrics_add(active->shard->set->wiring->metrics, METRIC_HISTORY_REPLAYS, -1);
    free(replay);
    active->replay = NULL;
}

void history_replay_follow(struct active_queue *active)
{
    const struct resource *resource = active->resource;

    if (resource->replay_until == active->queue.replay.until)
        return;
    history_replay_free(active, true);
    if (!resource->replay_until)
        return;
    json_t *record = resource_record(resource);
    const json_t *terms = json_object_get(record, "replay");
    struct history_replay *replay = active->replay = memory_new(sizeof *replay);

    replay->active = active;
    replay->began = json_integer_value(json_object_get(terms, "began"));
    replay->recorded = (uint64_t)json_integer_value(json_object_get(terms, "after"));
    replay->rewound = json_is_true(json_object_get(terms, "rewound"));
    replay->knows_progress = resource->local;
    list_init(&replay->waiting);
    list_append(&active->shard->replays.all, &replay->link);
    queue_begin_replay(&active->queue, replay->recorded, resource->replay_until);
    metrics_add(active->shard->set->wiring->metrics, METRIC_HISTORY_REPLAYS, 1);
    json_decref(record);
}

static void note_outcome(struct history_replay *replay, const struct error *error)
{
    static struct log_gate gate;
    struct active_queue *active = replay->active;
    bool failed = error->code != ERROR_NONE;

    if (failed) {
        active->scan_not_before = shard_set_now(active->shard->set) + RETRY_INTERVAL;
        if (!active->shard->set->draining && log_gate_pass(&gate, LOG_INTERVAL))
            log_warning("cannot replay from the history, and will keep trying: %s", error->text);
    }
    if (failed || replay->failing)
        active_queue_set_health(active, failed ? HEALTH_RETRYING : HEALTH_OK, failed ? error->text : NULL);
    replay->failing = failed;
}

static void end_reading(struct reading *reading, const struct error *error)
{
    struct history_replay *replay = reading->replay;
    struct shard *shard = reading->shard;

    if (replay) {
        note_outcome(replay, error);
        replay->reading = NULL;
        replay->moved = true;
        count_bytes(replay);
        active_queue_touch(replay->active);
    }
    shard->replays.reads--;
    store_op_fini(&reading->op);
    history_page_fini(&reading->page);
    resource_unref(reading->resource);
    free((void *)reading->held.messages);
    free(reading);
    shard_serve(shard);
    atomic_fetch_sub(&shard->set->background_tasks, 1);
}

static void warn_of_gap(struct history_replay *replay)
{
    static const char cause[] =
        "old messages left the history before the replay came to them, so some may be "
        "missing; raise its keep or max_bytes";
    struct active_queue *active = replay->active;

    replay->overtaken = true;
    metrics_add(active->shard->set->wiring->metrics, METRIC_HISTORY_OVERTAKEN, 1);
    log_warning("subscription %.8s: %s", active->resource->id, cause);
    active_queue_set_health(active, active->resource->state->health, cause);
}

static void add_page(struct reading *reading)
{
    struct history_replay *replay = reading->replay;
    struct active_queue *active = replay->active;
    const struct history_page *page = &reading->page;
    size_t before = active->queue.replay.entries.count;

    for (const struct history_item *item = page->items; item < page->items + page->count; item++) {
        if (item->verdict == HISTORY_DUE)
            queue_add_replayed(&active->queue, item->message, item->position);
        else if (item->verdict == HISTORY_OVERRAN && item->position > replay->handled)
            deferred_apply_outcome(active, reading->resource, item->message, OUTCOME_OVERRAN);
        else if (item->verdict == HISTORY_LOST && item->position > replay->handled)
            active_queue_count_drop(active, DROP_DAMAGED, 0);
    }
    if (page->op.history.overtaken_at > replay->began + (page->after ? 0 : FIRST_PAGE_TIME) &&
        !replay->overtaken)
        warn_of_gap(replay);
    replay->handled = page->end > replay->handled ? page->end : replay->handled;
    replay->empty_pages = active->queue.replay.entries.count == before ? replay->empty_pages + 1 : 0;
    active->queue.replay.added = page->end;
    active->queue.replay.wanted = replay->empty_pages > 0;
}

static bool is_of_use(const struct reading *reading, const struct error *error)
{
    return reading->replay && !reading->replay->active->leaving && error->code == ERROR_NONE;
}

static void on_held_published(struct completion *completion)
{
    struct reading *reading = CONTAINER_OF(completion, struct reading, held.completion);

    if (completion->error.code == ERROR_NOT_FOUND) /* it has ended, and only its pull point still reads it */
        completion->error.code = ERROR_NONE;
    if (is_of_use(reading, &completion->error))
        add_page(reading);
    end_reading(reading, &completion->error);
}

/* Both the page and the rows are in the order of their positions. */
static void leave_out_owed(struct history_page *page, const struct store_op *scan)
{
    size_t kept = 0;

    for (size_t i = 0, row = 0; i < page->count; i++) {
        while (row < scan->scan.count && scan->scan.rows[row].position < page->items[i].position)
            row++;
        if (row < scan->scan.count && scan->scan.rows[row].position == page->items[i].position)
            message_unref(page->items[i].message);
        else
            page->items[kept++] = page->items[i];
    }
    page->count = kept;
}

static void on_page(struct history_page *page)
{
    struct reading *reading = CONTAINER_OF(page, struct reading, page);
    struct publication *held = &reading->held;

    if (!is_of_use(reading, &page->op.error)) {
        end_reading(reading, &page->op.error);
        return;
    }
    if (reading->op.kind == STORE_SCAN)
        leave_out_owed(page, &reading->op);
    *held = (struct publication){.completion = {.loop = page->loop, .done = on_held_published},
                                 .messages = memory_array(page->count, sizeof(struct message *)),
                                 .subscription = reading->resource->id};
    for (const struct history_item *item = page->items; item < page->items + page->count; item++)
        if (item->verdict == HISTORY_HELD && item->position > reading->replay->handled)
            held->messages[held->count++] = item->message;
    if (held->count)
        page->shards->calls->publish_again(page->shards, held);
    else
        on_held_published(&held->completion);
}

static void on_rows(struct completion *step)
{
    struct reading *reading = CONTAINER_OF(step, struct reading, step);
    const struct store_op *op = &reading->op;

    if (!is_of_use(reading, &step->error)) {
        end_reading(reading, &step->error);
        return;
    }
    if (op->scan.more && op->scan.count && op->scan.rows[op->scan.count - 1].position < reading->page.until)
        reading->page.until = op->scan.rows[op->scan.count - 1].position;
    history_page_read(&reading->page);
}

static void on_note(struct completion *step)
{
    struct reading *reading = CONTAINER_OF(step, struct reading, step);
    struct history_replay *replay = reading->replay;
    const struct store_blob *note = reading->op.notes.values;

    if (is_of_use(reading, &step->error)) {
        struct queue_replay *queued = &replay->active->queue.replay;
        char *text =
            reading->op.notes.count ? text_format("%.*s", (int)note->size, (char *)note->data) : NULL;
        char *rest = NULL;

        if (text && strtoull(text, &rest, 10) == queued->until)
            queued->added = replay->recorded = strtoull(rest, NULL, 10);
        replay->knows_progress = true;
        free(text);
    }
    end_reading(reading, &step->error);
}

static void post_step(struct store_op *op)
{
    completion_post(&CONTAINER_OF(op, struct reading, op)->step, &op->error);
}

static void ask_store(struct reading *reading, struct store_op op, void (*next)(struct completion *step))
{
    reading->op = op;
    reading->op.done = post_step;
    reading->step = (struct completion){.loop = reading->shard->loop, .done = next};
    store_submit(reading->shard->set->wiring->store, &reading->op);
}

static void begin_reading(struct history_replay *replay)
{
    struct active_queue *active = replay->active;
    struct shard *shard = active->shard;
    struct reading *reading = replay->reading = memory_new(sizeof *reading);

    reading->replay = replay;
    reading->shard = shard;
    reading->resource = resource_ref(active->resource);
    reading->key = catalog_queue_key(active->resource->queue);
    reading->page = (struct history_page){.shards = shard->set,
                                          .loop = shard->loop,
                                          .reader = reading->resource->owner,
                                          .filter = reading->resource->filter,
                                          .after = active->queue.replay.added,
                                          .until = active->queue.replay.until,
                                          .limit = HISTORY_PAGE_ROWS,
                                          .done = on_page};
    shard->replays.reads++;
    atomic_fetch_add(&shard->set->background_tasks, 1);
    if (!replay->knows_progress) {
        ask_store(
            reading,
            (struct store_op){.kind = STORE_NOTES,
                              .notes = {NOTE_REPLAY, reading->key.text, .limit = 1, .byte_limit = SIZE_MAX}},
            on_note);
    } else if (replay->rewound) {
        queue_sweep(&active->queue, reading->page.until, false);
        shard_store_write_now(active);
        ask_store(reading,
                  (struct store_op){.kind = STORE_SCAN,
                                    .scan = {.queue = active->resource->queue,
                                             .after_position = reading->page.after,
                                             .ready_at = TIME_NEVER,
                                             .limit = HISTORY_PAGE_ROWS}},
                  on_rows);
    } else {
        history_page_read(&reading->page);
    }
}

static bool has_room(const struct history_replays *replays)
{
    return replays->reads < SHARD_READS && replays->bytes < SHARD_BYTES;
}

void history_replays_serve(struct shard *shard)
{
    while (!list_empty(&shard->replays.waiting) && has_room(&shard->replays) && !shard->set->draining) {
        struct history_replay *replay =
            CONTAINER_OF(shard->replays.waiting.next, struct history_replay, waiting);

        list_remove(&replay->waiting);
        if (!replay->active->leaving)
            begin_reading(replay);
    }
}

void history_replays_sweep(struct shard *shard)
{
    LIST_EACH (link, &shard->replays.all) {
        struct history_replay *replay = CONTAINER_OF(link, struct history_replay, link);

        if (!replay->moved && !replay->reading && replay->bytes && shard->replays.bytes > SHARD_BYTES / 2) {
            queue_shrink_replay(&replay->active->queue);
            count_bytes(replay);
            active_queue_touch(replay->active);
        }
        replay->moved = false;
    }
}

static bool needs_page(const struct history_replay *replay)
{
    const struct active_queue *active = replay->active;
    const struct queue_replay *queued = &active->queue.replay;

    return queued->wanted && queued->added < queued->until && queued->bytes < HISTORY_PAGE_BYTES &&
           !replay->reading && !active->resource->state->suspended &&
           active->scan_not_before <= shard_set_now(active->shard->set);
}

void history_replay_conclude(struct active_queue *active)
{
    struct history_replay *replay = active->replay;

    if (!replay)
        return;
    uint64_t until = active->queue.replay.until;
    uint64_t progress = queue_replay_progress(&active->queue);

    count_bytes(replay);
    if (progress > replay->recorded) {
        replay->recorded = progress;
        replay->moved = true;
        if (!active->resource->local)
            write_note_take(active, text_format("%" PRIu64 " %" PRIu64, until, progress));
    }
    if (active->leaving)
        return;
    if (progress >= until && replay->ended_at != active->resource->version) {
        replay->ended_at = active->resource->version;
        active->shard->set->calls->end_replay(active->shard->set, active->resource);
    }
    if (needs_page(replay) && list_empty(&replay->waiting))
        list_append(&active->shard->replays.waiting, &replay->waiting);
}

bool history_replay_is_slow(const struct active_queue *active)
{
    const struct history_replay *replay = active->replay;

    return replay && active->queue.replay.added < active->queue.replay.until &&
           (replay->empty_pages >= MANY_EMPTY_PAGES || active->resource->state->suspended ||
            (!replay->reading && active->shard->replays.bytes >= SHARD_BYTES));
}
