/* Slots that go to another node: it repeats only what was in flight, and two nodes never send at once. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

/* A node of a cluster, with "a" in flight and "b" behind it. */
static struct broker_rig *start_sending(void)
{
    struct broker_rig *rig = broker_rig_new();

    broker_rig_start(rig, true);
    resource_unref(broker_rig_subscribe(rig, "news", "{}"));
    broker_rig_publish(rig, "news", "a");
    broker_rig_publish(rig, "news", "b");
    CHECK_TEXT(broker_rig_in_flight(rig), "a");
    return rig;
}

static void raise_event(struct broker_rig *rig, enum scripted_event event)
{
    scripted_engine_raise(&rig->script, event);
    broker_rig_settle(rig);
}

TEST(handover, a_release_waits_for_the_request_in_flight_and_repeats_nothing)
{
    struct broker_rig *rig = start_sending();

    raise_event(rig, SCRIPTED_RELEASING);
    broker_rig_advance(rig, 1000);
    CU_ASSERT_EQUAL(rig->script.releases, 0);
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    broker_rig_advance(rig, 100);
    CU_ASSERT_EQUAL(rig->script.releases, 1);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_restart(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "b");
    broker_rig_free(rig);
}

TEST(handover, a_consumer_that_hangs_delays_a_release_by_two_seconds_and_loses_nothing)
{
    struct broker_rig *rig = start_sending();

    raise_event(rig, SCRIPTED_RELEASING);
    broker_rig_advance(rig, 2000);
    CU_ASSERT(rig->script.releases == 1 && rig->cancelled == 1);
    broker_rig_restart(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "a b");
    broker_rig_free(rig);
}

TEST(handover, a_node_that_has_lost_its_slots_stops_at_once_and_still_publishes)
{
    struct broker_rig *rig = start_sending();

    raise_event(rig, SCRIPTED_LOST);
    CU_ASSERT(rig->script.releases == 0 && rig->cancelled == 1);
    CU_ASSERT_EQUAL(broker_rig_publish(rig, "news", "c"), ERROR_NONE);
    broker_rig_advance(rig, 60000);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    broker_rig_restart(rig);
    CHECK_TEXT(broker_rig_in_flight(rig), "a b c");
    broker_rig_free(rig);
}

TEST(handover, nothing_is_sent_while_the_leases_may_have_run_out)
{
    struct broker_rig *rig = start_sending();

    rig->script.engine->lease_end = clock_steady(&rig->clock);
    broker_rig_finish(rig, DELIVERY_ACCEPTED, 0);
    broker_rig_advance(rig, 1000);
    CHECK_TEXT(broker_rig_in_flight(rig), "");
    rig->script.engine->lease_end = TIME_NEVER;
    broker_rig_advance(rig, 1000);
    CHECK_TEXT(broker_rig_in_flight(rig), "b");
    broker_rig_free(rig);
}
