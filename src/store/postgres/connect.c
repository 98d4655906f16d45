/* Opening a session: the URL, the session's settings, and the store's identity. */
#include "store/postgres/postgres.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

const char *postgres_last_value(const struct postgres *postgres, int column)
{
    const PGresult *result = postgres->results[postgres->result_count - 1];

    return PQntuples(result) > 0 ? PQgetvalue(result, 0, column) : "";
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
                  text_equal(postgres_last_value(postgres, 0), "off") ? "on"
                                                                      : postgres_last_value(postgres, 0));
    return configured;
}

static bool check_identity(struct postgres *postgres)
{
    char *identity = postgres->engine.identity;

    if (!postgres_script(postgres, "SET synchronous_commit = off; SELECT identity FROM head"))
        return false;
    if (!*identity)
        text_copy(identity, STORE_IDENTITY_SIZE, postgres_last_value(postgres, 0));
    return text_equal(identity, postgres_last_value(postgres, 0)) ||
           error_set(&postgres->failure, ERROR_UNAVAILABLE,
                     "the database now holds another store than at this node's start; restart the node");
}

static void log_notice(void *context, const PGresult *notice)
{
    (void)context;
    log_debug("the database says: %s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

bool postgres_dial(struct postgres *postgres)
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
    return connected;
}

bool postgres_connect(struct postgres *postgres)
{
    bool connected = postgres_dial(postgres) && configure(postgres) && postgres_migrate(postgres) &&
                     check_identity(postgres) && postgres_prepare(postgres) &&
                     postgres_upgrade_rows(postgres);
    if (connected)
        postgres->engine.descriptor = PQsocket(postgres->connection);
    else
        postgres_disconnect(postgres);
    return connected;
}
