/* Pull delivery: the merge of a pull point's subscriptions, waiting, and acknowledgements. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A pull point that subscriptions to "news" and "sport" feed. */
static struct resource *start_with_pull_point(struct broker_rig *rig)
{
    broker_rig_start(rig, false);
    struct resource *pull_point = broker_rig_create_pull_point(rig);
    char *members = text_format("{\"pull_point\": \"%s\"}", pull_point->id);

    resource_unref(broker_rig_subscribe(rig, "news", members));
    resource_unref(broker_rig_subscribe(rig, "sport", members));
    free(members);
    return pull_point;
}

static const char *pull_now(struct broker_rig *rig, const struct resource *pull_point, size_t limit)
{
    struct test_pull call = {.pull.limit = limit};

    broker_rig_pull(rig, pull_point, &call);
    return broker_rig_pulled(rig, &call);
}

/* Acknowledges `batch`, and replaces it by the name of the new one. */
static const char *pull_acknowledged(struct broker_rig *rig, const struct resource *pull_point, char *batch)
{
    struct test_pull call = {.pull = {.limit = 2, .acknowledged = true}};

    text_copy(call.pull.acknowledge, PULL_BATCH_SIZE, batch);
    broker_rig_pull(rig, pull_point, &call);
    text_copy(batch, PULL_BATCH_SIZE, call.pull.batch);
    return broker_rig_pulled(rig, &call);
}

static void finish(struct broker_rig *rig, struct resource *pull_point)
{
    resource_unref(pull_point);
    broker_rig_free(rig);
}

TEST(pull, subscriptions_are_merged_in_the_order_of_publishing_also_from_the_store)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource *pull_point = start_with_pull_point(rig);

    broker_rig_publish(rig, "sport", "a");
    broker_rig_publish(rig, "news", "b c");
    broker_rig_publish(rig, "sport", "d e");
    broker_rig_publish(rig, "news", "f");
    CHECK_TEXT(pull_now(rig, pull_point, 2), "a b");
    broker_rig_restart(rig);
    CHECK_TEXT(pull_now(rig, pull_point, SIZE_MAX), "c d e f");
    CHECK_TEXT(pull_now(rig, pull_point, SIZE_MAX), "");
    finish(rig, pull_point);
}

TEST(pull, a_wait_ends_with_the_first_message_or_at_its_deadline)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource *pull_point = start_with_pull_point(rig);
    struct test_pull first = {.pull = {.limit = 10, .wait = 5000}};
    struct test_pull second = first;

    broker_rig_pull(rig, pull_point, &first);
    broker_rig_pull(rig, pull_point, &second);
    broker_rig_advance(rig, 4999);
    CHECK_TEXT(broker_rig_pulled(rig, &first), NULL);
    broker_rig_publish(rig, "news", "a");
    CHECK_TEXT(broker_rig_pulled(rig, &first), "a");
    CHECK_TEXT(broker_rig_pulled(rig, &second), NULL);
    broker_rig_advance(rig, 1);
    CHECK_TEXT(broker_rig_pulled(rig, &second), "");
    finish(rig, pull_point);
}

TEST(pull, a_cancelled_wait_takes_no_later_message)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource *pull_point = start_with_pull_point(rig);
    struct test_pull call = {.pull = {.limit = 10, .wait = 5000}};

    broker_rig_pull(rig, pull_point, &call);
    pull_cancel(&call.pull);
    broker_rig_settle(rig);
    broker_rig_publish(rig, "news", "a");
    CHECK_TEXT(broker_rig_pulled(rig, &call), "");
    CHECK_TEXT(pull_now(rig, pull_point, 10), "a");
    finish(rig, pull_point);
}

TEST(pull, a_batch_comes_again_until_it_is_acknowledged)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource *pull_point = start_with_pull_point(rig);
    char lost[PULL_BATCH_SIZE] = "";
    char batch[PULL_BATCH_SIZE] = "";

    broker_rig_publish(rig, "news", "a b c");
    CHECK_TEXT(pull_acknowledged(rig, pull_point, lost), "a b");
    CHECK_TEXT(pull_acknowledged(rig, pull_point, batch), "a b");
    CHECK_TEXT(pull_acknowledged(rig, pull_point, batch), "c");
    broker_rig_restart(rig);
    batch[0] = '\0';
    CHECK_TEXT(pull_acknowledged(rig, pull_point, batch), "c");
    CHECK_TEXT(pull_acknowledged(rig, pull_point, batch), "");
    finish(rig, pull_point);
}

TEST(pull, a_wait_fails_when_its_pull_point_is_destroyed)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource *pull_point = start_with_pull_point(rig);
    struct test_pull call = {.pull = {.limit = 10, .wait = 5000}};

    broker_rig_pull(rig, pull_point, &call);
    broker_destroy(rig->broker, RESOURCE_PULL_POINT, pull_point->id, END_REQUESTED, NULL);
    broker_rig_settle(rig);
    CHECK_TEXT(broker_rig_pulled(rig, &call), "");
    CU_ASSERT_EQUAL(call.pull.completion.error.code, ERROR_NOT_FOUND);
    finish(rig, pull_point);
}
