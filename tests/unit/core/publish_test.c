/* Publishing: the answer follows the commit, and a publication is taken whole or refused whole. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "core/publish_documents.h"

#include <sched.h>

static struct broker_rig *start_with_subscriber(const char *members)
{
    struct broker_rig *rig = broker_rig_new();

    rig->settings->qos_allow_reject = true;
    broker_rig_start(rig, false);
    resource_unref(broker_rig_subscribe(rig, "news", members));
    return rig;
}

static void publish_while_the_store_is_held(struct broker_rig *rig, struct test_publication *call)
{
    rig->script.hold = true;
    broker_rig_begin_publishing(rig, call);
    while (!rig->script.holding)
        loop_turn(rig->loop);
    while (loop_turn(rig->loop))
        ;
}

static enum error_code publish_with_key(struct broker_rig *rig, const char *names, const char *key)
{
    struct test_publication call;

    test_publication_init(&call, "news", names, NULL);
    call.publication.idempotency_key = key;
    broker_rig_begin_publishing(rig, &call);
    return broker_rig_end_publishing(rig, &call);
}

TEST(publish, a_payload_that_a_selector_cannot_read_is_counted)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, false);
    struct resource *subscription = broker_rig_subscribe(rig, "news", "{}");
    broker_rig_update(rig, subscription, "{\"filter\": [{\"kind\": \"selector\", \"text\": \"not(@n)\"}]}");
    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "a undeclared:b c"), ERROR_NONE);
    CHECK_TEXT(broker_rig_in_flight(rig), "a c");
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_PAYLOADS_UNREADABLE), 1);
    resource_unref(subscription);
    broker_rig_free(rig);
}

TEST(publish, nobody_hears_of_a_message_before_its_commit)
{
    struct broker_rig *rig = start_with_subscriber("{}");
    struct test_publication call;

    test_publication_init(&call, "news", "a", NULL);
    publish_while_the_store_is_held(rig, &call);
    CU_ASSERT_FALSE(call.answered);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    rig->script.hold = false;
    CU_ASSERT_EQUAL(broker_rig_end_publishing(rig, &call), ERROR_NONE);
    CHECK_TEXT(broker_rig_in_flight(rig), "a");
    broker_rig_free(rig);
}

TEST(publish, best_effort_does_not_wait_for_the_store)
{
    struct broker_rig *rig = start_with_subscriber("{}");
    struct message_qos qos = {0};
    struct test_publication durable;
    struct test_publication quick;

    REQUIRE(message_qos_set(&qos, "EventReliability", "BestEffort", NULL));
    test_publication_init(&durable, "other", "a", NULL);
    publish_while_the_store_is_held(rig, &durable);
    test_publication_init(&quick, "news", "b", &qos);
    broker_rig_begin_publishing(rig, &quick);
    while (loop_turn(rig->loop))
        ;
    CU_ASSERT(quick.answered && !durable.answered);
    CHECK_TEXT(broker_rig_in_flight(rig), "b");
    rig->script.hold = false;
    CU_ASSERT_EQUAL(broker_rig_end_publishing(rig, &durable), ERROR_NONE);
    CU_ASSERT_EQUAL(broker_rig_end_publishing(rig, &quick), ERROR_NONE);
    broker_rig_free(rig);
}

TEST(publish, a_failed_commit_delivers_nothing_now_or_later)
{
    struct broker_rig *rig = start_with_subscriber("{}");

    rig->script.fail = true;
    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "a b"), ERROR_UNAVAILABLE);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_MESSAGES_REFUSED), 2);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_restart(rig);
    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "c"), ERROR_NONE);
    CHECK_TEXT(broker_rig_in_flight(rig), "c");
    broker_rig_free(rig);
}

TEST(publish, a_publication_that_does_not_fit_whole_leaves_nothing_and_holds_no_room)
{
    struct broker_rig *rig = start_with_subscriber(
        "{\"policy\": {\"MaxEventsPerConsumer\": \"2\", \"DiscardPolicy\": \"RejectNewEvents\"}}");

    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "a b c"), ERROR_QUEUE_FULL);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "d e"), ERROR_NONE);
    CHECK_TEXT(broker_rig_in_flight(rig), "d e");
    broker_rig_free(rig);
}

TEST(publish, a_key_is_taken_once_until_its_window_has_passed)
{
    struct broker_rig *rig = start_with_subscriber("{\"paused\": true}");

    CU_ASSERT_EQUAL(publish_with_key(rig, "a", "key"), ERROR_NONE);
    broker_rig_restart(rig);
    broker_rig_advance(rig, rig->settings->qos_idempotency_window - 1);
    CU_ASSERT_EQUAL(publish_with_key(rig, "a", "key"), ERROR_NONE);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_MESSAGES_REPEATED), 1);
    broker_rig_advance(rig, 2);
    CU_ASSERT_EQUAL(publish_with_key(rig, "a", "key"), ERROR_NONE);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_MESSAGES_REPEATED), 1);
    broker_rig_free(rig);
}

TEST(publish, a_subscription_gets_only_what_follows_it_on_its_topic)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, false);
    broker_rig_publish(rig, "news", "early");
    resource_unref(broker_rig_subscribe(rig, "news", "{}"));
    broker_rig_publish(rig, "sport", "elsewhere");
    broker_rig_publish(rig, "news", "late");
    CHECK_TEXT(broker_rig_in_flight(rig), "late");
    broker_rig_free(rig);
}

struct builder {
    struct document_budget *budget;
    size_t bytes;
    pthread_t thread;
};

static void *take_room(void *context)
{
    const struct builder *builder = context;

    document_budget_take(builder->budget, builder->bytes);
    return NULL;
}

/* Returns the bytes that have been granted once the builder has its answer, or waits for it. */
static size_t ask_for_room(struct builder *builder, size_t ticket)
{
    size_t granted = 0;

    REQUIRE(pthread_create(&builder->thread, NULL, take_room, builder) == 0);
    for (bool asked = false; !asked; sched_yield()) {
        pthread_mutex_lock(&builder->budget->lock);
        asked = builder->budget->next_ticket > ticket;
        granted = builder->budget->bytes;
        pthread_mutex_unlock(&builder->budget->lock);
    }
    return granted;
}

TEST(publish, large_documents_wait_for_room_in_order_and_one_always_fits)
{
    const size_t mebibyte = (size_t)1 << 20;
    struct document_budget budget;
    struct builder large = {.budget = &budget, .bytes = 4 * mebibyte};
    struct builder small = {.budget = &budget, .bytes = mebibyte};

    document_budget_init(&budget);
    document_budget_take(&budget, 100 * mebibyte);
    document_budget_return(&budget, 100 * mebibyte);
    document_budget_take(&budget, 4 * mebibyte);
    CU_ASSERT_EQUAL(ask_for_room(&large, 2), 4 * mebibyte);
    CU_ASSERT_EQUAL(ask_for_room(&small, 3), 4 * mebibyte);
    document_budget_return(&budget, 4 * mebibyte);
    pthread_join(large.thread, NULL);
    pthread_join(small.thread, NULL);
    CU_ASSERT_EQUAL(budget.bytes, 5 * mebibyte);
    document_budget_fini(&budget);
}
