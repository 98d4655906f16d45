#include "../support/unit.h"

#include "base/connection_budget.h"

enum {
    SIZE = 120,
    ASKED = 200
};

struct stage {
    struct metrics metrics;
    struct connection_budget budget;
    struct permit_queue queue;
};

struct asker {
    struct permit_flow *flow;
    struct permit permits[ASKED];
};

static void ignore(struct permit *permit)
{
    (void)permit;
}

static const struct permit_calls calls = {.granted = ignore};

static void stage_init(struct stage *stage)
{
    *stage = (struct stage){.budget = {.purpose = "tests",
                                       .size = SIZE,
                                       .metrics = &stage->metrics,
                                       .used = METRIC_DELIVERIES_OPEN,
                                       .waiting = METRIC_DELIVERIES_WAITING}};
    connection_budget_init(&stage->budget);
    permit_queue_init(&stage->queue, &stage->budget, loop_new(&system_clock, 0));
}

static void stage_fini(struct stage *stage, struct asker *askers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t each = 0; each < ASKED; each++)
            permit_end(&askers[i].permits[each]);
        permit_flow_release(askers[i].flow);
    }
    CU_ASSERT_EQUAL(metrics_get(&stage->metrics, METRIC_DELIVERIES_OPEN), 0);
    CU_ASSERT_EQUAL(metrics_get(&stage->metrics, METRIC_DELIVERIES_WAITING), 0);
    loop_free(stage->queue.loop);
    permit_queue_fini(&stage->queue);
    connection_budget_fini(&stage->budget);
}

static int granted(const struct asker *asker)
{
    int count = 0;

    for (size_t i = 0; i < ASKED; i++)
        count += asker->permits[i].granted;
    return count;
}

static int ask_for_all(struct stage *stage, struct asker *asker, const char *owner, const char *host)
{
    *asker = (struct asker){.flow = permit_flow_acquire(&stage->queue, owner, host)};
    for (size_t i = 0; i < ASKED; i++)
        permit_ask(&asker->permits[i], asker->flow, &calls);
    return granted(asker);
}

TEST(connection_budget, one_owner_gets_a_third_for_one_host_and_half_in_all)
{
    struct stage stage;
    struct asker askers[3];

    stage_init(&stage);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[0], "ann", "a"), 40);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[1], "ann", "b"), 20);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[2], "bob", "c"), 20);
    stage_fini(&stage, askers, COUNT_OF(askers));
}

TEST(connection_budget, one_host_gets_half_and_then_one_for_each_further_owner)
{
    struct stage stage;
    struct asker askers[3];

    stage_init(&stage);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[0], "ann", "a"), 40);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[1], "bob", "a"), 20);
    CU_ASSERT_EQUAL(ask_for_all(&stage, &askers[2], NULL, "a"), 1);
    stage_fini(&stage, askers, COUNT_OF(askers));
}

TEST(connection_budget, in_any_order_it_is_never_overdrawn_and_no_owner_waits_with_nothing_while_any_is_free)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    static struct asker askers[16];
    struct stage stage;
    uint64_t seed = 1;

    stage_init(&stage);
    stage.budget.size = 7;
    for (size_t i = 0; i < COUNT_OF(askers); i++)
        askers[i] = (struct asker){.flow = permit_flow_acquire(&stage.queue, names[i / 4], names[i % 4])};
    for (int step = 0; step < 2000; step++) {
        struct asker *asker = &askers[unit_random(&seed, COUNT_OF(askers))];
        struct permit *permit = &asker->permits[unit_random(&seed, 2)];
        int held[4] = {0};
        bool waits[4] = {false};

        if (permit->flow)
            permit_end(permit);
        else
            permit_ask(permit, asker->flow, &calls);
        for (size_t i = 0; i < 2 * COUNT_OF(askers); i++) {
            permit = &askers[i / 2].permits[i % 2];
            held[i / 8] += permit->granted;
            waits[i / 8] |= permit->flow && !permit->granted;
        }
        int all = held[0] + held[1] + held[2] + held[3];
        REQUIRE(all <= 7 && all == metrics_get(&stage.metrics, METRIC_DELIVERIES_OPEN));
        for (size_t i = 0; i < COUNT_OF(held); i++)
            REQUIRE(all == 7 || held[i] || !waits[i]);
    }
    stage_fini(&stage, askers, COUNT_OF(askers));
}
