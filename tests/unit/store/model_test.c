/* Seeded runs of progress and scans, in batches and across restarts, against plain arrays. */
#include "../support/faulty_disk.h"
#include "../support/store_rig.h"
#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"
#include "store/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    QUEUES = 3,
    MESSAGES = 900,
    BATCH = 6,
    LAST_START = 20
};

struct model {
    struct rig *rig;
    uint64_t seed;
    struct store_row rows[QUEUES][MESSAGES + 1]; /* by position; position 0 stands for no row */
    uint64_t cursors[QUEUES];
};

/* An operation, and what it points to or should give. */
struct step {
    struct call call;
    struct store_progress progress;
    struct store_row rows[MESSAGES];
    uint64_t removes[MESSAGES];
    size_t expected_count;
    bool expected_more;
    int64_t expected_start;
};

static uint64_t queue_id(size_t queue)
{
    return INT64_MAX - queue;
}

static uint32_t draw(struct model *model, uint32_t bound)
{
    return unit_random(&model->seed, bound);
}

/* Queue 0 is plain, queue 1 has every kind of row, and all of queue 2 is held. */
static struct store_row draw_row(struct model *model, size_t queue, uint64_t position)
{
    return (struct store_row){
        .position = position,
        .topic_hash = model->seed,
        .starts = queue == 2 || (queue == 1 && draw(model, 2)) ? 1 + draw(model, LAST_START) : 0,
        .expires = queue == 1 && draw(model, 2) ? 1 + (int64_t)draw(model, 5) : TIME_NEVER,
        .size = draw(model, 50),
        .priority = (int16_t)(queue == 1 ? ((int)draw(model, 3) - 1) * (draw(model, 2) ? 32767 : 1) : 0),
        .unjudged = draw(model, 2),
    };
}

static void plan_progress(struct model *model, struct step *step, size_t queue)
{
    struct store_progress *progress = &step->progress;
    uint32_t inserting = draw(model, 8) ? 2 : 90;
    uint32_t removing = draw(model, 12) ? 2 : 70;

    model->cursors[queue] += 1 + draw(model, 3);
    *progress = (struct store_progress){queue_id(queue), model->cursors[queue], .inserts = step->rows,
                                        .removes = step->removes};
    for (uint64_t position = 1; position <= MESSAGES; position++) {
        struct store_row *row = &model->rows[queue][position];
        if (!row->position && draw(model, 100) < inserting)
            *row = step->rows[progress->insert_count++] = draw_row(model, queue, position);
        if (row->position && draw(model, 100) < removing) {
            step->removes[progress->remove_count++] = position;
            row->position = 0;
        }
    }
    step->call.op = (struct store_op){.kind = STORE_PROGRESS,
                                      .progress = {model->rig->generation, progress, .queue_count = 1}};
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
    const struct store_row *left = left_row;
    const struct store_row *right = right_row;
    enum store_order order = *(enum store_order *)context;

    if (store_rank(order, left) != store_rank(order, right))
        return store_rank(order, left) < store_rank(order, right) ? -1 : 1;
    return (left->position < right->position) != (order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY)
               ? -1
               : 1;
}

static void plan_scan(struct model *model, struct step *step, size_t queue)
{
    struct store_op *op = &step->call.op;
    enum store_order order = draw(model, 5);
    struct store_row after = draw_row(model, 1, 1 + draw(model, MESSAGES));
    size_t count = 0;
    size_t bytes = 0;

    *op = scan_of(queue_id(queue), order, 1 + draw(model, draw(model, 2) ? 10 : MESSAGES));
    op->scan.ready_at = draw(model, 3) ? (int64_t)draw(model, LAST_START + 1) : TIME_NEVER;
    op->scan.byte_limit = draw(model, 2) ? 0 : 1 + draw(model, 1000);
    if (order != STORE_NEWEST && order != STORE_LOWEST_PRIORITY && draw(model, 2)) {
        op->scan.after_rank = store_rank(order, &after);
        op->scan.after_position = after.position;
    }
    step->expected_start = TIME_NEVER;
    for (uint64_t position = 1; position <= MESSAGES; position++) {
        const struct store_row *row = &model->rows[queue][position];
        bool same = position == after.position && store_rank(order, row) == op->scan.after_rank;
        if (row->position && row->starts > op->scan.ready_at)
            step->expected_start = row->starts < step->expected_start ? row->starts : step->expected_start;
        else if (row->position &&
                 (!op->scan.after_position || (!same && compare_rows(&after, row, &order) < 0)))
            step->rows[count++] = *row;
    }
    qsort_r(step->rows, count, sizeof *step->rows, compare_rows, &order);
    for (step->expected_count = 0; step->expected_count < count && step->expected_count < op->scan.limit &&
                                   (!op->scan.byte_limit || bytes < op->scan.byte_limit);)
        bytes += step->rows[step->expected_count++].size;
    step->expected_more = step->expected_count < count;
}

static bool same_row(const struct store_row *left, const struct store_row *right)
{
    return left->position == right->position && left->topic_hash == right->topic_hash &&
           left->starts == right->starts && left->expires == right->expires && left->size == right->size &&
           left->priority == right->priority && left->unjudged == right->unjudged;
}

static bool scan_is_right(const struct step *step)
{
    const struct store_op *op = &step->call.op;
    bool right = op->scan.count == step->expected_count && op->scan.more == step->expected_more &&
                 op->scan.next_start == step->expected_start;

    for (size_t i = 0; right && i < op->scan.count; i++)
        right =
            same_row(&op->scan.rows[i], &step->rows[i]) &&
            (!op->scan.byte_limit || strtoull(op->scan.messages[i].data, NULL, 10) == step->rows[i].position);
    return right;
}

static bool run_batch(struct model *model)
{
    struct step *steps = memory_array(BATCH, sizeof *steps);
    struct call gate;
    bool right = true;

    rig_hold(model->rig, &gate);
    for (size_t i = 0; i < BATCH; i++) {
        (draw(model, 3) ? plan_scan : plan_progress)(model, &steps[i], draw(model, QUEUES));
        rig_submit(model->rig, &steps[i].call);
    }
    rig_release(&gate);
    for (size_t i = 0; i < BATCH; i++) {
        right &= rig_wait(&steps[i].call) == ERROR_NONE;
        right &= steps[i].call.op.kind != STORE_SCAN || scan_is_right(&steps[i]);
        store_op_fini(&steps[i].call.op);
    }
    free(steps);
    return right;
}

static void check_counts_after_restart(struct model *model)
{
    rig_restart(model->rig);
    CU_ASSERT_EQUAL(model->rig->queue_count, QUEUES);
    for (size_t i = 0; i < model->rig->queue_count; i++) {
        const struct store_queue *stored = &model->rig->queues[i];
        size_t queue = INT64_MAX - stored->queue;
        REQUIRE(queue < QUEUES);
        struct store_queue expected = {stored->queue, model->cursors[queue], 0, 0};
        for (size_t position = 1; position <= MESSAGES; position++) {
            expected.rows += model->rows[queue][position].position != 0;
            expected.bytes += model->rows[queue][position].position ? model->rows[queue][position].size : 0;
        }
        CU_ASSERT(memcmp(stored, &expected, sizeof expected) == 0);
    }
}

static struct model *model_new(struct rig *rig, uint64_t seed)
{
    struct model *model = memory_new(sizeof *model);
    struct store_message *messages = memory_array(MESSAGES, sizeof *messages);
    char texts[MESSAGES][8];

    model->rig = rig;
    model->seed = seed;
    for (size_t i = 0; i < MESSAGES; i++) {
        (void)snprintf(texts[i], sizeof texts[i], "%zu", i + 1);
        write_of(&messages[i], texts[i]);
    }
    rig_run(rig, &(struct store_op){.kind = STORE_WRITE,
                                    .write = {.messages = messages, .message_count = MESSAGES}});
    free(messages);
    return model;
}

/* Once the floor has passed, exactly the messages that rows name are left; after the queues' end, none. */
static void model_finish(struct model *model)
{
    int64_t named = 0;

    check_counts_after_restart(model);
    for (size_t position = 1; position <= MESSAGES; position++)
        named += model->rows[0][position].position || model->rows[1][position].position ||
                 model->rows[2][position].position;
    rig_progress(model->rig, NULL, MESSAGES);
    CU_ASSERT(rig_await_count(model->rig, "journal", named));
    for (size_t queue = 0; queue < QUEUES; queue++)
        rig_progress(model->rig, &(struct store_progress){.queue = queue_id(queue), .ended = true}, 0);
    CU_ASSERT(rig_await_count(model->rig, "journal", 0));
    CU_ASSERT(rig_await_count(model->rig, "backlog", 0));
    CU_ASSERT(rig_await_count(model->rig, "runs", 0));
    CU_ASSERT(rig_await_count(model->rig, "pins", 0));
    rig_free(model->rig);
    free(model);
}

TEST(store, scans_agree_with_a_naive_model)
{
    struct model *model = model_new(rig_new(), 11);

    for (int round = 1; round <= 300; round++) {
        CU_ASSERT(run_batch(model));
        if (round % 100 == 0)
            check_counts_after_restart(model);
    }
    model_finish(model);
}

/* Nothing else holds such publishers back, so progress that fell behind them would fill the memory. */
TEST(store, progress_keeps_pace_with_large_writes_for_few_queues)
{
    enum {
        COUNT = STEP_COST
    };
    struct rig *rig = rig_new();
    struct store_message *messages = memory_array(COUNT, sizeof *messages);
    struct store_row *rows = memory_array(COUNT, sizeof *rows);
    struct store_progress queues[WIDE_FAN_OUT];
    uint64_t targets[WIDE_FAN_OUT];
    struct call hold;

    for (size_t i = 0; i < COUNT; i++) {
        messages[i] =
            (struct store_message){.data = "m", .size = 1, .targets = targets, .target_count = WIDE_FAN_OUT};
        rows[i] = (struct store_row){.position = i + 1, .expires = TIME_NEVER, .size = 1};
    }
    for (size_t i = 0; i < WIDE_FAN_OUT; i++) {
        targets[i] = i + 1;
        queues[i] = (struct store_progress){targets[i], COUNT, rows, .insert_count = COUNT};
    }
    struct call write = {
        .op = {.kind = STORE_WRITE, .write = {.messages = messages, .message_count = COUNT}}};
    struct call progress = {
        .op = {.kind = STORE_PROGRESS,
               .progress = {.generation = rig->generation, .queues = queues, .queue_count = WIDE_FAN_OUT}}};
    int64_t commits = metrics_get(&rig->metrics, METRIC_STORE_COMMITS);
    rig_hold(rig, &hold);
    rig_submit(rig, &write);
    rig_submit(rig, &progress);
    rig_release(&hold);
    CU_ASSERT_EQUAL(rig_wait(&write), ERROR_NONE);
    rig_restart(rig);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_STORE_COMMITS) - commits, 1);
    CU_ASSERT_EQUAL(rig_count(rig, "runs"), WIDE_FAN_OUT * COUNT / RUN_ROWS);
    rig_free(rig);
    free(messages);
    free(rows);
}

TEST(store, queues_that_lag_cost_a_row_for_each_run_and_are_written_in_steps)
{
    enum {
        LAGGARDS = 200
    };
    struct model *model = model_new(rig_new(), 13);
    struct rig *rig = model->rig;
    struct store_progress queues[LAGGARDS];

    for (size_t i = 0; i < MESSAGES; i++)
        model->rows[0][i] = (struct store_row){.position = i + 1, .expires = 1000 + (int64_t)i, .size = 3};
    for (size_t i = 0; i < LAGGARDS; i++)
        queues[i] = (struct store_progress){i + 1, MESSAGES, model->rows[0], .insert_count = MESSAGES};
    int64_t commits = metrics_get(&rig->metrics, METRIC_STORE_COMMITS);
    rig_run(rig, &(struct store_op){.kind = STORE_PROGRESS,
                                    .progress = {rig->generation, queues, LAGGARDS, .floor = MESSAGES}});
    rig_restart(rig);
    CU_ASSERT(metrics_get(&rig->metrics, METRIC_STORE_COMMITS) - commits >= LAGGARDS * MESSAGES / STEP_COST);
    CU_ASSERT_EQUAL(rig_count(rig, "backlog"), 0);
    CU_ASSERT_EQUAL(rig_count(rig, "runs"), LAGGARDS * (MESSAGES / RUN_ROWS + 1));
    REQUIRE(rig->queue_count == LAGGARDS);
    for (size_t i = 0; i < LAGGARDS; i++) {
        CU_ASSERT(rig->queues[i].rows == MESSAGES && rig->queues[i].cursor == MESSAGES);
        queues[i] = (struct store_progress){.queue = i + 1, .ended = true};
    }
    CU_ASSERT_EQUAL(rig_count(rig, "journal"), MESSAGES);
    rig_run(rig, &(struct store_op){
                     .kind = STORE_PROGRESS,
                     .progress = {.generation = rig->generation, .queues = queues, .queue_count = LAGGARDS}});
    CU_ASSERT(rig_await_count(rig, "journal", 0));
    rig_free(rig);
    free(model);
}

TEST(store_sqlite, scans_agree_with_a_naive_model_while_the_disk_fills_and_empties)
{
    struct rig *rig = rig_new_sqlite();
    char *flag = text_format("%s/full", rig->folder);

    faulty_disk_install(flag);
    rig_restart(rig);
    struct model *model = model_new(rig, 12);
    for (int round = 0; round < 160; round++) {
        if (round % 20 == 5)
            CU_ASSERT_EQUAL(symlink(".", flag), 0);
        if (round % 20 == 15) {
            CU_ASSERT_EQUAL(unlink(flag), 0);
            rig->skew += 1000;
        }
        CU_ASSERT(run_batch(model));
    }
    CU_ASSERT(metrics_get(&rig->metrics, METRIC_STORE_FAILURES) > 0);
    model_finish(model);
    faulty_disk_remove();
    free(flag);
}
