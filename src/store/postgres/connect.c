/* Opening a session: the URL, the session's settings, and the tables with their migrations. */
#include "store/postgres/postgres.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
};

/* Tables go from empty to millions of rows and back faster than their statistics follow, so each statement is
 * held to its indexes. */
static const char planning[] =
    "SET search_path = wsnd; SET default_transaction_isolation = 'read committed';"
    "SET plan_cache_mode = force_generic_plan; SET jit = off; SET enable_sort = off;"
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_material = off;"
    "SET enable_hashjoin = off; SET enable_mergejoin = off; SET statement_timeout = 0;"
    "SET max_parallel_workers_per_gather = 0; SET standard_conforming_strings = on;";

/* libpq quotes what it cannot parse, and takes the rest of a password after a bare @ or / for a host or a
 * database, so its own words are not shown. */
bool postgres_check_url(const char *url, struct error *error)
{
    bool is_url = text_starts(url, "postgresql://") || text_starts(url, "postgres://");
    PQconninfoOption *options = is_url ? PQconninfoParse(url, NULL) : NULL;
    bool sound = options != NULL;

    for (const PQconninfoOption *option = options; sound && option->keyword; option++) {
        bool is_place = text_equal(option->keyword, "host") || text_equal(option->keyword, "dbname");
        if (option->val && is_place)
            sound = !strchr(option->val, '@');
        else if (option->val && text_equal(option->keyword, "port"))
            sound = option->val[strspn(option->val, "0123456789,")] == '\0';
    }
    PQconninfoFree(options);
    return sound ||
           error_set(error, ERROR_INVALID,
                     "the store's URL is not valid; write postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
                     " with libpq's options after ?, and %%40 for @ and %%2F for / in the password");
}

static const char *last_value(const struct postgres *postgres, int column)
{
    const PGresult *result = postgres->results[postgres->result_count - 1];

    return PQntuples(result) > 0 ? PQgetvalue(result, 0, column) : "";
}

static bool read_format(struct postgres *postgres, size_t *format)
{
    *format = 0;
    if (!postgres_script(postgres,
                         "SELECT 1 FROM pg_tables WHERE schemaname = 'wsnd' AND tablename = 'head'"))
        return false;
    if (!*last_value(postgres, 0))
        return true;
    if (!postgres_script(postgres, "SELECT format FROM wsnd.head"))
        return false;
    *format = strtoul(last_value(postgres, 0), NULL, 10);
    return *format <= COUNT_OF(migrations) ||
           error_set(&postgres->failure, ERROR_UNSUPPORTED,
                     "the database has format %zu, from a newer wsnd; this one reads up to format %zu",
                     *format, COUNT_OF(migrations));
}

/* Of nodes that start together, one does the work while the others wait for the lock. */
static bool migrate(struct postgres *postgres)
{
    size_t format = 0;

    if (!read_format(postgres, &format))
        return false;
    if (format == COUNT_OF(migrations))
        return true;
    /* An operator may have made the schema, for a role that cannot. */
    bool migrated = postgres_script(postgres, "BEGIN; SET LOCAL lock_timeout = 0;"
                                              "SELECT pg_advisory_xact_lock(x'77736e64'::int);"
                                              "SELECT 1 FROM pg_namespace WHERE nspname = 'wsnd'") &&
                    (*last_value(postgres, 0) || postgres_script(postgres, "CREATE SCHEMA wsnd")) &&
                    read_format(postgres, &format);
    for (; migrated && format < COUNT_OF(migrations); format++)
        migrated = postgres_script(postgres, migrations[format]) &&
                   postgres_script(postgres, "UPDATE head SET format = format + 1");
    return migrated && postgres_script(postgres, "COMMIT");
}

/* The server ends a transaction whose node has frozen, and a waiting node comes back in time to renew. */
static bool configure(struct postgres *postgres)
{
    char *sql =
        text_format("%s SET lock_timeout = %" PRId64 "; SET idle_in_transaction_session_timeout = %" PRId64
                    "; LISTEN wsnd; SHOW synchronous_commit",
                    planning, postgres_renewal_interval(postgres), postgres->lease / 2);
    bool configured = postgres_script(postgres, sql);

    free(sql);
    if (configured)
        text_copy(postgres->durability, sizeof postgres->durability,
                  text_equal(last_value(postgres, 0), "off") ? "on" : last_value(postgres, 0));
    return configured;
}

static bool check_identity(struct postgres *postgres)
{
    char *identity = postgres->engine.identity;

    if (!postgres_script(postgres, "SET synchronous_commit = off; SELECT identity FROM head"))
        return false;
    if (!*identity)
        text_copy(identity, STORE_IDENTITY_SIZE, last_value(postgres, 0));
    return text_equal(identity, last_value(postgres, 0)) ||
           error_set(&postgres->failure, ERROR_UNAVAILABLE,
                     "the database now holds another store than at this node's start; restart the node");
}

static void log_notice(void *context, const PGresult *notice)
{
    (void)context;
    log_debug("the database says: %s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

bool postgres_connect(struct postgres *postgres)
{
    /* The URL comes last, and so wins. */
    static const char *const keywords[] = {
        "target_session_attrs", "connect_timeout", "fallback_application_name",
        "keepalives_idle",      "dbname",          NULL};
    const char *const values[] = {"read-write", "3", "wsnd", "30", postgres->url, NULL};

    postgres->connection = PQconnectdbParams(keywords, values, 1);
    bool connected =
        (PQstatus(postgres->connection) == CONNECTION_OK && PQsetnonblocking(postgres->connection, 1) == 0) ||
        postgres_note_failure(postgres, "cannot connect to the database",
                              PQerrorMessage(postgres->connection));
    if (connected)
        PQsetNoticeReceiver(postgres->connection, log_notice, NULL);
    connected = connected && configure(postgres) && migrate(postgres) && check_identity(postgres) &&
                postgres_prepare(postgres);
    if (connected)
        postgres->engine.descriptor = PQsocket(postgres->connection);
    else
        postgres_disconnect(postgres);
    return connected;
}
