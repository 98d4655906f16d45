/* Holds each history to its limits, a step at a time.
 *
 * A commit only adds rows. A step first adds the rows that are new to their history's tally. Then, for each
 * history that is over a limit, it goes on through the rows from where it last stopped, and removes those of
 * that history until it is within them. The tallies are one note, written with the removals. Only the owner
 * of slot 0 takes steps; the other nodes read the note for their metrics. */
#include "store/store_private.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEP_ROWS = 1024, /* and twice what this node has added since the last step, so that it keeps pace */
    STEP_BYTES = 4 << 20,
    INTERVAL = 500,
    UNUSED_INTERVAL = 60000,
    GRACE = 24 * 60 * 60 * 1000, /* for a history that is not configured: it may be a slip */
    LOG_INTERVAL = 60000,
};

/* Stored as an array of its numbers. */
struct tally {
    json_int_t history;
    json_int_t keep;
    json_int_t max_bytes;
    json_int_t retired_at; /* 0 while it is configured */
    json_int_t count;
    json_int_t bytes;
    json_int_t swept;   /* it has no rows up to this position */
    json_int_t oldest;  /* none of its rows has an earlier time */
    json_int_t removed; /* the last position that was removed */
    json_int_t removed_at;
};

#define TALLY_FORMAT "[IIIIIIIIII]"
#define TALLY_NUMBERS(at)                                                                                    \
    at history, at keep, at max_bytes, at retired_at, at count, at bytes, at swept, at oldest, at removed,   \
        at removed_at

struct tallies {
    int64_t counted; /* the rows up to this position are in them */
    struct tally *items;
    size_t count;
};

struct step {
    struct store *store;
    struct tallies tallies;
    int64_t now;
    size_t limit;
    size_t byte_limit;
    struct history_row *rows;
    uint64_t *removals;
    size_t removal_count;
    bool changed;
    bool unfinished;
    struct error error;
};

void store_limit_histories(struct store *store, const struct store_history_limits *limits, size_t count)
{
    pthread_mutex_lock(&store->lock);
    free(store->history_limits);
    store->history_limits = count ? memory_copy(limits, count * sizeof *limits) : NULL;
    store->history_limit_count = count;
    pthread_mutex_unlock(&store->lock);
    store->retention.due_at = clock_steady(store->clock);
}

static struct tally *tally_of(struct tallies *tallies, uint64_t history)
{
    for (size_t i = 0; i < tallies->count; i++)
        if (tallies->items[i].history == (int64_t)history)
            return &tallies->items[i];
    tallies->items = memory_resize(tallies->items, tallies->count + 1, sizeof *tallies->items);
    tallies->items[tallies->count] = (struct tally){.history = (int64_t)history};
    return &tallies->items[tallies->count++];
}

/* Without the note, which a salvage leaves out, the rows are counted again. */
static bool read_tallies(struct engine *engine, struct tallies *tallies, struct error *error)
{
    struct store_op op = {.kind = STORE_NOTES,
                          .notes = {.kind = NOTE_HISTORIES, .limit = 1, .byte_limit = SIZE_MAX}};

    engine->calls->notes(engine, &op);
    json_t *note =
        op.notes.count ? json_loadb(op.notes.values[0].data, op.notes.values[0].size, 0, NULL) : NULL;
    json_t *list = json_object_get(note, "histories");
    *tallies = (struct tallies){.counted = json_integer_value(json_object_get(note, "counted")),
                                .items = memory_array(json_array_size(list), sizeof *tallies->items)};
    for (struct tally *tally = tallies->items; tallies->count < json_array_size(list); tally++)
        json_unpack(json_array_get(list, tallies->count++), TALLY_FORMAT, TALLY_NUMBERS(&tally->));
    json_decref(note);
    store_op_fini(&op);
    if (op.error.code != ERROR_NONE)
        *error = op.error;
    return op.error.code == ERROR_NONE;
}

static char *tallies_to_text(const struct tallies *tallies)
{
    json_t *list = json_array();

    for (size_t i = 0; i < tallies->count; i++)
        if (tallies->items[i].count > 0 || !tallies->items[i].retired_at)
            json_array_append_new(list, json_pack(TALLY_FORMAT, TALLY_NUMBERS(tallies->items[i].)));
    json_t *note = json_pack("{sI so}", "counted", (json_int_t)tallies->counted, "histories", list);
    char *text = json_dumps(note, JSON_COMPACT);
    json_decref(note);
    return text;
}

void retention_find_overtaking(struct store *store, struct store_op *op)
{
    struct tallies tallies;
    bool read = read_tallies(store->engine, &tallies, &op->error);

    for (size_t i = 0; read && i < op->history.watched_count; i++) {
        const struct tally *tally = tally_of(&tallies, op->history.watched[i]);

        if ((uint64_t)tally->removed > op->history.after && tally->removed_at > op->history.overtaken_at)
            op->history.overtaken_at = tally->removed_at;
    }
    free(tallies.items);
}

/* Returns how many it got. */
static size_t read_rows(struct step *step, int64_t after, size_t limit)
{
    struct engine *engine = step->store->engine;
    size_t count = 0;

    if (step->error.code == ERROR_NONE)
        engine->calls->history_rows(engine, &(struct history_range){.after = (uint64_t)after, .limit = limit},
                                    step->rows, &count, &step->error);
    return count;
}

static void count_new_rows(struct step *step)
{
    size_t count = read_rows(step, step->tallies.counted, step->limit);

    for (const struct history_row *row = step->rows; row < step->rows + count; row++) {
        struct tally *tally = tally_of(&step->tallies, row->history);

        if (tally->count++ == 0) {
            tally->swept = (int64_t)row->position - 1;
            tally->oldest = row->time;
        }
        tally->bytes += row->size;
        step->tallies.counted = (int64_t)row->position;
    }
    step->changed |= count > 0;
    step->unfinished |= count == step->limit;
}

static void take_limits(struct step *step, struct tally *tally)
{
    struct store *store = step->store;
    struct tally before = *tally;

    tally->retired_at = before.retired_at ? before.retired_at : step->now;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->history_limit_count; i++) {
        if (store->history_limits[i].history != (uint64_t)tally->history)
            continue;
        tally->keep = store->history_limits[i].keep;
        tally->max_bytes = store->history_limits[i].max_bytes;
        tally->retired_at = 0;
    }
    pthread_mutex_unlock(&store->lock);
    step->changed |= memcmp(&before, tally, sizeof before) != 0;
}

static bool is_over(const struct tally *tally, int64_t now)
{
    return tally->count > 0 && ((tally->max_bytes && tally->bytes > tally->max_bytes) ||
                                (tally->keep && now - tally->oldest >= tally->keep) ||
                                (tally->retired_at && now - tally->retired_at >= GRACE));
}

static void sweep(struct step *step, struct tally *tally)
{
    size_t limit = step->limit - step->removal_count;
    size_t count = limit ? read_rows(step, tally->swept, limit) : 0;
    size_t bytes = 0;
    size_t i = 0;

    for (; i < count && (int64_t)step->rows[i].position <= step->tallies.counted && bytes < step->byte_limit;
         i++) {
        const struct history_row *row = &step->rows[i];

        tally->oldest = row->time;
        if (!is_over(tally, step->now))
            break;
        tally->swept = (int64_t)row->position;
        if ((int64_t)row->history != tally->history)
            continue;
        tally->count--;
        tally->bytes -= row->size;
        tally->removed = tally->swept;
        tally->removed_at = step->now;
        bytes += (size_t)row->size;
        step->removals[step->removal_count++] = row->position;
    }
    /* None of the rows that were counted is left. */
    if (i < count ? (int64_t)step->rows[i].position > step->tallies.counted : count < limit)
        tally->count = tally->bytes = 0;
    step->changed = true;
    step->unfinished |= is_over(tally, step->now);
}

static void commit_step(struct step *step)
{
    struct engine *engine = step->store->engine;
    char *text = tallies_to_text(&step->tallies);
    struct store_note note = {NOTE_HISTORIES, "", text, strlen(text), TIME_NEVER};
    struct changes changes = {.notes = &note,
                              .note_count = 1,
                              .history_removals = step->removals,
                              .history_removal_count = step->removal_count};

    if (engine->calls->begin(engine, false, NULL, 0, &changes.head, &step->error) &&
        engine->calls->commit(engine, &changes, &step->error))
        metrics_add(step->store->metrics, METRIC_HISTORY_REMOVED, (int64_t)step->removal_count);
    free(text);
}

static void take_step(struct step *step)
{
    step->rows = memory_resize(NULL, step->limit, sizeof *step->rows);
    step->removals = memory_resize(NULL, step->limit, sizeof *step->removals);
    count_new_rows(step);
    for (size_t i = 0; i < step->tallies.count; i++) {
        take_limits(step, &step->tallies.items[i]);
        if (is_over(&step->tallies.items[i], step->now))
            sweep(step, &step->tallies.items[i]);
    }
    if (step->changed && step->error.code == ERROR_NONE)
        commit_step(step);
    free(step->rows);
    free(step->removals);
}

static void report(const struct step *step)
{
    int64_t count = 0;
    int64_t bytes = 0;

    for (size_t i = 0; i < step->tallies.count; i++) {
        count += step->tallies.items[i].count;
        bytes += step->tallies.items[i].bytes;
    }
    metrics_set(step->store->metrics, METRIC_HISTORY_MESSAGES, count);
    metrics_set(step->store->metrics, METRIC_HISTORY_BYTES, bytes);
}

static bool has_limits(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool has = store->history_limit_count > 0;
    pthread_mutex_unlock(&store->lock);
    return has;
}

int64_t retention_maintain(struct store *store)
{
    static struct log_gate gate;
    struct retention *retention = &store->retention;
    int64_t now = clock_steady(store->clock);
    int64_t due_at = retention->due_at;

    if (now < due_at && retention->new_rows < STEP_ROWS && retention->new_bytes < STEP_BYTES)
        return due_at - now;
    struct step step = {.store = store,
                        .now = clock_wall(store->clock),
                        .limit = STEP_ROWS + 2 * retention->new_rows,
                        .byte_limit = STEP_BYTES + 2 * retention->new_bytes};
    retention->new_rows = retention->new_bytes = 0;
    if (read_tallies(store->engine, &step.tallies, &step.error) && store->acquired_in[0])
        take_step(&step);
    bool failed = step.error.code != ERROR_NONE;
    bool in_use = step.tallies.count > 0 || has_limits(store);
    if (!failed)
        report(&step);
    else if (in_use && log_gate_pass(&gate, LOG_INTERVAL))
        log_warning("cannot remove old messages from the history, and will keep trying: %s", step.error.text);
    free(step.tallies.items);

    int64_t wait = step.unfinished && !failed ? 0 : in_use ? INTERVAL : UNUSED_INTERVAL;
    /* New limits that came meanwhile have made another step due. */
    return atomic_compare_exchange_strong(&retention->due_at, &due_at, now + wait) ? wait : 0;
}
