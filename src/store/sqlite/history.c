/* The SQLite engine's table of kept messages. A row there holds its message in the journal, as a pin does.
 *
 * Its index by topic is a table that lags behind, because a true index would have each commit write a page
 * for each of its topics. Topics fall into 16 groups by their hash, and after every TURN_ROWS rows that come
 * or go, the next group takes its turn: its recent rows enter the index, and those in history_removed leave
 * it. So a topic's page is written once in 16 turns. A reader joins the index with the table, which hides
 * what was removed, and then scans the rows that have come since its group's last turn.
 *
 * The index by id lags too, which saves each commit a page. It takes in the recent rows at every turn. */
#include "store/sqlite/sqlite.h"

enum {
    TURN_ROWS = 1024
};

static void count_for_index(struct sqlite *sqlite, size_t rows, uint64_t head)
{
    sqlite->rows_to_index_turn -= (int64_t)rows;
    if (rows == 0 || sqlite->rows_to_index_turn > 0)
        return;
    int64_t turn = sqlite_number(sqlite, sqlite_query(sqlite, SQL_INDEX_TURN, ""));

    sqlite_change(sqlite, sqlite_query(sqlite, SQL_UNINDEX_REMOVED, "i", turn));
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_FORGET_REMOVED, "i", turn));
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_INDEX_RECENT, "i", turn));
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_INDEX_IDS, ""));
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_END_INDEX_TURN, "ii", turn, head));
    sqlite->rows_to_index_turn = TURN_ROWS;
}

static void remove_range(struct sqlite *sqlite, struct position_range range)
{
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_LIST_REMOVED, "ii", range.after, range.last));
    sqlite_change(sqlite, sqlite_query(sqlite, SQL_UNINDEX_IDS, "ii", range.after, range.last));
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
    size_t added = 0;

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
        if (added++ == 0)
            time = sqlite_number(sqlite, sqlite_query(sqlite, SQL_HISTORY_TIME, ""));
        time = filing->published > time ? filing->published : time;
        sqlite_change(sqlite,
                      sqlite_query(sqlite, SQL_PUT_HISTORY, "iiiiit", message->position, filing->history,
                                   time, (int64_t)message->size, filing->topic_hash, filing->id));
    }
    count_for_index(sqlite, added + changes->history_removal_count, changes->head);
}

static void add_rows(struct sqlite *sqlite, enum statement statement, const struct history_range *range,
                     struct history_row *rows, size_t *count)
{
    sqlite3_stmt *query = sqlite_query(sqlite, statement, "iii", range->topic_hash, range->after,
                                       (int64_t)(range->limit - *count));

    for (; sqlite_next(sqlite, query); ++*count)
        rows[*count] = (struct history_row){(uint64_t)sqlite3_column_int64(query, 0),
                                            (uint64_t)sqlite3_column_int64(query, 1),
                                            sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3)};
}

bool sqlite_history_rows(struct engine *engine, const struct history_range *range, struct history_row *rows,
                         size_t *count, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    *count = 0;
    add_rows(sqlite, range->topic_hash ? SQL_INDEXED_TOPIC_ROWS : SQL_HISTORY_ROWS, range, rows, count);
    if (range->topic_hash)
        add_rows(sqlite, SQL_RECENT_TOPIC_ROWS, range, rows, count);
    return sqlite_outcome(sqlite, error);
}

bool sqlite_history_position(struct engine *engine, const char *id, uint64_t *position, struct error *error)
{
    struct sqlite *sqlite = sqlite_of(engine);

    *position = (uint64_t)sqlite_number(sqlite, sqlite_query(sqlite, SQL_HISTORY_POSITION, "t", id));
    return sqlite_outcome(sqlite, error);
}
