/* The tables, and the way from each format to the next.
 *
 * A migration changes the tables' definitions in one short transaction, once no older node is running; after
 * it, none can join. What it has to do for each row follows in steps, while `head.upgrading` is set. A step
 * leaves alone the rows that are done, so nodes that start together share the work, and take up that of one
 * that was killed. No node joins before all rows are done. */
#include "store/postgres/postgres.h"

#include "base/memory.h"

#include <stdlib.h>

/* Step N leads from format N to N + 1. A released step never changes. */
static const char *const migrations[] = {
    "CREATE TABLE head (one boolean PRIMARY KEY CHECK (one), format bigint NOT NULL, identity text NOT NULL,"
    "  position bigint NOT NULL, trimmed bigint NOT NULL, epoch bigint NOT NULL);"
    "INSERT INTO head VALUES (true, 0, left(md5(gen_random_uuid()::text), 16), 0, 0, 0);"
    "CREATE TABLE catalog (digest bytea PRIMARY KEY, version bigint NOT NULL UNIQUE, kind bytea NOT NULL,"
    "  key bytea NOT NULL, data bytea NOT NULL);"
    "CREATE TABLE journal (position bigint PRIMARY KEY, kind bytea, key bytea, data bytea, targets bytea)"
    "  WITH (toast_tuple_target = 8160);"
    "ALTER TABLE journal ALTER data SET STORAGE EXTERNAL, ALTER targets SET STORAGE EXTERNAL;"
    "CREATE TABLE currents (digest bytea PRIMARY KEY, position bigint NOT NULL);"
    "CREATE INDEX ON currents (position);"
    "CREATE TABLE queues (queue bigint PRIMARY KEY, cursor bigint NOT NULL, row_count bigint NOT NULL,"
    "  bytes bigint NOT NULL, lanes bigint NOT NULL, ended boolean NOT NULL) WITH (fillfactor = 70);"
    "CREATE INDEX ON queues (queue) WHERE ended;"
    "CREATE TABLE backlog (queue bigint, lane bigint, position bigint, topic_hash bigint NOT NULL,"
    "  starts bigint NOT NULL, expires bigint NOT NULL, size bigint NOT NULL, urgency bigint NOT NULL,"
    "  unjudged bigint NOT NULL, PRIMARY KEY (queue, lane, position));"
    /* Negated, so that the planner cannot take it for a queue's scan. */
    "CREATE UNIQUE INDEX backlog_message ON backlog ((-position), (-queue));"
    "CREATE INDEX ON backlog (queue, lane, urgency, position) WHERE urgency <> 0;"
    "CREATE INDEX ON backlog (queue, lane, expires, position) WHERE expires <> 9223372036854775807;"
    "CREATE INDEX ON backlog (queue, lane, starts, position) WHERE starts <> 0;"
    "CREATE TABLE notes (kind bytea, key bytea, expires bigint NOT NULL, data bytea NOT NULL,"
    "  PRIMARY KEY (kind, key));"
    "CREATE INDEX ON notes (expires);"
    "CREATE TABLE claims (digest bytea PRIMARY KEY, expires bigint NOT NULL);"
    "CREATE INDEX ON claims (expires);"
    "CREATE TABLE nodes (epoch bigint PRIMARY KEY, name bytea NOT NULL, pid integer NOT NULL,"
    "  since timestamptz NOT NULL, expires timestamptz NOT NULL, ended boolean NOT NULL,"
    "  position bigint NOT NULL, last_commit bigint NOT NULL, report bytea NOT NULL) WITH (fillfactor = 20);"
    "CREATE TABLE slots (slot bigint PRIMARY KEY, epoch bigint, floor bigint NOT NULL) WITH (fillfactor = "
    "30);"
    "INSERT INTO slots SELECT generate_series(0, 255), NULL, 0;"
    /* A bigserial would be unlogged like its table, and PostgreSQL 15 can lose such a sequence in a failover.
     */
    "CREATE SEQUENCE mail_numbers;"
    "CREATE UNLOGGED TABLE mail (recipient bigint, number bigint DEFAULT nextval('mail_numbers'),"
    "  sender bigint NOT NULL, data bytea NOT NULL, PRIMARY KEY (recipient, number));",

    "CREATE TABLE runs (queue bigint, first bigint, highest bigint NOT NULL, lowest bigint NOT NULL,"
    "  soonest bigint NOT NULL, data bytea NOT NULL, PRIMARY KEY (queue, first)) WITH (fillfactor = 70);"
    /* Negated, so that the planner cannot take one for another, or for the primary key. */
    "CREATE INDEX ON runs ((-queue), highest, first);"
    "CREATE INDEX ON runs ((-queue - 1), lowest, first DESC);"
    "CREATE INDEX ON runs ((~queue), soonest, first);"
    "CREATE TABLE pins (position bigint PRIMARY KEY, count bigint NOT NULL) WITH (fillfactor = 50);"
    "CREATE TABLE new_currents (first bigint PRIMARY KEY, topics bytea[] NOT NULL, positions bigint[] NOT "
    "NULL)"
    "  WITH (toast_tuple_target = 8160);"
    "ALTER TABLE new_currents ALTER topics SET STORAGE EXTERNAL, ALTER positions SET STORAGE EXTERNAL;"
    "CREATE TABLE history (position bigint PRIMARY KEY, history bigint NOT NULL, time bigint NOT NULL,"
    "  size bigint NOT NULL, topic_hash bigint NOT NULL, id bytea NOT NULL);"
    "CREATE INDEX ON history (topic_hash, position);"
    "CREATE INDEX ON history (id);"
    "ALTER TABLE head ADD upgrading bigint NOT NULL DEFAULT 1;"
    "ALTER TABLE catalog ADD checksum bigint;"
    "ALTER TABLE journal ADD checksum bigint, ADD targets_checksum bigint;"
    "ALTER TABLE notes ADD checksum bigint;"
    /* Without a default, so that a node of format 1 cannot join. */
    "ALTER TABLE nodes ADD format bigint NOT NULL DEFAULT 1; ALTER TABLE nodes ALTER format DROP DEFAULT;",
};

bool postgres_read_format(struct postgres *postgres, size_t *format)
{
    *format = 0;
    if (!postgres_script(postgres,
                         "SELECT 1 FROM pg_tables WHERE schemaname = 'wsnd' AND tablename = 'head'"))
        return false;
    if (!*postgres_last_value(postgres, 0))
        return true;
    if (!postgres_script(postgres, "SELECT format FROM wsnd.head"))
        return false;
    *format = strtoul(postgres_last_value(postgres, 0), NULL, 10);
    return *format <= COUNT_OF(migrations) ||
           error_set(&postgres->failure, ERROR_UNSUPPORTED,
                     "the database has format %zu, from a newer wsnd; this one reads up to format %zu",
                     *format, COUNT_OF(migrations));
}

/* Ending their epochs fences the nodes that are frozen or cut off: they write nothing more. */
static bool retire_older_nodes(struct postgres *postgres, size_t format)
{
    if (!postgres_script(postgres,
                         "SELECT FROM head FOR UPDATE; SELECT string_agg(encode(name, 'escape'), ', ')"
                         " FROM nodes WHERE NOT ended AND expires > clock_timestamp()"
                         " AND EXISTS (SELECT FROM pg_stat_get_activity(nodes.pid) AS session"
                         "  WHERE coalesce(session.backend_start, nodes.since) = nodes.since)"))
        return false;
    if (*postgres_last_value(postgres, 0))
        return error_set(&postgres->failure, ERROR_CONFLICT,
                         "the database has format %zu, and an older wsnd is running on it; stop every node"
                         " before the upgrade to format %zu. Running: %s",
                         format, COUNT_OF(migrations), postgres_last_value(postgres, 0));
    return postgres_script(postgres, "UPDATE nodes SET ended = true; UPDATE slots SET epoch = NULL");
}

/* Of nodes that start together, one does the work while the others wait for the lock. */
bool postgres_migrate(struct postgres *postgres)
{
    size_t format = 0;

    if (!postgres_read_format(postgres, &format))
        return false;
    if (format == COUNT_OF(migrations))
        return true;
    /* An operator may have made the schema, for a role that cannot. */
    bool migrated = postgres_script(postgres, "BEGIN; SET LOCAL lock_timeout = 0;"
                                              "SELECT pg_advisory_xact_lock(x'77736e64'::int);"
                                              "SELECT 1 FROM pg_namespace WHERE nspname = 'wsnd'") &&
                    (*postgres_last_value(postgres, 0) || postgres_script(postgres, "CREATE SCHEMA wsnd")) &&
                    postgres_read_format(postgres, &format);
    if (migrated && format > 0 && format < COUNT_OF(migrations))
        migrated = retire_older_nodes(postgres, format);
    for (; migrated && format < COUNT_OF(migrations); format++)
        migrated = postgres_script(postgres, migrations[format]) &&
                   postgres_script(postgres, "UPDATE head SET format = format + 1");
    return migrated && postgres_script(postgres, "COMMIT");
}

/* Takes the page that follows `last`, which is the table's key as a number, a kind and a key. Returns the
 * page for the caller to clear, or NULL. */
static PGresult *upgrade_page(struct postgres *postgres, enum query select, enum query update,
                              const PGresult *last)
{
    int end = last ? PQntuples(last) - 1 : 0;
    struct column columns[5] = {0};

    postgres_send(postgres, PG_BEGIN, "");
    postgres_send(postgres, PG_WAIT_FOR_LOCKS, "");
    postgres_send(postgres, PG_LOCK, "t", "off");
    size_t asked = select == PG_UNSUMMED_NOTES
                       ? postgres_send(postgres, select, "tt", last ? cell_bytes(last, end, 1, NULL) : "",
                                       last ? cell_bytes(last, end, 2, NULL) : "")
                       : postgres_send(postgres, select, "i", last ? cell_number(last, end, 0) : 0);
    if (!postgres_run(postgres))
        return NULL;
    PGresult *page = postgres->results[asked];
    postgres->results[asked] = NULL;
    for (int row = 0; row < PQntuples(page); row++) {
        struct stored_value value = cell_value(page, row);
        struct stored_value targets = {.number = value.number};

        targets.data = cell_bytes(page, row, 4, &targets.size);
        column_add_number(&columns[0], value.number);
        column_add_text(&columns[1], value.kind);
        column_add_text(&columns[2], value.key);
        column_add_number(&columns[3], checksum_of(&value));
        column_add_number(&columns[4], checksum_of(&targets));
    }
    postgres_send_columns(postgres, update, "IBBII", columns);
    postgres_send(postgres, PG_COMMIT, "");
    if (postgres_run(postgres))
        return page;
    PQclear(page);
    return NULL;
}

static bool upgrade_table(struct postgres *postgres, enum query select, enum query update)
{
    PGresult *page = NULL;

    do {
        PGresult *last = page;
        page = upgrade_page(postgres, select, update, last);
        PQclear(last);
    } while (page && PQntuples(page) > 0);
    bool upgraded = page != NULL;
    PQclear(page);
    return upgraded;
}

bool postgres_upgrade_rows(struct postgres *postgres)
{
    postgres_send(postgres, PG_UPGRADING, "");
    if (!postgres_run(postgres))
        return false;
    if (!cell_number(postgres->results[0], 0, 0))
        return true;
    if (cell_number(postgres->results[0], 0, 1) > 0)
        log_info("upgrading the database to format %zu", COUNT_OF(migrations));
    if (!upgrade_table(postgres, PG_UNSUMMED_RECORDS, PG_SUM_RECORDS) ||
        !upgrade_table(postgres, PG_UNSUMMED_NOTES, PG_SUM_NOTES) ||
        !upgrade_table(postgres, PG_UNSUMMED_JOURNAL, PG_SUM_JOURNAL))
        return false;
    postgres_send(postgres, PG_WAIT_FOR_LOCKS, "");
    postgres_send(postgres, PG_END_UPGRADE, "");
    return postgres_run(postgres);
}
