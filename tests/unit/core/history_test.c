/* Replays from the history, held against a naive model: a list of all that was ever published. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/history.h"
#include "topic/dialect.h"
#include "topic/expression.h"
#include "xml/times.h"

#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEEDS = 36,
    STEPS = 40,
    MOST_MESSAGES = 4000,
    MOST_CALLS = 200,
    HOUR = 3600 * 1000
};

enum reader {
    PUSH,
    PULL,
    LOCAL_PULL,
    READERS
};

/* When a publication is matched, while the subscription is on its way into the store. */
enum race {
    BEFORE_THE_START_IS_FOUND,
    IN_THE_SAME_COMMIT,
    DURING_ITS_COMMIT,
    RACES
};

enum owed {
    NOT_OWED,
    OWED_BY_REPLAY,
    OWED_LIVE
};

static const char *const topics[] = {"kept", "also", "unkept"};

struct published {
    char id[MESSAGE_ID_SIZE];
    int64_t time;
    unsigned topic;
    enum owed owed;
};

struct model {
    struct broker_rig *rig;
    uint64_t seed;
    enum reader reader;
    bool one_topic;
    bool subscribed;
    struct resource *pull_point;
    struct resource *subscription;
    struct published messages[MOST_MESSAGES];
    size_t count;
    size_t raced_until; /* up to here it is not known whether a message comes by the replay or live */
    struct test_publication calls[MOST_CALLS];
    size_t call_count;
};

static void keep_topics(struct broker_rig *rig, int64_t keep, int64_t max_bytes)
{
    struct history_rule rule = {"test", topic_expression_parse_configured("kept|also", NULL, NULL), keep,
                                max_bytes};

    broker_set_histories(rig->broker, &rule, 1);
    topic_expression_unref(rule.topics);
}

static bool is_selected(const struct model *model, const struct published *message)
{
    return !model->one_topic || message->topic == 0;
}

static void begin_publishing(struct model *model, unsigned topic, size_t count)
{
    struct test_publication *call = &model->calls[model->call_count++];
    struct buffer names = {0};

    for (size_t i = 0; i < count; i++)
        buffer_printf(&names, "m%zu ", model->count + i);
    test_publication_init(call, topics[topic], names.data, NULL);
    broker_rig_begin_publishing(model->rig, call);
    for (size_t i = 0; i < count; i++) {
        struct published *message = &model->messages[model->count++];

        *message = (struct published){.time = call->messages[i]->published, .topic = topic};
        memcpy(message->id, call->messages[i]->id, sizeof message->id);
        message->owed = model->subscribed && is_selected(model, message) ? OWED_LIVE : NOT_OWED;
    }
    buffer_fini(&names);
}

static void end_publishing(struct model *model)
{
    while (model->call_count > 0)
        CU_ASSERT_EQUAL(broker_rig_end_publishing(model->rig, &model->calls[--model->call_count]),
                        ERROR_NONE);
}

static void publish(struct model *model, size_t calls)
{
    for (size_t i = 0; i < calls; i++) {
        model->rig->elapsed += unit_random(&model->seed, 3);
        begin_publishing(model, unit_random(&model->seed, COUNT_OF(topics)),
                         1 + unit_random(&model->seed, RIG_MOST_MESSAGES));
    }
    end_publishing(model);
}

/* Picks a place, and marks what a replay from there owes. */
static void choose_start(struct model *model, char start[START_FROM_SIZE])
{
    size_t first = unit_random(&model->seed, (uint32_t)model->count);
    uint32_t kind = unit_random(&model->seed, 3);
    int64_t time = INT64_MIN;

    if (kind == 0 && model->messages[first].topic != 2) {
        text_copy(start, START_FROM_SIZE, model->messages[first++].id);
    } else {
        time = kind == 1 ? model->messages[first].time : INT64_MIN;
        if (kind == 1)
            xsd_format_time(start, time);
        else
            text_copy(start, START_FROM_SIZE, "Earliest");
        first = 0;
    }
    for (size_t i = 0; i < model->count; i++) {
        struct published *message = &model->messages[i];
        bool replayed =
            i >= first && message->time >= time && message->topic != 2 && is_selected(model, message);

        if (message->owed != OWED_LIVE)
            message->owed = replayed ? OWED_BY_REPLAY : NOT_OWED;
    }
}

/* An operation that keeps the store's thread until it is let go. */
struct halt {
    struct store_op op;
    sem_t reached;
    sem_t released;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        ;
}

static void stand_still(struct store_op *op)
{
    struct halt *halt = CONTAINER_OF(op, struct halt, op);

    sem_post(&halt->reached);
    await(&halt->released);
}

static void submit_halt(struct broker_rig *rig, struct halt *halt)
{
    halt->op = (struct store_op){.kind = STORE_SYNC, .done = stand_still};
    sem_init(&halt->reached, 0, 0);
    sem_init(&halt->released, 0, 0);
    store_submit(rig->store, &halt->op);
}

static void ignore(struct completion *completion)
{
    (void)completion;
}

static struct resource *outcome(struct broker_rig *rig, struct resource_result *result)
{
    /* Finding the start and writing the record are two turns of the store. */
    broker_rig_settle(rig);
    broker_rig_settle(rig);
    return result->resource;
}

static json_t *subscription_record(struct model *model, const char *start)
{
    json_t *record = json_pack("{s[{ssssss}] s{ss}}", "filter", "kind", "topic", "text",
                               model->one_topic ? "kept" : "kept|also|unkept", "dialect",
                               TOPIC_DIALECT_FULL_URI, "policy", "StartFrom", start);

    json_object_update_new(
        record, model->pull_point ? json_pack("{ss}", "pull_point", model->pull_point->id)
                                  : json_pack("{ssss}", "sink", "test", "consumer", "http://127.0.0.1:1/"));
    return record;
}

static void subscribe_in_a_race(struct model *model, enum race race)
{
    struct broker_rig *rig = model->rig;
    struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};
    struct halt gate;
    struct halt halt;
    char start[START_FROM_SIZE];

    choose_start(model, start);
    submit_halt(rig, &gate); /* so that the next operations share a batch */
    await(&gate.reached);
    if (race == BEFORE_THE_START_IS_FOUND)
        submit_halt(rig, &halt);
    rig->script.hold = race == DURING_ITS_COMMIT;
    broker_create_take(rig->broker, RESOURCE_SUBSCRIPTION, subscription_record(model, start), &result);
    if (race == IN_THE_SAME_COMMIT)
        submit_halt(rig, &halt);
    sem_post(&gate.released);
    if (race != DURING_ITS_COMMIT)
        await(&halt.reached);
    while (race == DURING_ITS_COMMIT && !rig->script.holding)
        sched_yield();
    model->subscribed = true;
    begin_publishing(model, 0, 3);
    model->raced_until = model->count;
    rig->script.hold = false;
    if (race != DURING_ITS_COMMIT)
        sem_post(&halt.released);
    end_publishing(model);
    model->subscription = outcome(rig, &result);
    CHECK_TEXT(result.completion.error.text, "");
    REQUIRE(model->subscription);
}

static struct published *next_owed(struct model *model)
{
    for (enum owed owed = OWED_BY_REPLAY; owed <= OWED_LIVE; owed++)
        for (size_t i = 0; i < model->count; i++)
            if (model->messages[i].owed == owed)
                return &model->messages[i];
    return NULL;
}

static void expect(struct model *model, const char *names)
{
    for (const char *name = strchr(names, 'm'); name; name = strchr(name + 1, 'm')) {
        struct published *next = next_owed(model);
        long number = strtol(name + 1, NULL, 10);

        if (!next || next - model->messages != number)
            printf("\ngot m%ld, and expected m%td\n", number, next ? next - model->messages : -1);
        REQUIRE(next && next - model->messages == number);
        next->owed = NOT_OWED;
    }
}

/* Returns whether anything came. */
static bool receive(struct model *model)
{
    struct broker_rig *rig = model->rig;
    struct test_pull call = {.pull.limit = 1 + unit_random(&model->seed, 300)};

    if (model->reader != PUSH) {
        broker_rig_pull(rig, model->pull_point, &call);
        const char *names = broker_rig_pulled(rig, &call);
        REQUIRE(names);
        expect(model, names);
        return *names;
    }
    if (!rig->delivery_count)
        broker_rig_advance(rig, rig->settings->delivery_longest_retry);
    if (!rig->delivery_count)
        return false;
    expect(model, broker_rig_in_flight(rig));
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    return true;
}

static void fail_delivery(struct broker_rig *rig)
{
    if (rig->delivery_count)
        broker_rig_finish(rig, DELIVERY_UNREACHABLE, 0);
}

static void rewind_subscription(struct model *model)
{
    struct resource_result result = {.completion = {.loop = model->rig->loop, .done = ignore}};
    char start[START_FROM_SIZE];

    if (model->messages[model->raced_until - 1].owed == OWED_LIVE)
        return;
    fail_delivery(model->rig);
    choose_start(model, start);
    broker_rewind(model->rig->broker, model->subscription, start, &result);
    REQUIRE(outcome(model->rig, &result));
    resource_unref(result.resource);
}

static void find_again(struct broker_rig *rig, struct resource **resource)
{
    struct resource *former = *resource;

    *resource = former ? broker_find(rig->broker, former->kind, former->id, NULL) : NULL;
    REQUIRE(!former == !*resource);
    resource_unref(former);
}

static void restart(struct model *model)
{
    broker_rig_restart(model->rig);
    keep_topics(model->rig, INT64_C(1000) * HOUR, 0);
    find_again(model->rig, &model->subscription);
    find_again(model->rig, &model->pull_point);
}

static void take_step(struct model *model)
{
    uint32_t choice = unit_random(&model->seed, 20);

    if (choice < 4)
        publish(model, 1);
    else if (choice < 6)
        broker_rig_advance(model->rig, 1100);
    else if (choice < 8)
        fail_delivery(model->rig);
    else if (choice == 8 && model->reader != LOCAL_PULL)
        restart(model);
    else if (choice == 9 && model->reader != LOCAL_PULL)
        rewind_subscription(model);
    else
        receive(model);
}

static void run_model(unsigned number)
{
    struct model *model = memory_new(sizeof *model);
    struct broker_rig *rig = model->rig = broker_rig_new();
    enum race race = number / READERS % RACES;

    model->seed = number + 1;
    model->reader = number % READERS;
    model->one_topic = unit_random(&model->seed, 3) == 0;
    broker_rig_start(rig, false);
    keep_topics(rig, INT64_C(1000) * HOUR, 0);
    if (model->reader != PUSH) {
        struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};

        broker_create_take(rig->broker, RESOURCE_PULL_POINT,
                           json_pack("{sb}", "local", model->reader == LOCAL_PULL), &result);
        model->pull_point = outcome(rig, &result);
    }
    publish(model, unit_random(&model->seed, 2) ? MOST_CALLS : 1 + unit_random(&model->seed, 20));
    subscribe_in_a_race(
        model, model->reader == LOCAL_PULL && race == DURING_ITS_COMMIT ? BEFORE_THE_START_IS_FOUND : race);
    for (unsigned step = 0; step < STEPS; step++)
        take_step(model);
    while (receive(model))
        ;
    CU_ASSERT_PTR_NULL(next_owed(model));
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_REPLAYS), 0);
    resource_unref(model->subscription);
    resource_unref(model->pull_point);
    broker_rig_free(rig);
    free(model);
}

TEST(history, a_replay_joins_the_live_flow_with_no_gap_and_no_repeat)
{
    for (unsigned number = 0; number < SEEDS; number++)
        run_model(number);
}

static struct broker_rig *start_keeping(int64_t keep)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, false);
    keep_topics(rig, keep, 0);
    return rig;
}

static void publish_with(struct broker_rig *rig, const char *names, const char *quality, const char *value)
{
    struct message_qos qos = {0};
    struct test_publication call;

    REQUIRE(message_qos_set(&qos, quality, value, NULL));
    test_publication_init(&call, "kept", names, &qos);
    broker_rig_begin_publishing(rig, &call);
    CU_ASSERT_EQUAL(broker_rig_end_publishing(rig, &call), ERROR_NONE);
}

static void subscribe_from_earliest(struct broker_rig *rig)
{
    struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};
    struct model *model = memory_new(sizeof *model);

    broker_create_take(rig->broker, RESOURCE_SUBSCRIPTION, subscription_record(model, "Earliest"), &result);
    REQUIRE(outcome(rig, &result));
    resource_unref(result.resource);
    free(model);
}

/* The store removes between two batches. */
static void age(struct broker_rig *rig, int64_t milliseconds)
{
    broker_rig_advance(rig, milliseconds);
    broker_rig_settle(rig);
}

TEST(history, a_replayed_message_keeps_its_start_time_and_its_expiry)
{
    struct broker_rig *rig = start_keeping(HOUR);
    char later[XSD_TIME_SIZE];

    publish_with(rig, "gone", "Timeout", "PT1S");
    publish_with(rig, "held", "StartTime", xsd_format_time(later, clock_wall(&rig->clock) + 600000));
    publish_with(rig, "brief", "Timeout", "PT10S");
    publish_with(rig, "unstored", "EventReliability", "BestEffort");
    broker_rig_publish(rig, "kept", "plain");
    broker_rig_advance(rig, 2000);
    subscribe_from_earliest(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "brief plain");
    fail_delivery(rig);
    broker_rig_advance(rig, 100000);
    CHECK_TEXT(broker_rig_in_flight(rig), "plain");
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    broker_rig_restart(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_advance(rig, 500000);
    CHECK_TEXT(broker_rig_in_flight(rig), "held");
    broker_rig_free(rig);
}

TEST(history, messages_go_at_their_age)
{
    struct broker_rig *rig = start_keeping(HOUR);

    broker_rig_publish(rig, "kept", "old");
    age(rig, HOUR / 2);
    broker_rig_publish(rig, "also", "young");
    age(rig, HOUR / 2 - 1000);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_MESSAGES), 2);
    age(rig, 1000);
    subscribe_from_earliest(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "young");
    broker_rig_free(rig);
}

TEST(history, one_that_is_no_longer_configured_stays_for_a_day)
{
    struct broker_rig *rig = start_keeping(INT64_C(1000) * HOUR);

    broker_rig_publish(rig, "kept", "a b");
    age(rig, 1000);
    broker_set_histories(rig->broker, NULL, 0);
    age(rig, 1000);
    age(rig, INT64_C(23) * HOUR);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_MESSAGES), 2);
    age(rig, HOUR);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_REMOVED), 2);
    broker_rig_free(rig);
}

TEST(history, a_replay_that_the_removal_overtakes_says_so)
{
    struct broker_rig *rig = start_keeping(HOUR);
    struct model *model = memory_new(sizeof *model);

    model->rig = rig;
    for (size_t i = 0; i < MOST_CALLS; i++)
        begin_publishing(model, 0, RIG_MOST_MESSAGES);
    end_publishing(model);
    subscribe_from_earliest(rig);
    while (metrics_get(&rig->metrics, METRIC_HISTORY_REMOVED) < (int64_t)model->count)
        age(rig, HOUR);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_OVERTAKEN), 0);
    while (rig->delivery_count)
        broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_OVERTAKEN), 1);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_REPLAYS), 0);
    broker_rig_free(rig);
    free(model);
}

TEST(history, one_that_is_overtaken_before_its_first_page_says_so_too)
{
    struct broker_rig *rig = start_keeping(HOUR);
    struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};
    struct model *model = memory_new(sizeof *model);
    struct test_pull call = {.pull.limit = 10};

    broker_rig_publish(rig, "kept", "old");
    age(rig, HOUR - 30000);
    broker_rig_publish(rig, "kept", "young");
    model->pull_point = broker_rig_create_pull_point(rig);
    broker_create_take(rig->broker, RESOURCE_SUBSCRIPTION, subscription_record(model, "Earliest"), &result);
    REQUIRE(outcome(rig, &result));
    age(rig, 30000);
    broker_rig_pull(rig, model->pull_point, &call);
    CHECK_TEXT(broker_rig_pulled(rig, &call), "young");
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_HISTORY_OVERTAKEN), 1);
    resource_unref(result.resource);
    resource_unref(model->pull_point);
    broker_rig_free(rig);
    free(model);
}
