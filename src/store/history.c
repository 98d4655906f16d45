/* Reading the history: a page of it, and the place of an id or a time. */
#include "store/store_private.h"

#include "base/memory.h"

#include <stdlib.h>

void store_note_join(struct store *store)
{
    store->joins++;
}

uint64_t store_joins(const struct store *store)
{
    return store->joins;
}

static void choose_rows(struct store_op *op, const struct history_row *rows, size_t count)
{
    size_t bytes = 0;
    size_t chosen = 0;

    op->history.rows = memory_array(count, sizeof *op->history.rows);
    for (; chosen < count && rows[chosen].position <= op->history.until && bytes < op->history.byte_limit;
         chosen++) {
        op->history.rows[chosen] =
            (struct store_row){.position = rows[chosen].position, .size = (uint32_t)rows[chosen].size};
        bytes += (size_t)rows[chosen].size;
    }
    bool is_all = chosen < count ? rows[chosen].position > op->history.until : count < op->history.limit;
    op->history.count = chosen;
    op->history.end = is_all ? op->history.until : rows[chosen - 1].position;
}

void history_read(struct store *store, struct store_op *op)
{
    struct engine *engine = store->engine;
    struct history_range range = {op->history.topic_hash, op->history.after, op->history.limit};
    struct history_row *rows = memory_array(range.limit, sizeof *rows);
    size_t count = 0;

    if (engine->calls->history_rows(engine, &range, rows, &count, &op->error))
        choose_rows(op, rows, count);
    free(rows);
    if (op->history.count > 0) {
        op->history.messages = memory_array(op->history.count, sizeof *op->history.messages);
        engine->reads_history = true;
        engine->calls->messages(engine, op->history.rows, op->history.count, op->history.messages,
                                &op->error);
        engine->reads_history = false;
    }
    if (op->error.code == ERROR_NONE && op->history.watched_count > 0)
        retention_find_overtaking(store, op);
    if (op->error.code != ERROR_NONE)
        store_op_fini(op);
}

/* Times never fall, so they need no index: this lengthens its stride until it has overshot, and then halves.
 */
static void seek_time(struct engine *engine, struct store_op *op)
{
    uint64_t before = 0;          /* every row up to it is earlier */
    uint64_t beyond = UINT64_MAX; /* no row after it is */

    for (uint64_t stride = 0; before < beyond; stride = stride ? 4 * stride : 1) {
        uint64_t probe = before + (beyond == UINT64_MAX ? stride : (beyond - before) / 2);
        struct history_row row;
        size_t count = 0;

        if (!engine->calls->history_rows(engine, &(struct history_range){.after = probe, .limit = 1}, &row,
                                         &count, &op->error))
            return;
        if (count > 0 && row.time < op->seek.time)
            before = row.position;
        else
            beyond = probe;
    }
    op->seek.position = before;
}

void history_seek(struct store *store, struct store_op *op)
{
    struct engine *engine = store->engine;

    if (!op->seek.id)
        seek_time(engine, op);
    else if (engine->calls->history_position(engine, op->seek.id, &op->seek.position, &op->error) &&
             !op->seek.position)
        error_set(&op->error, ERROR_NOT_FOUND, "no message with that id is kept");
}
