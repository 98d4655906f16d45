/* The STORE_AWAIT operations that wait for a queue's progress to be written. */
#include "store/store_private.h"

void await_add(struct store *store, struct store_op *op)
{
    op->next = store->awaiting;
    store->awaiting = op;
}

static bool is_written(const struct store *store, const struct store_op *op)
{
    const struct queue_progress *left = progress_of(&store->progress, op->await.queue);

    return !left || (left->written_cursor >= op->await.position &&
                     !(left->remove_count && left->removes[0] <= op->await.position));
}

void await_serve(struct store *store, bool is_last)
{
    for (struct store_op **link = &store->awaiting; *link;) {
        struct store_op *op = *link;
        uint64_t acquired_in = store->acquired_in[store_slot(op->await.queue)];

        if (is_last || acquired_in == 0 || acquired_in > op->await.generation) {
            error_set(&op->error, ERROR_UNAVAILABLE, "this node has given up the queue");
        } else if (!is_written(store, op)) {
            link = &op->next;
            continue;
        }
        *link = op->next;
        op->done(op);
    }
}
