/* A queue's progress is stored some time after a delivery, so a crash or a failover gives a handler its last
 * messages again. To publish each result once, the commit that stores it also stores a receipt: the journal
 * position of its original, in one record for the handler. A message that has a receipt is settled without
 * being handled. The record is changed only at the version that was read when the batch was taken, so of two
 * nodes that both believe that they run the handler, one fails.
 *
 * No time makes a receipt safe to forget. It goes only once the store says that the progress which ends its
 * message is in the database, so the record holds about two batches. A receipt from before a restart may be
 * for a message that does not come again; that is known once the oldest message in the queue is later. */
#include "core/handler/receipts.h"

#include "core/delivery/active_queue.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FEWEST_TO_FORGET = 16 /* that are worth a question to the store */
};

enum receipt_state {
    RECEIPT_OWED, /* its message may still be in the queue */
    RECEIPT_SETTLED,
    RECEIPT_AWAITED, /* the store has been asked to say when that is in the database */
    RECEIPT_NEEDLESS
};

struct receipt {
    uint64_t position;
    enum receipt_state state;
};

struct receipts {
    struct active_queue *active;
    struct receipt *items; /* those of the record, by position */
    size_t count;
    uint64_t version;
    struct question *question;
};

struct question {
    struct store_op op;
    struct completion completion;
    struct receipts *receipts; /* NULL once they have been freed */
};

struct receipts *receipts_new(struct active_queue *active)
{
    struct receipts *receipts = memory_new(sizeof *receipts);

    receipts->active = active;
    return receipts;
}

void receipts_free(struct receipts *receipts)
{
    if (!receipts)
        return;
    if (receipts->question)
        receipts->question->receipts = NULL;
    free(receipts->items);
    free(receipts);
}

static int compare_receipts(const void *left_item, const void *right_item)
{
    uint64_t left = ((const struct receipt *)left_item)->position;
    uint64_t right = ((const struct receipt *)right_item)->position;

    return (left > right) - (left < right);
}

static struct receipt *find(const struct receipts *receipts, uint64_t position)
{
    return receipts->count ? bsearch(&(struct receipt){.position = position}, receipts->items,
                                     receipts->count, sizeof *receipts->items, compare_receipts)
                           : NULL;
}

/* The record has the positions in rising order, each as its distance from the one before. */
static void parse(struct receipts *receipts, const char *text)
{
    struct receipt *items = NULL;
    size_t count = 0;
    size_t capacity = 0;
    uint64_t position = 0;
    char *end = NULL;

    for (uint64_t distance; (distance = strtoull(text, &end, 10)); text = end) {
        position += distance;
        const struct receipt *known = find(receipts, position);

        items = memory_reserve(items, &capacity, count + 1, sizeof *items);
        items[count++] = (struct receipt){position, known ? known->state : RECEIPT_OWED};
    }
    free(receipts->items);
    receipts->items = items;
    receipts->count = count;
}

/* A node that has given up the queue keeps the version that it had, with which it can undo no successor. */
static void follow_record(struct receipts *receipts)
{
    const struct resource *handler = receipts->active->resource;
    struct catalog *catalog = receipts->active->shard->set->catalog;

    catalog_read(catalog);
    const struct kept_record *record = catalog_record(catalog, RECORD_RECEIPTS, handler->id);
    if (record && record->version != receipts->version && catalog_runs(catalog, handler->queue)) {
        parse(receipts, record->value);
        receipts->version = record->version;
    }
    catalog_unlock(catalog);
}

static void change_states(struct receipts *receipts, enum receipt_state from, enum receipt_state to)
{
    for (size_t i = 0; i < receipts->count; i++)
        if (receipts->items[i].state == from)
            receipts->items[i].state = to;
}

static void on_answer(struct completion *completion)
{
    struct question *question = CONTAINER_OF(completion, struct question, completion);

    if (question->receipts) {
        change_states(question->receipts, RECEIPT_AWAITED,
                      completion_failed(completion) ? RECEIPT_SETTLED : RECEIPT_NEEDLESS);
        question->receipts->question = NULL;
    }
    free(question);
}

static void on_written(struct store_op *op)
{
    completion_post(&CONTAINER_OF(op, struct question, op)->completion, &op->error);
}

static void ask_store(struct receipts *receipts, uint64_t last_position)
{
    struct active_queue *active = receipts->active;
    struct question *question = receipts->question = memory_new(sizeof *question);

    *question = (struct question){
        .op = {.kind = STORE_AWAIT,
               .done = on_written,
               .await = {active->shard->generation, active->resource->queue, last_position}},
        .completion = {.loop = active->shard->loop, .done = on_answer},
        .receipts = receipts,
    };
    change_states(receipts, RECEIPT_SETTLED, RECEIPT_AWAITED);
    shard_store_write_now(active);
    store_submit(active->shard->set->wiring->store, &question->op);
}

void receipts_prepare(struct receipts *receipts)
{
    struct queue *queue = &receipts->active->queue;
    const struct entry *front = queue_peek(queue, 0);
    uint64_t oldest = front && !front->transient && queue_front_is_oldest(queue) ? front->position : 0;
    uint64_t last_settled = 0;
    size_t settled = 0;

    follow_record(receipts);
    for (size_t i = 0; i < receipts->count; i++) {
        struct receipt *receipt = &receipts->items[i];

        if (receipt->state == RECEIPT_OWED && receipt->position < oldest &&
            receipt->position <= queue->cursor)
            receipt->state = RECEIPT_SETTLED;
        if (receipt->state == RECEIPT_SETTLED) {
            last_settled = receipt->position;
            settled++;
        }
    }
    if (settled >= FEWEST_TO_FORGET && !receipts->question)
        ask_store(receipts, last_settled);
}

bool receipts_redeem(struct receipts *receipts, const struct entry *entry)
{
    struct receipt *receipt = entry->transient ? NULL : find(receipts, entry->position);

    if (receipt)
        receipt->state = RECEIPT_SETTLED;
    return receipt != NULL;
}

struct record_change receipts_issue(const struct receipts *receipts, const struct entry *entries,
                                    size_t count)
{
    struct receipt *all = memory_array(receipts->count + count, sizeof *all);
    struct buffer text = {0};
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        if (!entries[i].transient)
            all[total++].position = entries[i].position;
    bool is_needed = total > 0;
    for (size_t i = 0; is_needed && i < receipts->count; i++)
        if (receipts->items[i].state != RECEIPT_NEEDLESS)
            all[total++] = receipts->items[i];
    qsort(all, total, sizeof *all, compare_receipts);
    for (size_t i = 0; i < total; i++)
        buffer_printf(&text, "%" PRIu64 " ", all[i].position - (i ? all[i - 1].position : 0));
    free(all);
    return (struct record_change){RECORD_RECEIPTS, receipts->active->resource->id, text.data, true,
                                  receipts->version};
}

void receipts_confirm(struct receipts *receipts, const struct entry *entries, size_t count)
{
    follow_record(receipts);
    for (size_t i = 0; i < count; i++)
        receipts_redeem(receipts, &entries[i]);
}
