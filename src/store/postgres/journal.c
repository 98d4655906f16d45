/* Following what the other nodes commit: the journal's tail, the whole catalog when the tail does not reach
 * back far enough, and the replay for slots that have come to this node. */
#include "store/postgres/postgres.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOCK_ATTEMPTS = 15 /* three leases */
};

struct known_record {
    uint64_t version;
    bool listed; /* during a reload: the database still has it */
};

void postgres_remember(struct postgres *postgres, const struct store_record *record)
{
    char *name = record_name(record);
    struct known_record known = {record->version, true};

    free(record->value ? map_put_text(&postgres->versions, name, memory_copy(&known, sizeof known))
                       : map_remove_text(&postgres->versions, name));
    free(name);
}

static struct known_record *find_record(struct postgres *postgres, const struct store_record *record)
{
    char *name = record_name(record);
    struct known_record *known = map_get_text(&postgres->versions, name);

    free(name);
    return known;
}

/* The head is locked and this node has caught up, so what it knows is so. */
bool postgres_record_version(struct engine *engine, const struct store_record *record, uint64_t *version,
                             struct error *error)
{
    const struct known_record *known = find_record(postgres_of(engine), record);

    (void)error;
    *version = known ? known->version : 0;
    return true;
}

/* The catalog and the journal share their first four columns. */
static struct store_record record_at(const PGresult *page, int row)
{
    return (struct store_record){cell_bytes(page, row, 1, NULL), cell_bytes(page, row, 2, NULL),
                                 cell_bytes(page, row, 3, NULL), (uint64_t)cell_number(page, row, 0)};
}

static void pass_record(struct postgres *postgres, struct store_record record)
{
    store_pass_record(postgres->engine.store, &record);
    postgres_remember(postgres, &record);
}

/* False for a record, a damaged message, and a transient one, which has no targets. The caller frees those.
 */
static bool read_message(struct postgres *postgres, const PGresult *page, int row,
                         struct store_message *message)
{
    struct stored_value data = cell_value(page, row);
    struct stored_value targets = {.number = data.number};

    targets.data = cell_bytes(page, row, 4, &targets.size);
    *message = (struct store_message){.position = (uint64_t)cell_number(page, row, 0),
                                      .topic = cell_bytes(page, row, 2, NULL)};
    if (!targets.data || !store_verify_entry(postgres->engine.store, &data, cell_number(page, row, 5),
                                             &targets, cell_number(page, row, 6)))
        return false;
    message->targets = targets_decode(targets.data, targets.size, &message->target_count);
    message->data = data.data;
    message->size = data.size;
    return true;
}

static void pass_message(struct postgres *postgres, const PGresult *page, int row,
                         const struct slot_set *replay)
{
    struct store_message message;

    if (read_message(postgres, page, row, &message))
        store_pass_message(postgres->engine.store, &message, replay);
    free((void *)message.targets);
}

/* Leaves the entries that follow `after` in the first result. Where the server cannot read them all, that is
 * only the next one that it can. */
static bool read_entries(struct postgres *postgres, uint64_t after)
{
    postgres_send(postgres, PG_JOURNAL, "i", after);
    bool read = postgres_run(postgres);
    if (read || !postgres->met_damage)
        return read;
    while (++after <= postgres->position) {
        postgres_send(postgres, PG_JOURNAL_ENTRY, "i", after);
        if (postgres_run(postgres)) {
            if (PQntuples(postgres->results[0]) > 0)
                return true;
        } else if (postgres->met_damage) {
            store_pass_missing_message(postgres->engine.store, after);
        } else {
            return false;
        }
    }
    postgres_send(postgres, PG_JOURNAL, "i", postgres->position);
    return postgres_run(postgres);
}

void postgres_journal(struct engine *engine, struct store_op *op)
{
    struct postgres *postgres = postgres_of(engine);
    bool has_room = true;

    if (!read_entries(postgres, op->journal.after)) {
        postgres_fail(postgres, &op->error);
        return;
    }
    op->journal.end = UINT64_MAX;
    for (int row = 0; has_room && row < PQntuples(postgres->results[0]); row++) {
        struct store_message message;

        has_room =
            !read_message(postgres, postgres->results[0], row, &message) || journal_page_add(op, &message);
        op->journal.end = message.position;
        free((void *)message.targets);
    }
}

static void pass_removals(struct postgres *postgres, uint64_t head)
{
    MAP_EACH (entry, &postgres->versions) {
        if (((const struct known_record *)entry->value)->listed)
            continue;
        char *kind = memory_copy(entry->key, entry->key_size);
        size_t kind_size = strcspn(kind, "\n");
        kind[kind_size] = '\0';
        pass_record(postgres, (struct store_record){kind, kind + kind_size + 1, NULL, head});
        free(kind);
    }
}

/* Going on without a record would end a subscription, and with it its backlog. So a node does not start, and
 * one that is running keeps what it knows. */
static bool take_record(struct postgres *postgres, const PGresult *page, int row)
{
    struct store_record record = record_at(page, row);
    struct stored_value value = cell_value(page, row);
    struct known_record *known = find_record(postgres, &record);
    char name[STORED_NAME_SIZE];

    if (postgres->epoch == 0 && checksum_of(&value) != cell_number(page, row, 4))
        return error_set(&postgres->failure, ERROR_SYSTEM,
                         "the database is damaged (%s fails its checksum); " DAMAGE_ADVICE,
                         stored_value_name(name, &value));
    if (known)
        known->listed = true;
    if (!(known && known->version == record.version) &&
        (postgres->epoch == 0 || store_verify(postgres->engine.store, &value, cell_number(page, row, 4))))
        pass_record(postgres, record);
    return true;
}

/* Passes on how one snapshot of the catalog differs from what this node knows, and moves to its position. */
static bool load_catalog(struct postgres *postgres)
{
    uint64_t after = 0;

    postgres_send(postgres, PG_BEGIN_SNAPSHOT, "");
    size_t asked = postgres_send(postgres, PG_HEAD, "i", postgres->epoch);
    if (!postgres_run(postgres))
        return false;
    uint64_t head = (uint64_t)cell_number(postgres->results[asked], 0, 0);
    MAP_EACH (entry, &postgres->versions)
        ((struct known_record *)entry->value)->listed = false;
    for (int count = 1; count > 0;) {
        postgres_send(postgres, PG_CATALOG, "i", after);
        if (!postgres_run(postgres))
            return false;
        count = PQntuples(postgres->results[0]);
        for (int row = 0; row < count; row++) {
            if (!take_record(postgres, postgres->results[0], row))
                return false;
            after = (uint64_t)cell_number(postgres->results[0], row, 0);
        }
    }
    pass_removals(postgres, head);
    postgres->position = head;
    postgres->needs_catalog = false;
    store_pass_position(postgres->engine.store, head);
    postgres_send(postgres, PG_COMMIT, "");
    return postgres_run(postgres);
}

/* Reads one page, along with whatever statements are queued. The head is read after it, so that a trim that
 * made holes in the page is seen. */
static bool read_page(struct postgres *postgres, uint64_t *head)
{
    postgres->wakes &= ~(unsigned)WAKE_JOURNAL;
    size_t first = postgres_send(postgres, PG_JOURNAL, "i", postgres->position);
    postgres_send(postgres, PG_HEAD, "i", postgres->epoch);
    if (!postgres_run(postgres))
        return false;
    const PGresult *page = postgres->results[first];
    const PGresult *state = postgres->results[first + 1];
    if (cell_number(state, 0, 2) == 0) {
        error_set(&postgres->failure, ERROR_UNAVAILABLE, "this node's lease ran out; it is joining again");
        postgres_drop(postgres);
        return false;
    }
    *head = (uint64_t)cell_number(state, 0, 0);
    if ((uint64_t)cell_number(state, 0, 1) > postgres->position) {
        log_warning("this node fell behind the journal, and reads the catalog again");
        postgres->needs_catalog = true;
        return true;
    }
    for (int row = 0; row < PQntuples(page); row++) {
        struct stored_value value = cell_value(page, row);

        if (!value.kind)
            pass_message(postgres, page, row, NULL);
        else if (store_verify(postgres->engine.store, &value, cell_number(page, row, 5)))
            pass_record(postgres, record_at(page, row));
        else
            postgres->needs_catalog = true; /* which has a copy of its own */
        postgres->position = (uint64_t)cell_number(page, row, 0);
    }
    if (PQntuples(page) > 0)
        store_pass_position(postgres->engine.store, postgres->position);
    return true;
}

/* Reads on until `head`, unless the catalog turns out to be needed. A page can be empty only by a race with
 * the commit of `head`; a second one means that somebody has deleted entries. */
static bool read_until(struct postgres *postgres, uint64_t head)
{
    while (postgres->position < head && !postgres->needs_catalog) {
        uint64_t before = postgres->position;
        uint64_t ignored = 0;
        if (!read_page(postgres, &ignored))
            return false;
        postgres->needs_catalog |= postgres->position == before;
    }
    return true;
}

bool postgres_catch_up(struct postgres *postgres)
{
    uint64_t head = 0;

    if (!postgres->needs_catalog && !(read_page(postgres, &head) && read_until(postgres, head)))
        return false;
    return !postgres->needs_catalog || load_catalog(postgres);
}

void postgres_note_lost_commits(struct postgres *postgres)
{
    log_error("the database has lost commits that this node had seen: was it restored, or was a standby"
              " promoted that was not synchronous?");
    postgres->needs_catalog = true;
}

/* Under the head lock, and caught up. The head does not show lost commits once another node has moved it
 * past them. */
static bool compare_catalogs(struct postgres *postgres)
{
    uint32_t sum = 0;

    if (!postgres->catalog_is_unverified || postgres->needs_catalog)
        return true;
    postgres_send(postgres, PG_CATALOG_SUM, "");
    if (!postgres_run(postgres))
        return false;
    MAP_EACH (entry, &postgres->versions)
        sum += (uint32_t)((const struct known_record *)entry->value)->version;
    if ((size_t)cell_number(postgres->results[0], 0, 0) != postgres->versions.count ||
        cell_number(postgres->results[0], 0, 1) != sum)
        postgres_note_lost_commits(postgres);
    postgres->catalog_is_unverified = false;
    return true;
}

static bool try_lock(struct postgres *postgres, bool durable, struct claim *claims, size_t claim_count)
{
    struct column keys = {0};
    uint64_t head = 0;

    postgres_send(postgres, PG_BEGIN, "");
    size_t locked = postgres_send(postgres, PG_LOCK, "t", durable ? postgres->durability : "off");
    for (size_t i = 0; i < claim_count; i++)
        column_add_text(&keys, claims[i].key);
    if (claim_count > 0)
        postgres_send(postgres, PG_CLAIMED, "B", &keys);
    if (!read_page(postgres, &head))
        return false;
    for (size_t i = 0; i < claim_count; i++)
        claims[i].taken =
            cell_number(postgres->results[locked + 1], (int)i, 0) > clock_wall(postgres->engine.clock);
    return read_until(postgres, head) && compare_catalogs(postgres);
}

bool postgres_lock(struct postgres *postgres, bool durable, struct claim *claims, size_t claim_count)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (postgres->needs_catalog && !load_catalog(postgres))
            return false;
        if (!try_lock(postgres, durable, claims, claim_count)) {
            if (!postgres->lock_timed_out || !postgres_unblock(postgres))
                return false;
        } else if (postgres->needs_catalog) {
            postgres_send(postgres, PG_ROLLBACK, "");
            if (!postgres_run(postgres))
                return false;
        } else {
            return true;
        }
    }
    return error_set(&postgres->failure, ERROR_UNAVAILABLE,
                     "another session keeps the database's head row locked");
}

bool postgres_replay(struct postgres *postgres, const struct slot_set *slots, const uint64_t *floors)
{
    uint64_t after = postgres->position;

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (slot_set_has(slots, slot) && floors[slot] < after)
            after = floors[slot];
    for (int count = 1; count > 0 && after < postgres->position;) {
        if (!postgres_renew(postgres))
            return false;
        if (!read_entries(postgres, after))
            return false;
        count = PQntuples(postgres->results[0]);
        for (int row = 0; row < count; row++) {
            struct slot_set behind = {0};
            after = (uint64_t)cell_number(postgres->results[0], row, 0);
            if (after > postgres->position)
                break;
            for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
                if (slot_set_has(slots, slot) && floors[slot] < after)
                    slot_set_add(&behind, slot);
            pass_message(postgres, postgres->results[0], row, &behind);
        }
    }
    store_pass_position(postgres->engine.store, postgres->position);
    return true;
}
