/* A count has three stages, all on the store's thread: it lists the bodies that were released and whose
 * period is over, reads every letter, and removes those of the bodies that no letter named. Letters that are
 * charged meanwhile are added to its result, so one may count twice until the next. One that was
 * charged just before, and is not yet written, is missed until then. */
#include "core/delivery/dead_letter_ledger.h"

#include "base/log.h"
#include "base/text.h"
#include "core/catalog/catalog.h"
#include "core/delivery/dead_letter_note.h"
#include "core/delivery/shard_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    PAGE_LETTERS = 1024,
    PAGE_BYTES = 1024 * 1024,
    RELEASED_IN_COUNT = 256,
    SHORTEST_REST = 60000,
    REST_RATIO = 100,    /* to the time that a count took */
    WRITE_DELAY = 60000, /* allowed for another node's letters, and its clock */
    LOG_INTERVAL = 10000
};

struct tally {
    int64_t bytes;
    struct map bodies; /* each counts once; the keys are all that matters */
};

struct account {
    struct usage *usage;
    struct tally charged;
    struct tally counted; /* by the running count */
};

struct count {
    struct store_op op;
    struct dead_letter_ledger *ledger;
    int64_t began;
    char *after;
    struct map released; /* bodies, to whether a letter names each */
    struct store_note *removals;
};

void dead_letter_ledger_init(struct dead_letter_ledger *ledger, struct shard_set *shards)
{
    *ledger = (struct dead_letter_ledger){.shards = shards};
    recent_ids_init(&ledger->written);
    pthread_mutex_init(&ledger->lock, NULL);
}

static void account_free(void *value)
{
    struct account *account = value;

    map_fini(&account->charged.bodies, NULL);
    map_fini(&account->counted.bodies, NULL);
    free(account);
}

void dead_letter_ledger_fini(struct dead_letter_ledger *ledger)
{
    map_fini(&ledger->accounts, account_free);
    recent_ids_fini(&ledger->written);
    pthread_mutex_destroy(&ledger->lock);
}

static struct account *account_of(struct dead_letter_ledger *ledger, const char *owner, struct usage *usage)
{
    struct account *account = map_get_text(&ledger->accounts, owner);

    if (!account) {
        account = memory_new(sizeof *account);
        account->usage = usage;
        map_put_text(&ledger->accounts, owner, account);
    }
    return account;
}

static int64_t cost_in(const struct tally *tally, const struct dead_letter_note *note)
{
    return note->own_size + (note->body && !map_get_text(&tally->bodies, note->body) ? note->size : 0);
}

static void add_to(struct tally *tally, const struct dead_letter_note *note)
{
    tally->bytes += cost_in(tally, note);
    if (note->body)
        map_put_text(&tally->bodies, note->body, tally);
}

/* Only an operator can purge dead letters, so they must leave room for the user's live messages. */
static int64_t most_bytes(const struct settings *settings)
{
    int64_t quota = settings->limits_max_stored_bytes_per_user;

    return MIN(settings->limits_max_dead_letter_bytes_per_user, quota ? quota / 2 : INT64_MAX);
}

bool dead_letter_ledger_charge(struct dead_letter_ledger *ledger, struct usage *usage,
                               const struct dead_letter_note *note, bool insists)
{
    static struct log_gate gate;
    const struct broker_wiring *wiring = ledger->shards->wiring;

    pthread_mutex_lock(&ledger->lock);
    struct account *account = account_of(ledger, note->owner, usage);
    int64_t cost = cost_in(&account->charged, note);
    bool fits = insists || account->charged.bytes + cost <= most_bytes(wiring->settings);
    if (fits) {
        add_to(&account->charged, note);
        if (ledger->counting)
            add_to(&account->counted, note);
        atomic_fetch_add(&usage->bytes, cost);
        metrics_add(wiring->metrics, METRIC_DEAD_LETTER_BYTES, cost);
    }
    pthread_mutex_unlock(&ledger->lock);
    if (fits)
        return true;
    metrics_add(wiring->metrics, METRIC_DEAD_LETTERS_NOT_KEPT, 1);
    if (log_gate_pass(&gate, LOG_INTERVAL))
        log_warning("a dead letter is not kept: those of user \"%s\" may have %" PRId64
                    " bytes (limits.max_dead_letter_bytes_per_user, or half of "
                    "limits.max_stored_bytes_per_user); purge some",
                    note->owner, most_bytes(wiring->settings));
    return false;
}

static void settle(struct account *account, bool complete, struct metrics *metrics)
{
    if (complete) {
        atomic_fetch_add(&account->usage->bytes, account->counted.bytes - account->charged.bytes);
        metrics_add(metrics, METRIC_DEAD_LETTER_BYTES, account->counted.bytes - account->charged.bytes);
        map_fini(&account->charged.bodies, NULL);
        account->charged = account->counted;
    } else {
        map_fini(&account->counted.bodies, NULL);
    }
    account->counted = (struct tally){0};
}

static void finish(struct store_op *op)
{
    struct count *count = CONTAINER_OF(op, struct count, op);
    struct dead_letter_ledger *ledger = count->ledger;
    int64_t now = clock_steady(ledger->shards->wiring->clock);

    pthread_mutex_lock(&ledger->lock);
    MAP_EACH (entry, &ledger->accounts)
        settle(entry->value, op->kind == STORE_WRITE || op->error.code == ERROR_NONE,
               ledger->shards->wiring->metrics);
    ledger->counting = false;
    ledger->next_count = ledger->outdated ? now : now + MAX(SHORTEST_REST, REST_RATIO * (now - count->began));
    pthread_mutex_unlock(&ledger->lock);
    store_op_fini(op);
    map_fini(&count->released, free);
    free(count->removals);
    free(count->after);
    free(count);
}

static void remove_bodies(struct count *count)
{
    size_t used = 0;

    count->removals = memory_array(2 * count->released.count, sizeof *count->removals);
    MAP_EACH (entry, &count->released) {
        count->removals[used++] = (struct store_note){.kind = NOTE_RELEASED_BODY, .key = entry->key};
        if (!*(bool *)entry->value)
            count->removals[used++] = (struct store_note){.kind = NOTE_DEAD_BODY, .key = entry->key};
    }
    count->op = (struct store_op){
        .kind = STORE_WRITE, .done = finish, .write = {.notes = count->removals, .note_count = used}};
    store_submit(count->ledger->shards->wiring->store, &count->op);
}

static void read_notes(struct count *count, const char *kind, size_t limit, void (*done)(struct store_op *op))
{
    count->op = (struct store_op){
        .kind = STORE_NOTES,
        .done = done,
        .notes = {
            .kind = kind, .prefix = "", .after = count->after, .limit = limit, .byte_limit = PAGE_BYTES}};
    store_submit(count->ledger->shards->wiring->store, &count->op);
}

static void count_letter(struct count *count, const struct dead_letter_note *note)
{
    struct dead_letter_ledger *ledger = count->ledger;
    struct usage *usage = catalog_usage(ledger->shards->catalog, note->owner);
    bool *named = note->body ? map_get_text(&count->released, note->body) : NULL;

    if (named)
        *named = true;
    pthread_mutex_lock(&ledger->lock);
    add_to(&account_of(ledger, note->owner, usage)->counted, note);
    pthread_mutex_unlock(&ledger->lock);
}

static void on_letters(struct store_op *op)
{
    struct count *count = CONTAINER_OF(op, struct count, op);
    struct dead_letter_note note;

    for (size_t i = 0; i < op->notes.count; i++)
        if (dead_letter_note_read(&note, &op->notes.values[i]) && note.owner)
            count_letter(count, &note);
    bool more = op->notes.more && op->notes.count;
    if (op->error.code != ERROR_NONE || (!more && !count->released.count)) {
        finish(op);
        return;
    }
    free(count->after);
    count->after = more ? text_duplicate(op->notes.keys[op->notes.count - 1]) : NULL;
    store_op_fini(op);
    if (more)
        read_notes(count, NOTE_DEAD_LETTER, PAGE_LETTERS, on_letters);
    else
        remove_bodies(count);
}

static void on_released(struct store_op *op)
{
    struct count *count = CONTAINER_OF(op, struct count, op);
    struct dead_letter_ledger *ledger = count->ledger;
    int64_t now = shard_set_now(ledger->shards);

    for (size_t i = 0; i < op->notes.count; i++)
        if (dead_letter_body_closes(op->notes.keys[i]) < now - WRITE_DELAY)
            map_put_text(&count->released, op->notes.keys[i], memory_new(sizeof(bool)));
    pthread_mutex_lock(&ledger->lock);
    ledger->outdated = ledger->outdated || count->released.count == RELEASED_IN_COUNT;
    pthread_mutex_unlock(&ledger->lock);
    store_op_fini(op);
    read_notes(count, NOTE_DEAD_LETTER, PAGE_LETTERS, on_letters);
}

static void begin(struct dead_letter_ledger *ledger, bool only_if_due)
{
    int64_t now = clock_steady(ledger->shards->wiring->clock);

    pthread_mutex_lock(&ledger->lock);
    bool wanted = !only_if_due || (!ledger->counting && now >= ledger->next_count);
    bool begins = wanted && !ledger->counting;
    if (wanted) {
        ledger->outdated = ledger->counting;
        ledger->counting = true;
    }
    pthread_mutex_unlock(&ledger->lock);
    if (!begins)
        return;
    struct count *count = memory_new(sizeof *count);
    *count = (struct count){.ledger = ledger, .began = now};
    read_notes(count, NOTE_RELEASED_BODY, RELEASED_IN_COUNT, on_released);
}

void dead_letter_ledger_count(struct dead_letter_ledger *ledger)
{
    begin(ledger, false);
}

void dead_letter_ledger_count_if_due(struct dead_letter_ledger *ledger)
{
    begin(ledger, true);
}
