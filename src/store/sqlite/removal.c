/* Removing messages from the journal.
 *
 * That is part of the transaction that frees them, unless the file has a damaged page. SQLite cannot remove a
 * message that lies on such a page, nor always one that lies beside it, and the attempt fails the whole
 * transaction. So the removals then follow in a transaction of their own, which is halved until the messages
 * that must stay are alone. Those, and any that a crash catches in between, take up room until a salvage. */
#include "store/sqlite/sqlite.h"

#include "base/memory.h"

static void remove_now(struct sqlite *sqlite, struct position_range range)
{
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_TRIM, "ii", range.after, range.last));
}

void sqlite_remove_messages(struct sqlite *sqlite, struct position_range range)
{
    if (!sqlite->damaged) {
        remove_now(sqlite, range);
        return;
    }
    sqlite->removals =
        memory_reserve(sqlite->removals, &sqlite->removal_capacity, sqlite->removal_count + 1, sizeof range);
    sqlite->removals[sqlite->removal_count++] = range;
}

static bool meets_damage(struct sqlite *sqlite, const struct position_range *ranges, size_t count)
{
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_BEGIN, ""));
    for (size_t i = 0; i < count; i++)
        remove_now(sqlite, ranges[i]);
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_COMMIT, ""));
    bool met = sqlite_take_damage(sqlite);
    sqlite_outcome(sqlite, NULL);
    if (!sqlite3_get_autocommit(sqlite->connection))
        sqlite3_exec(sqlite->connection, "ROLLBACK", NULL, NULL, NULL);
    return met;
}

static void remove_around_damage(struct sqlite *sqlite, const struct position_range *ranges, size_t count)
{
    if (!meets_damage(sqlite, ranges, count))
        return;
    uint64_t middle = ranges->after + (ranges->last - ranges->after) / 2;
    if (count > 1) {
        remove_around_damage(sqlite, ranges, count / 2);
        remove_around_damage(sqlite, ranges + count / 2, count - count / 2);
    } else if (middle > ranges->after) {
        remove_around_damage(sqlite, &(struct position_range){ranges->after, middle}, 1);
        remove_around_damage(sqlite, &(struct position_range){middle, ranges->last}, 1);
    }
}

void sqlite_finish_removals(struct sqlite *sqlite, bool committed)
{
    if (committed && sqlite->removal_count > 0)
        remove_around_damage(sqlite, sqlite->removals, sqlite->removal_count);
    sqlite->removal_count = 0;
}
