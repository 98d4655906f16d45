/* The history's two indexes, held against a list of all that was written, while rows come and go. */
#include "../support/store_rig.h"
#include "../support/unit.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    TOPICS = 40,
    ROUNDS = 60,
    LARGEST_WRITE = 1500,
    KEPT = 20000, /* messages, of one byte each */
    PAGE = 300,
};

struct model {
    struct rig *rig;
    uint64_t seed;
    uint64_t topic_at[ROUNDS * LARGEST_WRITE + 1];
    uint64_t last;
};

static uint64_t any_topic(struct model *model)
{
    return (1 + unit_random(&model->seed, TOPICS)) * UINT64_C(0x9E3779B97F4A7C15);
}

static uint64_t last_removed(const struct model *model)
{
    return model->last > KEPT ? model->last - KEPT : 0;
}

static char *id_at(uint64_t position)
{
    return text_format("id%llu", (unsigned long long)position);
}

static void write_some(struct model *model)
{
    size_t count = 1 + unit_random(&model->seed, LARGEST_WRITE);
    struct store_message *messages = memory_array(count, sizeof *messages);
    struct store_op op = {.kind = STORE_WRITE, .write = {.messages = messages, .message_count = count}};

    for (size_t i = 0; i < count; i++) {
        model->topic_at[++model->last] = any_topic(model);
        messages[i] = (struct store_message){
            .data = "x",
            .size = 1,
            .filing = {.history = 1, model->topic_at[model->last], .id = id_at(model->last)}};
    }
    REQUIRE(rig_run(model->rig, &op) == ERROR_NONE && messages[count - 1].position == model->last);
    for (size_t i = 0; i < count; i++)
        free((void *)messages[i].filing.id);
    free(messages);
}

/* Setting the limits makes a step of removal due. */
static void await_removal(struct model *model)
{
    do {
        store_limit_histories(model->rig->store, &(struct store_history_limits){1, .max_bytes = KEPT}, 1);
        REQUIRE(rig_run(model->rig, &(struct store_op){.kind = STORE_SYNC}) == ERROR_NONE);
    } while (metrics_get(&model->rig->metrics, METRIC_HISTORY_REMOVED) < (int64_t)last_removed(model));
}

static void check_topic(struct model *model, uint64_t topic)
{
    uint64_t position = last_removed(model);

    for (uint64_t after = 0; after < model->last;) {
        struct store_op op = {.kind = STORE_HISTORY,
                              .history = {topic, after, model->last, PAGE, .byte_limit = SIZE_MAX}};
        size_t found = 0;

        REQUIRE(rig_run(model->rig, &op) == ERROR_NONE);
        for (after = op.history.end; position < after;)
            if (model->topic_at[++position] == topic)
                REQUIRE(found < op.history.count && op.history.rows[found++].position == position);
        CU_ASSERT_EQUAL(found, op.history.count);
        store_op_fini(&op);
    }
}

static void check_id(struct model *model, uint64_t position)
{
    char *id = id_at(position);
    struct store_op op = {.kind = STORE_SEEK, .seek.id = id};
    bool is_kept = position > last_removed(model);

    CU_ASSERT_EQUAL(rig_run(model->rig, &op), is_kept ? ERROR_NONE : ERROR_NOT_FOUND);
    CU_ASSERT_EQUAL(op.seek.position, is_kept ? position : 0);
    free(id);
}

TEST(store, each_kept_message_is_found_by_its_topic_once_and_by_its_id)
{
    struct model *model = memory_new(sizeof *model);
    struct rig *rig = model->rig = rig_new();

    model->seed = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_some(model);
        await_removal(model);
        check_topic(model, any_topic(model));
        check_id(model, model->last);
        for (unsigned i = 0; i < 20; i++)
            check_id(model, 1 + unit_random(&model->seed, model->last));
        if (round == 10)
            rig_restart(rig);
    }
    if (!rig->settings->store_url) {
        CU_ASSERT(rig_count(rig, "history_topics JOIN history USING (position)") > KEPT / 2);
        CU_ASSERT(rig_count(rig, "history_removed") < (int64_t)last_removed(model) / 2);
        CU_ASSERT_EQUAL(rig_count(rig, "history_topics WHERE position NOT IN (SELECT position FROM history)"
                                       " AND position NOT IN (SELECT position FROM history_removed)"),
                        0);
    }
    rig_free(rig);
    free(model);
}
