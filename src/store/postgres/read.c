/* The PostgreSQL engine's reads: rows, messages and notes. */
#include "store/postgres/postgres.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    NOTES_PAGE = 1000
};

/* From a row that starts with the data and its checksum. Empty if it is damaged or missing. */
static struct store_blob message_at(struct engine *engine, const PGresult *result, int row, uint64_t position)
{
    struct stored_value value = {.number = (int64_t)position};

    value.data = cell_bytes(result, row, 0, &value.size);
    if (value.data && store_verify(engine->store, &value, cell_number(result, row, 1)))
        return (struct store_blob){memory_copy(value.data, value.size), value.size};
    /* Once this node's lease is over, another may have delivered it. */
    if (!value.data && !engine->reads_history && store_leases_hold(engine->store))
        store_pass_missing_message(engine->store, position);
    return (struct store_blob){0};
}

static const PGresult *run_one(struct postgres *postgres, struct error *error)
{
    if (postgres_run(postgres))
        return postgres->results[0];
    postgres_fail(postgres, error);
    return NULL;
}

void postgres_read_runs(const PGresult *result, struct run_list *list)
{
    for (int row = 0; row < PQntuples(result); row++) {
        size_t size = 0;
        const char *data = cell_bytes(result, row, 2, &size);

        run_list_add_copy(list, (uint64_t)cell_number(result, row, 0), (uint64_t)cell_number(result, row, 1),
                          data, size);
    }
}

bool postgres_runs(struct engine *engine, uint64_t queue, enum store_order order, uint64_t from, size_t limit,
                   struct run_list *list, struct error *error)
{
    postgres_send(postgres_of(engine), PG_RUNS_OLDEST + order, "iii", queue, from, (int64_t)limit);
    const PGresult *result = run_one(postgres_of(engine), error);
    if (result)
        postgres_read_runs(result, list);
    return result != NULL;
}

bool postgres_runs_at(struct engine *engine, const struct run_span *spans, size_t count,
                      struct run_list *list, struct error *error)
{
    struct column columns[3] = {0};

    for (size_t i = 0; i < count; i++) {
        column_add_number(&columns[0], (int64_t)spans[i].queue);
        column_add_number(&columns[1], (int64_t)spans[i].first);
        column_add_number(&columns[2], (int64_t)spans[i].last);
    }
    postgres_send_columns(postgres_of(engine), PG_RUNS_AT, "III", columns);
    const PGresult *result = run_one(postgres_of(engine), error);
    if (result)
        postgres_read_runs(result, list);
    return result != NULL;
}

bool postgres_row_classes(struct engine *engine, uint64_t queue, unsigned *row_classes, struct error *error)
{
    /* A batch can hold thousands of scans. */
    if (!postgres_renew(postgres_of(engine)))
        return postgres_fail(postgres_of(engine), error);
    postgres_send(postgres_of(engine), PG_ROW_CLASSES, "i", queue);
    const PGresult *result = run_one(postgres_of(engine), error);
    *row_classes = result ? (unsigned)cell_number(result, 0, 0) : 0;
    return result != NULL;
}

bool postgres_rows(struct engine *engine, const struct row_range *range, struct row_list *list,
                   struct error *error)
{
    postgres_send(postgres_of(engine), PG_ROWS_BY_POSITION + range->key, "iiiiii", range->queue,
                  (int64_t)range->row_class, range->after_key, range->after_position, range->ready_at,
                  (int64_t)range->limit);
    const PGresult *result = run_one(postgres_of(engine), error);
    for (int row = 0; result && row < PQntuples(result); row++)
        row_list_add(list, &(struct store_row){.position = (uint64_t)cell_number(result, row, 0),
                                               .topic_hash = (uint64_t)cell_number(result, row, 1),
                                               .starts = cell_number(result, row, 2),
                                               .expires = cell_number(result, row, 3),
                                               .size = (uint32_t)cell_number(result, row, 4),
                                               .priority = (int16_t)cell_number(result, row, 5),
                                               .unjudged = cell_number(result, row, 6)});
    return result != NULL;
}

bool postgres_messages(struct engine *engine, const struct store_row *rows, size_t count,
                       struct store_blob *messages, struct error *error)
{
    struct column positions = {0};

    for (size_t i = 0; i < count; i++)
        column_add_number(&positions, (int64_t)rows[i].position);
    postgres_send(postgres_of(engine), PG_MESSAGES, "I", &positions);
    if (postgres_run(postgres_of(engine))) {
        for (size_t i = 0; i < count; i++)
            messages[i] = message_at(engine, postgres_of(engine)->results[0], (int)i, rows[i].position);
        return true;
    }
    if (!postgres_of(engine)->met_damage)
        return postgres_fail(postgres_of(engine), error);
    if (count == 1) {
        store_pass_missing_message(engine->store, rows->position);
        return true;
    }
    size_t half = count / 2;
    return postgres_messages(engine, rows, half, messages, error) &&
           postgres_messages(engine, rows + half, count - half, messages + half, error);
}

void postgres_current(struct engine *engine, struct store_op *op)
{
    postgres_send(postgres_of(engine), PG_CURRENT, "t", op->current.topic);
    const PGresult *result = run_one(postgres_of(engine), &op->error);
    uint64_t position = result ? (uint64_t)cell_number(result, 0, 2) : 0;
    op->current.message = position ? message_at(engine, result, 0, position) : (struct store_blob){0};
    if (result && !op->current.message.data)
        current_explain(op, position != 0);
}

void postgres_notes(struct engine *engine, struct store_op *op)
{
    struct note_list list = {.op = op};
    char *after = text_duplicate(op->notes.after);

    for (int count = 1; count > 0 && !op->notes.more;) {
        size_t wanted = op->notes.limit - op->notes.count;

        /* With its NUL, a key is the least that sorts after it. */
        postgres_send(postgres_of(engine), PG_NOTES, "ttbii", op->notes.kind,
                      op->notes.prefix ? op->notes.prefix : "", after ? after : "",
                      after ? strlen(after) + 1 : 0, clock_wall(engine->clock),
                      (int64_t)(wanted < NOTES_PAGE ? wanted + 1 : NOTES_PAGE));
        const PGresult *result = run_one(postgres_of(engine), &op->error);
        if (!result) {
            store_op_fini(op);
            break;
        }
        count = PQntuples(result);
        for (int row = 0; row < count && !op->notes.more; row++) {
            struct stored_value note = cell_value(result, row);

            if (store_verify(engine->store, &note, cell_number(result, row, 4)))
                note_list_add(&list, note.key, note.data, note.size);
            free(after);
            after = text_duplicate(note.key);
        }
    }
    free(after);
}
