/* The SQLite engine's table of kept messages. A row there holds its message in the journal, as a pin does. */
#include "store/sqlite/sqlite.h"

static void remove_range(struct sqlite *sqlite, struct position_range range)
{
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_REMOVE_HISTORY, "ii", range.after, range.last));
    if (range.last > sqlite->head.trimmed)
        range.last = sqlite->head.trimmed;
    if (range.last > range.after)
        sqlite_remove_messages(sqlite, range);
}

void sqlite_write_history(struct sqlite *sqlite, const struct changes *changes)
{
    const uint64_t *removals = changes->history_removals;
    int64_t time = INT64_MIN;

    for (size_t first = 0, i = 0; i < changes->history_removal_count; i++) {
        if (i + 1 < changes->history_removal_count && removals[i + 1] == removals[i] + 1)
            continue;
        remove_range(sqlite, (struct position_range){removals[first] - 1, removals[i]});
        first = i + 1;
    }
    for (size_t i = 0; i < changes->message_count; i++) {
        const struct store_message *message = &changes->messages[i];
        const struct store_filing *filing = &message->filing;

        if (!filing->history)
            continue;
        if (time == INT64_MIN)
            time = sqlite_number(sqlite, sqlite_query(sqlite, SQL_HISTORY_TIME, ""));
        time = filing->published > time ? filing->published : time;
        sqlite_change(sqlite,
                      sqlite_query(sqlite, SQL_PUT_HISTORY, "iiiiit", message->position, filing->history,
                                   time, (int64_t)message->size, filing->topic_hash, filing->id));
    }
}

bool sqlite_history_rows(struct engine *engine, const struct history_range *range, struct history_row *rows,
                         size_t *count, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);
    sqlite3_stmt *query = sqlite_query(sqlite, range->topic_hash ? SQL_HISTORY_TOPIC_ROWS : SQL_HISTORY_ROWS,
                                       "iii", range->topic_hash, range->after, (int64_t)range->limit);

    for (*count = 0; sqlite_next(sqlite, query); ++*count)
        rows[*count] = (struct history_row){(uint64_t)sqlite3_column_int64(query, 0),
                                            (uint64_t)sqlite3_column_int64(query, 1),
                                            sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
    return sqlite_outcome(sqlite, error);
}

bool sqlite_history_position(struct engine *engine, const char *id, uint64_t *position, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    *position = (uint64_t)sqlite_number(sqlite, sqlite_query(sqlite, SQL_HISTORY_POSITION, "t", id));
    return sqlite_outcome(sqlite, error);
}
