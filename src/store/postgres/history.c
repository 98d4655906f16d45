/* The PostgreSQL engine's table of kept messages. A row there holds its message in the journal. */
#include "store/postgres/postgres.h"

static void send_positions(struct postgres *postgres, enum query query, const struct changes *changes)
{
    struct column positions = {0};

    for (size_t i = 0; i < changes->history_removal_count; i++)
        column_add_number(&positions, (int64_t)changes->history_removals[i]);
    if (positions.count > 0)
        postgres_send(postgres, query, "I", &positions);
}

void postgres_send_history(struct postgres *postgres, const struct changes *changes)
{
    struct column columns[6] = {0};
    int64_t time = INT64_MIN;

    send_positions(postgres, PG_REMOVE_HISTORY, changes);
    send_positions(postgres, PG_FREE_MESSAGES, changes);
    for (size_t i = 0; i < changes->message_count; i++) {
        const struct store_message *message = &changes->messages[i];
        const struct store_filing *filing = &message->filing;

        if (!filing->history)
            continue;
        time = filing->published > time ? filing->published : time;
        column_add_number(&columns[0], (int64_t)message->position);
        column_add_number(&columns[1], (int64_t)filing->history);
        column_add_number(&columns[2], time);
        column_add_number(&columns[3], (int64_t)message->size);
        column_add_number(&columns[4], (int64_t)filing->topic_hash);
        column_add_text(&columns[5], filing->id);
    }
    if (columns[0].count > 0)
        postgres_send_columns(postgres, PG_PUT_HISTORY, "IIIIIB", columns);
}

bool postgres_history_rows(struct engine *engine, const struct history_range *range, struct history_row *rows,
                           size_t *count, struct error *error)
{
    struct postgres *postgres = postgres_of(engine);

    *count = 0;
    postgres_send(postgres, range->topic_hash ? PG_HISTORY_TOPIC_ROWS : PG_HISTORY_ROWS, "iii",
                  range->topic_hash, range->after, (int64_t)range->limit);
    if (!postgres_run(postgres))
        return postgres_fail(postgres, error);
    const PGresult *result = postgres->results[0];
    for (int row = 0; row < PQntuples(result); row++)
        rows[(*count)++] =
            (struct history_row){(uint64_t)cell_number(result, row, 0), (uint64_t)cell_number(result, row, 1),
                                 cell_number(result, row, 2), cell_number(result, row, 3)};
    return true;
}

bool postgres_history_position(struct engine *engine, const char *id, uint64_t *position, struct error *error)
{
    struct postgres *postgres = postgres_of(engine);

    postgres_send(postgres, PG_HISTORY_POSITION, "t", id);
    if (!postgres_run(postgres))
        return postgres_fail(postgres, error);
    *position = (uint64_t)cell_number(postgres->results[0], 0, 0);
    return true;
}
