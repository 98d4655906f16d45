/* The PostgreSQL engine: its life, and the chores between commits. */
#include "store/postgres/postgres.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    POLL_INTERVAL = 250,
    COLLECT_INTERVAL = 500,
    FIRST_RECONNECT = 50,
    LONGEST_RECONNECT = 1000,
    LOG_INTERVAL = 30000,
};

void postgres_drop(struct postgres *postgres)
{
    postgres_disconnect(postgres);
    lease_keeper_give_up(postgres->keeper);
    postgres->owned = postgres->releasing = (struct slot_set){0};
    memset(postgres->floors, 0, sizeof postgres->floors);
    metrics_set(postgres->metrics, METRIC_CLUSTER_SLOTS, 0);
    metrics_set(postgres->metrics, METRIC_CLUSTER_NODES, 0);
    if (!postgres->engine.store)
        return;
    store_pass_lost(postgres->engine.store);
    store_pass_cluster_take(postgres->engine.store, json_pack("{s:s, s:i, s:[]}", "store", "postgresql",
                                                              "unowned_slots", STORE_SLOTS, "nodes"));
}

static bool start(struct engine *engine, struct error *error)
{
    struct postgres *postgres = postgres_of(engine);
    uint64_t last_commit = 0;

    /* The catalog first, so that no slots wait for a node that is not ready. */
    postgres->needs_catalog = true;
    postgres->keeper = lease_keeper_new(postgres, error);
    if (!postgres->keeper)
        return false;
    return (postgres_catch_up(postgres) && postgres_join(postgres, &last_commit) &&
            postgres_balance(postgres)) ||
           postgres_fail(postgres, error);
}

static void reconnect(struct postgres *postgres)
{
    uint64_t last_commit = 0;

    if (postgres_join(postgres, &last_commit)) {
        postgres->connect_failures = 0;
        return;
    }
    if (log_gate_pass(&postgres->connect_gate, LOG_INTERVAL))
        log_warning("%s", postgres->failure.text);
    postgres->connect_at = clock_steady(postgres->engine.clock) +
                           random_backoff(++postgres->connect_failures, FIRST_RECONNECT, LONGEST_RECONNECT);
}

static int64_t earliest(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static void do_upkeep(struct postgres *postgres, int64_t now)
{
    postgres_listen(postgres);
    if (now >= postgres->poll_at) {
        postgres->wakes |= WAKE_JOURNAL | WAKE_MAIL;
        postgres->poll_at = now + POLL_INTERVAL;
    }
    if (postgres->wakes & WAKE_JOURNAL)
        postgres_catch_up(postgres);
    if ((postgres->wakes & WAKE_SLOTS) || now >= postgres->renew_at)
        postgres_balance(postgres);
    if (postgres->wakes & WAKE_MAIL)
        postgres_fetch_mail(postgres);
    /* One node is enough for these. */
    if (now >= postgres->fold_at && slot_set_has(&postgres->owned, 0)) {
        postgres->fold_at = now + COLLECT_INTERVAL;
        postgres_fold_currents(postgres);
    }
    if (now >= postgres->collect_at)
        postgres->collect_at =
            slot_set_has(&postgres->owned, 0) && postgres_collect(postgres) ? now : now + COLLECT_INTERVAL;
}

static int64_t maintain(struct engine *engine)
{
    struct postgres *postgres = postgres_of(engine);
    int64_t now = clock_steady(engine->clock);

    if (postgres->connection) {
        do_upkeep(postgres, now);
    } else if (now >= postgres->connect_at) {
        reconnect(postgres);
        return 0;
    }
    if (!postgres->connection)
        return postgres->connect_at - now;
    if (postgres->wakes & (WAKE_JOURNAL | WAKE_MAIL | WAKE_SLOTS) && !postgres->needs_catalog)
        return 0;
    return earliest(earliest(postgres->poll_at, postgres->renew_at), postgres->collect_at) - now;
}

static bool is_connected(struct engine *engine, struct error *error)
{
    return postgres_of(engine)->connection ||
           error_set(error, ERROR_UNAVAILABLE, "the database is away; try again");
}

static bool catch_up(struct engine *engine, struct error *error)
{
    return is_connected(engine, error) &&
           (postgres_catch_up(postgres_of(engine)) || postgres_fail(postgres_of(engine), error));
}

static bool backup(struct engine *engine, struct store_op *op)
{
    (void)engine;
    return error_set(
        &op->error, ERROR_UNSUPPORTED,
        "this broker's store is PostgreSQL; back it up with pg_dump --schema=wsnd or pg_basebackup");
}

static void free_engine(struct engine *engine)
{
    struct postgres *postgres = postgres_of(engine);

    lease_keeper_free(postgres->keeper);
    postgres_disconnect(postgres);
    map_fini(&postgres->versions, free);
    free(postgres->url);
    free(postgres);
}

static const struct engine_calls calls = {
    .start = start,
    .stop = postgres_leave,
    .free = free_engine,
    .maintain = maintain,
    .has_room = is_connected,
    .begin = postgres_begin,
    .record_version = postgres_record_version,
    .runs_at = postgres_runs_at,
    .commit = postgres_commit,
    .runs = postgres_runs,
    .row_classes = postgres_row_classes,
    .rows = postgres_rows,
    .promote = postgres_promote,
    .messages = postgres_messages,
    .history_rows = postgres_history_rows,
    .history_position = postgres_history_position,
    .current = postgres_current,
    .notes = postgres_notes,
    .journal = postgres_journal,
    .backup = backup,
    .sync = catch_up,
    .release = postgres_release,
    .send = postgres_send_mail,
};

struct engine *postgres_open(const struct settings *settings, const struct clock *clock,
                             struct metrics *metrics, struct error *error)
{
    if (!postgres_check_url(settings->store_url, error))
        return NULL;
    struct postgres *postgres = memory_new(sizeof *postgres);
    postgres->engine = (struct engine){.calls = &calls, .clock = clock, .shared = true, .descriptor = -1};
    postgres->metrics = metrics;
    postgres->url = text_duplicate(settings->store_url);
    postgres->lease = settings->store_lease;
    if (postgres_connect(postgres))
        return &postgres->engine;
    postgres_fail(postgres, error);
    free_engine(&postgres->engine);
    return NULL;
}
