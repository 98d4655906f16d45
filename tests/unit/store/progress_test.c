/* Takes seeded progress apart into steps, and checks after each what a crash at that moment would find. */
#include "../support/unit.h"
#include "base/memory.h"
#include "store/store_private.h"

#include <stdlib.h>
#include <string.h>

enum {
    QUEUES = 12,
    ROUNDS = 60,
    MOST_PER_ROUND = 2500,
    POSITIONS = ROUNDS * MOST_PER_ROUND + 1,
};

struct model {
    struct progress progress;
    uint64_t seed;
    uint64_t head;
    bool owed[QUEUES][POSITIONS];

    /* The database. */
    bool has_row[QUEUES][POSITIONS];
    uint64_t cursors[QUEUES];
    uint64_t floor;
    size_t partial_steps;
};

static void submit(struct model *model, struct store_progress *queue, uint64_t floor)
{
    struct store_op op = {.progress = {.queues = queue, .queue_count = queue != NULL, .floor = floor}};
    struct slot_set all;

    memset(&all, 0xff, sizeof all);
    progress_add(&model->progress, &op, &all);
}

/* New rows come newest first, and some of the rows, old or new, are removed. */
static void advance(struct model *model, size_t queue, uint64_t after)
{
    struct store_progress progress = {queue, model->head,
                                      .inserts = memory_array(MOST_PER_ROUND, sizeof(struct store_row)),
                                      .removes = memory_array(POSITIONS, sizeof(uint64_t))};

    for (uint64_t position = model->head; position > after; position--) {
        model->owed[queue][position] = unit_random(&model->seed, 8) != 0;
        if (model->owed[queue][position])
            progress.inserts[progress.insert_count++] = (struct store_row){.position = position};
    }
    for (uint32_t left = unit_random(&model->seed, 300); left; left--) {
        uint64_t position = 1 + unit_random(&model->seed, (uint32_t)model->head);

        if (model->owed[queue][position])
            progress.removes[progress.remove_count++] = position;
        model->owed[queue][position] = false;
    }
    submit(model, &progress, 0);
    free(progress.inserts);
    free(progress.removes);
}

static void write_step(struct model *model)
{
    struct progress_step step = progress_next_step(&model->progress, STEP_COST);
    size_t rows = 0;

    for (size_t i = 0; i < step.queue_count; i++) {
        const struct queue_step *queue = &step.queues[i];

        for (size_t row = 0; row < queue->remove_count; row++)
            model->has_row[queue->queue][queue->removes[row]] = false;
        for (size_t row = 0; row < queue->insert_count; row++)
            model->has_row[queue->queue][queue->inserts[row].position] = true;
        if (queue->cursor > model->cursors[queue->queue])
            model->cursors[queue->queue] = queue->cursor;
        rows += queue->remove_count + queue->insert_count;
        model->partial_steps += !queue->is_all;
    }
    REQUIRE(rows <= STEP_COST);
    if (step.floors)
        model->floor = step.floors[0];
    progress_forget_step(&model->progress, &step);
    free(step.queues);
}

/* What is owed has a row or is replayed, and never both. */
static bool survives_a_crash(const struct model *model)
{
    bool sound = true;

    for (size_t queue = 0; queue < QUEUES; queue++) {
        for (uint64_t position = 1; position <= model->head; position++) {
            bool replayed = position > model->cursors[queue] && position > model->floor;

            sound &= model->has_row[queue][position] ? !replayed : replayed || !model->owed[queue][position];
        }
    }
    return sound;
}

TEST(store_progress, steps_are_small_and_a_crash_between_any_two_loses_nothing)
{
    struct model *model = memory_new(sizeof *model);

    model->seed = 5;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t after = model->head;

        model->head += 1 + unit_random(&model->seed, MOST_PER_ROUND);
        for (size_t queue = 0; queue < QUEUES; queue++)
            advance(model, queue, after);
        submit(model, NULL, model->head);
        write_step(model);
        REQUIRE(survives_a_crash(model));
    }
    CU_ASSERT(model->partial_steps > 10);
    CU_ASSERT(model->floor > 0); /* although more came in each round than was written */
    while (!progress_is_empty(&model->progress))
        write_step(model);
    CU_ASSERT(memcmp(model->has_row, model->owed, sizeof model->owed) == 0);
    CU_ASSERT_EQUAL(model->floor, model->head);
    free(model);
}

/* Each message that a step names costs the database a pin. */
TEST(store_progress, queues_that_lag_together_are_written_level_with_each_other)
{
    enum {
        LAGGARDS = 200,
        MESSAGES = 3000
    };
    struct model *model = memory_new(sizeof *model);
    struct store_row *rows = memory_array(MESSAGES, sizeof *rows);
    size_t written = 0;
    size_t submitted = 0;
    size_t pin_count = 0;

    model->seed = 7;
    for (size_t i = 0; i < MESSAGES; i++)
        rows[i].position = i + 1;
    for (size_t queue = 0; queue < LAGGARDS; queue++) {
        size_t stored = unit_random(&model->seed, MESSAGES / 2);

        submit(model,
               &(struct store_progress){queue, MESSAGES, .inserts = rows + stored,
                                        .insert_count = MESSAGES - stored},
               0);
        submitted += MESSAGES - stored;
    }
    while (!progress_is_empty(&model->progress)) {
        struct progress_step step = progress_next_step(&model->progress, STEP_COST);
        struct pin_list pins = {0};

        for (size_t i = 0; i < step.queue_count; i++)
            for (size_t row = 0; row < step.queues[i].insert_count; row++, written++)
                pin_list_add(&pins, step.queues[i].inserts[row].position, 1);
        pin_list_merge(&pins);
        pin_count += pins.count;
        progress_forget_step(&model->progress, &step);
        free(pins.pins);
        free(step.queues);
    }
    CU_ASSERT_EQUAL(written, submitted);
    CU_ASSERT(pin_count < written / 15);
    free(rows);
    free(model);
}

static void note_done(struct store_op *op)
{
    op->done = NULL;
}

/* The queue has ended its message 9,000 without a row, and has rows to insert around that. */
TEST(store_progress, an_await_ends_when_a_crash_would_no_longer_bring_the_message_back)
{
    enum {
        QUEUE = 7,
        ENDED = 9000,
        ROWS = 2 * ENDED
    };
    struct store *store = memory_new(sizeof *store);
    struct store_row *rows = memory_array(ROWS, sizeof *rows);
    struct store_progress queue = {.queue = QUEUE, .cursor = ROWS, .inserts = rows};
    struct store_op await = {.kind = STORE_AWAIT, .done = note_done, .await = {1, QUEUE, ENDED}};
    struct store_op stale = {.kind = STORE_AWAIT, .done = note_done, .await = {0, QUEUE, ENDED}};
    struct slot_set slots = {0};

    for (uint64_t position = 1; position <= ROWS; position++)
        if (position != ENDED)
            rows[queue.insert_count++].position = position;
    slot_set_add(&slots, QUEUE);
    store->acquired_in[QUEUE] = 1;
    progress_add(&store->progress, &(struct store_op){.progress = {.queues = &queue, .queue_count = 1}},
                 &slots);
    await_add(store, &await);
    await_add(store, &stale);
    for (uint64_t cursor = 0; !progress_is_empty(&store->progress);) {
        await_serve(store, false);
        CU_ASSERT_EQUAL(await.done == NULL, cursor >= ENDED);
        struct progress_step step = progress_next_step(&store->progress, 1000);

        cursor = step.queues[0].cursor;
        progress_forget_step(&store->progress, &step);
        free(step.queues);
    }
    CU_ASSERT(!await.done && await.error.code == ERROR_NONE);
    CU_ASSERT(!stale.done && stale.error.code == ERROR_UNAVAILABLE);
    free(rows);
    free(store);
}
