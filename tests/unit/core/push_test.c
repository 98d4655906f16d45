/* Push delivery: order, batches, retries, and what a restart repeats. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "base/text.h"
#include "core/broker_private.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct broker_rig *start_with_subscriber(const char *members)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, false);
    resource_unref(broker_rig_subscribe(rig, "news", members));
    return rig;
}

TEST(push, what_arrives_during_a_request_forms_the_next_batches)
{
    struct broker_rig *rig = start_with_subscriber("{\"policy\": {\"MaximumBatchSize\": \"2\"}}");

    broker_rig_publish(rig, "news", "a");
    broker_rig_publish(rig, "news", "b c d");
    CHECK_TEXT(broker_rig_in_flight(rig), "a");
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    CHECK_TEXT(broker_rig_in_flight(rig), "b c");
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    CHECK_TEXT(broker_rig_in_flight(rig), "d");
    broker_rig_free(rig);
}

TEST(push, a_failed_batch_waits_as_long_as_the_consumer_asked_and_goes_first)
{
    struct broker_rig *rig = start_with_subscriber("{}");

    broker_rig_publish(rig, "news", "a");
    broker_rig_finish(rig, DELIVERY_FAILED, 90000);
    broker_rig_publish(rig, "news", "b");
    broker_rig_advance(rig, 89999);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_advance(rig, 1);
    CHECK_TEXT(broker_rig_in_flight(rig), "a b");
    broker_rig_free(rig);
}

TEST(push, a_paced_batch_leaves_when_it_is_full_or_due)
{
    struct broker_rig *rig =
        start_with_subscriber("{\"policy\": {\"MaximumBatchSize\": \"3\", \"PacingInterval\": \"PT5S\"}}");

    broker_rig_publish(rig, "news", "a b");
    broker_rig_advance(rig, 4999);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_advance(rig, 1);
    CHECK_TEXT(broker_rig_in_flight(rig), "a b");
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    broker_rig_publish(rig, "news", "c d e");
    CHECK_TEXT(broker_rig_in_flight(rig), "c d e");
    broker_rig_free(rig);
}

TEST(push, a_pause_holds_messages_until_the_resume)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, false);
    struct resource *subscription = broker_rig_subscribe(rig, "news", "{}");
    broker_rig_update(rig, subscription, "{\"paused\": true}");
    broker_rig_publish(rig, "news", "a b");
    broker_rig_advance(rig, 3600000);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_update(rig, subscription, "{\"paused\": false}");
    CHECK_TEXT(broker_rig_in_flight(rig), "a b");
    resource_unref(subscription);
    broker_rig_free(rig);
}

TEST(push, a_subscription_that_misses_a_message_because_the_clock_jumps_has_ended)
{
    for (int to_pull_point = 0; to_pull_point < 2; to_pull_point++) {
        struct broker_rig *rig = broker_rig_new();
        const int64_t hour = 3600000;

        broker_rig_start(rig, false);
        struct resource *pull_point = broker_rig_create_pull_point(rig);
        char *members =
            text_format("{\"expires\": %" PRId64 ", \"%s\": \"%s\"}", clock_wall(&rig->clock) + hour,
                        to_pull_point ? "pull_point" : "name", pull_point->id);
        struct resource *subscription = broker_rig_subscribe(rig, "news", members);

        rig->wall_error = 2 * hour;
        broker_rig_publish(rig, "news", "a");
        rig->wall_error = 0;
        broker_rig_advance(rig, 3000);
        CHECK_TEXT(broker_rig_in_flight(rig), "");
        CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DROPPED_ENDED), 1);
        CU_ASSERT_PTR_NULL(broker_find(rig->broker, RESOURCE_SUBSCRIPTION, subscription->id, NULL));
        resource_unref(subscription);
        resource_unref(pull_point);
        free(members);
        broker_rig_free(rig);
    }
}

TEST(push, a_message_that_expires_while_it_waits_is_counted_and_not_sent)
{
    struct broker_rig *rig = start_with_subscriber("{}");
    struct message_qos qos = {0};
    struct test_publication call;

    REQUIRE(message_qos_set(&qos, "Timeout", "PT1S", NULL));
    broker_rig_publish(rig, "news", "a");
    test_publication_init(&call, "news", "brief", &qos);
    broker_rig_begin_publishing(rig, &call);
    broker_rig_end_publishing(rig, &call);
    broker_rig_publish(rig, "news", "b");
    broker_rig_advance(rig, 1000);
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    CHECK_TEXT(broker_rig_in_flight(rig), "b");
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DROPPED_EXPIRED), 1);
    broker_rig_free(rig);
}

/* A consumer that refuses every batch with `poison` in it, or with "" all, for so many requests. Returns what
 * it accepted. */
static char *consume(struct broker_rig *rig, const char *poison, unsigned requests)
{
    struct buffer accepted = {0};

    for (unsigned i = 0; i < requests; i++) {
        broker_rig_advance(rig, rig->settings->delivery_longest_retry);
        if (!rig->delivery_count)
            continue;
        const char *batch = broker_rig_in_flight(rig);
        bool refuses = strstr(batch, poison) != NULL;

        if (!refuses)
            buffer_printf(&accepted, "%s ", batch);
        broker_rig_finish(rig, refuses ? DELIVERY_REFUSED : DELIVERY_ACCEPTED, 0);
    }
    char *text = text_duplicate(accepted.size ? accepted.data : "");
    buffer_fini(&accepted);
    return text;
}

TEST(push, one_refused_message_becomes_a_dead_letter_but_a_broken_consumer_loses_nothing)
{
    struct broker_rig *rig = start_with_subscriber("{}");

    broker_rig_publish(rig, "news", "a b x c");
    free(consume(rig, "", 40));
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DROPPED_DEAD_LETTER), 0);
    broker_rig_restart(rig);
    char *accepted = consume(rig, "x", 40);
    CHECK_TEXT(accepted, "a b c ");
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DROPPED_DEAD_LETTER), 1);
    free(accepted);
    broker_rig_free(rig);
}

/* The model is two numbers: whatever fails, hangs or restarts, the batch in flight begins with the first
 * message that has not been accepted, and has no gap. */
static void check_batch(struct broker_rig *rig, unsigned accepted)
{
    struct buffer expected = {0};

    REQUIRE(rig->delivery_count == 1);
    for (size_t i = 0; i < rig->deliveries[0]->count; i++)
        buffer_printf(&expected, "%sm%zu", i ? " " : "", accepted + i);
    CHECK_TEXT(broker_rig_in_flight(rig), expected.data);
    buffer_fini(&expected);
}

TEST(push, any_run_of_failures_and_restarts_delivers_each_message_once_in_order)
{
    static const enum delivery_outcome outcomes[] = {DELIVERY_ACCEPTED, DELIVERY_FAILED,
                                                     DELIVERY_UNREACHABLE};

    for (uint64_t first_seed = 1; first_seed <= 4; first_seed++) {
        struct broker_rig *rig = start_with_subscriber("{\"policy\": {\"MaximumBatchSize\": \"3\"}}");
        uint64_t seed = first_seed;
        unsigned published = 0;
        unsigned accepted = 0;

        for (unsigned step = 0; step < 150 || accepted < published; step++) {
            uint32_t choice = step < 150 ? unit_random(&seed, 20) : 18 + step % 2;
            char name[16];

            REQUIRE(step < 1000);
            if (choice == 0) {
                broker_rig_restart(rig);
            } else if (choice < 9) {
                (void)snprintf(name, sizeof name, "m%u", published++);
                CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", name), ERROR_NONE);
            } else if (choice % 2) {
                broker_rig_advance(rig, rig->settings->delivery_longest_retry);
            } else if (rig->delivery_count) {
                enum delivery_outcome outcome = outcomes[step < 150 ? unit_random(&seed, 3) : 0];

                check_batch(rig, accepted);
                accepted += outcome == DELIVERY_ACCEPTED ? (unsigned)rig->deliveries[0]->count : 0;
                broker_rig_finish(rig, outcome, 0);
            }
        }
        broker_rig_restart(rig);
        CHECK_TEXT(broker_rig_in_flight(rig), "");
        broker_rig_free(rig);
    }
}

static void publish_hundreds(struct broker_rig *rig, const char *topic)
{
    for (int i = 0; i < 70; i++)
        CU_ASSERT_EQUAL(broker_rig_publish(rig, topic, "a b c d e f g h i j k l m n o p"), ERROR_NONE);
}

TEST(push, between_sweeps_the_floor_rises_as_far_as_messages_are_delivered)
{
    struct broker_rig *rig = start_with_subscriber("{}");
    const struct shard *shard = &rig->broker->shards.items[0];

    broker_rig_publish(rig, "news", "late");
    uint64_t late = rig->broker->shards.dispatched;
    publish_hundreds(rig, "unread");
    CU_ASSERT_EQUAL(shard->floor, late - 1);
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    publish_hundreds(rig, "unread");
    CU_ASSERT(shard->floor > rig->broker->shards.dispatched - 1000);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_STORE_BACKLOG_WRITES), 1); /* a cursor, and no row */
    broker_rig_free(rig);
}
