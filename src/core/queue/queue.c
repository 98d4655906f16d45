/* The part of a queue that is in memory. A waiting message is ready, held until its StartTime, or cold: only
 * a row in the store. A ready one may be sent only if it sorts at or before `loaded`, since a cold one might
 * otherwise have to go first. */
#include "core/queue/queue_private.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

static void amount_add(struct amount *amount, const struct entry *entry)
{
    amount->count++;
    amount->bytes += message_size(entry->message);
}

static void amount_subtract(struct amount *amount, const struct entry *entry)
{
    amount->count--;
    amount->bytes -= message_size(entry->message);
}

void queue_count_in(struct queue *queue, const struct entry *entry)
{
    amount_add(&queue->waiting, entry);
    amount_add(entry->transient ? &queue->transient : &queue->window, entry);
    if (entry->message->expires < queue->next_expiry)
        queue->next_expiry = entry->message->expires;
    queue_note_victim(queue, entry);
}

void queue_count_out(struct queue *queue, const struct entry *entry)
{
    amount_subtract(&queue->waiting, entry);
    amount_subtract(entry->transient ? &queue->transient : &queue->window, entry);
}

void queue_init(struct queue *queue, const struct queue_rules *rules, const struct store_queue *state,
                void (*dropped)(struct queue *queue, enum drop_reason reason, uint64_t topic_hash))
{
    *queue = (struct queue){
        .dropped = dropped,
        .next_start = TIME_NEVER,
        .next_expiry = TIME_NEVER,
        .loaded = SORT_KEY_LAST,
        .cold_start = TIME_NEVER,
        .cold_expiry = TIME_NEVER,
        .cursor = state ? state->cursor : 0,
    };
    if (state && state->rows) {
        queue->waiting = (struct amount){state->rows, state->bytes};
        queue->cold_count = state->rows;
        queue->loaded = SORT_KEY_FIRST;
        queue->cold_expiry = 0; /* not known, so look */
    }
    queue_set_rules(queue, rules);
}

void queue_fini(struct queue *queue)
{
    entries_fini(&queue->ready);
    entries_fini(&queue->held);
    entries_fini(&queue->taken);
    entries_fini(&queue->replay.entries);
    queue_forget_victims(queue);
    queue_end_prune(queue);
    free(queue->inserts);
    free(queue->removes.items);
    free(queue->gone.items);
}

void queue_set_rules(struct queue *queue, const struct queue_rules *rules)
{
    bool reordered = delivery_order(rules->order) != delivery_order(queue->rules.order);

    if (rules->paused && !queue->rules.paused) {
        if (!queue->must_prune)
            queue->missed_after = rules->paused_at;
        queue->missed_until = UINT64_MAX;
        queue->wanted = 0;
    } else if (!rules->paused && queue->rules.paused) {
        queue->missed_until = rules->version;
        queue->must_prune = rules->on_resume == RESUME_LATEST;
    }
    if (reordered || rules->discard != queue->rules.discard) {
        queue->scan_is_stale = queue->scan != SCAN_NONE;
        queue_forget_victims(queue);
    }
    queue->scan_is_stale |= queue->scan == SCAN_PRUNE;
    queue_end_prune(queue);
    queue->rules = *rules;
    if (reordered) {
        entries_sort(&queue->ready, delivery_order(rules->order));
        queue->loaded = queue->cold_count ? SORT_KEY_FIRST : SORT_KEY_LAST;
        queue->knows_first_cold = false;
    }
}

void queue_push(struct queue *queue, struct message *message, uint64_t position, uint32_t tie, bool unjudged)
{
    bool journaled = tie == 0;
    struct entry entry = {
        .message = message,
        .position = position,
        .tie = tie,
        .transient = !journaled || message->best_effort || queue->rules.best_effort,
        .unjudged = unjudged,
        .missed = queue->rules.paused,
    };

    if (journaled && position <= queue->cursor)
        return;
    if (entry.missed && queue->rules.on_resume == RESUME_NONE &&
        (!journaled || position > queue->missed_after)) {
        queue_note_done(queue, &entry);
        queue->dropped(queue, DROP_PAUSED, message->topic_hash);
        return;
    }
    message_ref(message);
    queue_count_in(queue, &entry);
    queue->missed_since_prune += entry.missed;
    if (!message->starts) {
        entries_insert_sorted(&queue->ready, entry, delivery_order(queue->rules.order));
        return;
    }
    entries_insert_sorted(&queue->held, entry, STORE_OLDEST);
    if (message->starts < queue->next_start)
        queue->next_start = message->starts;
}

void queue_drop_entry(struct queue *queue, struct entry *entry, enum drop_reason reason)
{
    queue_count_out(queue, entry);
    queue_note_done(queue, entry);
    queue->dropped(queue, reason, entry->message->topic_hash);
    message_unref(entry->message);
    entry->message = NULL;
}

static void release_held(struct queue *queue, int64_t now)
{
    queue->next_start = TIME_NEVER;
    for (size_t i = 0; i < queue->held.count; i++) {
        struct entry *entry = &queue->held.items[i];

        if (entry->message->starts <= now) {
            entries_insert_sorted(&queue->ready, *entry, delivery_order(queue->rules.order));
            entry->message = NULL;
        } else if (entry->message->starts < queue->next_start) {
            queue->next_start = entry->message->starts;
        }
    }
    entries_compact(&queue->held);
}

static void expire(struct queue *queue, struct entries *entries, int64_t now)
{
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];

        if (entry->message->expires <= now)
            queue_drop_entry(queue, entry, DROP_EXPIRED);
        else if (entry->message->expires < queue->next_expiry)
            queue->next_expiry = entry->message->expires;
    }
    entries_compact(entries);
}

void queue_expire(struct queue *queue, int64_t now)
{
    if (now < queue->next_expiry)
        return;
    queue->next_expiry = TIME_NEVER;
    expire(queue, &queue->ready, now);
    expire(queue, &queue->held, now);
    queue_expire_replayed(queue, now);
}

void queue_maintain(struct queue *queue, int64_t now)
{
    const struct cold_rows none = {0};

    if (now >= queue->next_start)
        release_held(queue, now);
    if (now >= queue->cold_start) {
        queue->released = true;
        queue->cold_start = TIME_NEVER;
    }
    queue_expire(queue, now);
    if (!queue->cold_count) {
        queue->loaded = SORT_KEY_LAST;
        queue->cold_start = queue->cold_expiry = TIME_NEVER;
        queue->released = queue->knows_first_cold = false;
        if (queue_needs_prune(queue))
            queue_prune(queue, &none);
        if (queue_is_over(queue))
            queue_trim(queue, &none);
    }
    queue_trim_transient(queue);
    queue_shrink(queue, queue->rules.window_count, queue->rules.window_bytes);
    assert(queue->ready.count + queue->held.count == queue->window.count + queue->transient.count);
    assert(queue->waiting.count == queue->window.count + queue->transient.count + queue->cold_count);
    assert(queue->taken.count == queue->away.count);
}

int64_t queue_next_event(const struct queue *queue)
{
    int64_t next = queue->next_start < queue->next_expiry ? queue->next_start : queue->next_expiry;

    if (queue->cold_start < next)
        next = queue->cold_start;
    return queue->scan == SCAN_NONE && queue->cold_expiry < next ? queue->cold_expiry : next;
}

/* Whether a scan must come before anything is sent. What has happened during the scan that just ended does
 * not count, or a steady flow of arrivals could hold delivery up for ever. */
static bool is_unsettled(const struct queue *queue)
{
    return queue->must_prune || (!queue->just_scanned && (queue->released || queue_is_over(queue)));
}

static bool is_loaded(const struct queue *queue, size_t index)
{
    return index < queue->ready.count &&
           (!queue->cold_count ||
            sort_key_compare(entry_key(delivery_order(queue->rules.order), &queue->ready.items[index]),
                             queue->loaded) <= 0);
}

const struct entry *queue_peek(struct queue *queue, size_t index)
{
    if (index < queue->replay.entries.count || queue_replay_has_more(queue))
        return queue_peek_replayed(queue, index);
    index -= queue->replay.entries.count;
    queue->wanted = index + 1;
    if (!is_unsettled(queue) && is_loaded(queue, index))
        return &queue->ready.items[index];
    queue->wants_refill = queue_is_loading(queue);
    return NULL;
}

bool queue_front_row(const struct queue *queue, struct store_row *row, uint32_t *tie)
{
    bool in_memory = is_loaded(queue, 0);

    if (queue_is_replaying(queue)) {
        if (queue->replay.entries.count)
            *row = entry_row(&queue->replay.entries.items[0]);
        *tie = 0;
        return queue->replay.entries.count > 0;
    }
    if (is_unsettled(queue) || !(in_memory || queue->knows_first_cold))
        return false;
    *row = in_memory ? entry_row(&queue->ready.items[0]) : queue->first_cold;
    *tie = in_memory ? queue->ready.items[0].tie : 0;
    return true;
}

bool queue_is_loading(const struct queue *queue)
{
    if (queue_replay_has_more(queue))
        return true;
    return queue->cold_count && (is_unsettled(queue) || sort_key_compare(queue->loaded, SORT_KEY_LAST) < 0);
}

bool queue_front_is_oldest(const struct queue *queue)
{
    if (queue_is_replaying(queue))
        return true;
    return delivery_order(queue->rules.order) == STORE_OLDEST && !queue->held.count &&
           queue->cold_start == TIME_NEVER && !queue->released;
}

void queue_take(struct queue *queue, size_t index, uint32_t ticket)
{
    size_t replayed = queue->replay.entries.count;
    struct entry entry = index < replayed ? queue_remove_replayed(queue, index)
                                          : entries_remove(&queue->ready, index - replayed);

    entry.ticket = ticket;
    if (!entry.replay)
        queue_count_out(queue, &entry);
    amount_add(&queue->away, &entry);
    entries_append(&queue->taken, entry);
}

const struct message *queue_retake(struct queue *queue, size_t count, uint32_t ticket)
{
    for (size_t i = 0; i < count; i++)
        queue->taken.items[i].ticket = ticket;
    return queue->taken.items[0].message;
}

size_t queue_settle(struct queue *queue, uint32_t ticket)
{
    size_t before = queue->taken.count;

    for (size_t i = 0; i < before; i++) {
        struct entry *entry = &queue->taken.items[i];

        if (entry->ticket != ticket)
            continue;
        amount_subtract(&queue->away, entry);
        queue_note_done(queue, entry);
        if (entry->replay == queue->replay.number && entry->position > queue->replay.settled)
            queue->replay.settled = entry->position;
        message_unref(entry->message);
        entry->message = NULL;
    }
    entries_compact(&queue->taken);
    return before - queue->taken.count;
}

void queue_return(struct queue *queue, uint32_t ticket)
{
    for (size_t i = queue->taken.count; i-- > 0;) {
        struct entry *entry = &queue->taken.items[i];

        if (entry->ticket != ticket)
            continue;
        amount_subtract(&queue->away, entry);
        if (entry->replay) {
            queue_return_replayed(queue, *entry);
        } else {
            queue_count_in(queue, entry);
            entries_insert_sorted(&queue->ready, *entry, delivery_order(queue->rules.order));
        }
        entry->message = NULL;
    }
    entries_compact(&queue->taken);
}

void queue_judge(struct queue *queue, const struct message *message, bool passed)
{
    for (size_t i = 0; i < queue->ready.count; i++) {
        if (queue->ready.items[i].message != message)
            continue;
        queue->ready.items[i].unjudged = false;
        if (!passed) {
            struct entry entry = entries_remove(&queue->ready, i);

            queue_count_out(queue, &entry);
            queue_note_done(queue, &entry);
            message_unref(entry.message);
        }
        return;
    }
}
