/* What dead letters cost their owners, and the store. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "core/delivery/dead_letter_note.h"

#include <semaphore.h>
#include <string.h>

enum {
    LARGE = 10000,
    MINUTE = 60000
};

struct reading {
    struct store_op op;
    sem_t done;
};

static void on_read(struct store_op *op)
{
    sem_post(&CONTAINER_OF(op, struct reading, op)->done);
}

/* First it lets a count that has begun pass its stages. */
static size_t count_notes(struct broker_rig *rig, const char *kind)
{
    struct reading reading = {
        .op = {.kind = STORE_NOTES,
               .done = on_read,
               .notes = {.kind = kind, .prefix = "", .limit = 99, .byte_limit = 1 << 20}}};

    for (int stage = 0; stage < 4; stage++)
        broker_rig_settle(rig);
    sem_init(&reading.done, 0, 0);
    store_submit(rig->store, &reading.op);
    while (sem_wait(&reading.done) != 0)
        ;
    sem_destroy(&reading.done);
    size_t count = reading.op.notes.count;
    store_op_fini(&reading.op);
    return count;
}

static void ignore(struct completion *completion)
{
    (void)completion;
}

static void purge(struct broker_rig *rig, const struct resource *subscription)
{
    struct dead_letters result = {.completion = {.loop = rig->loop, .done = ignore}};

    broker_purge_dead_letters(rig->broker, subscription->id, &result);
    count_notes(rig, NOTE_DEAD_LETTER);
    CU_ASSERT_EQUAL(result.count, 1);
}

static void pass_minutes(struct broker_rig *rig, int64_t minutes)
{
    count_notes(rig, NOTE_DEAD_LETTER);
    broker_rig_advance(rig, minutes * MINUTE);
}

static struct broker_rig *start_with_two_letters(struct resource *subscriptions[2])
{
    static char name[LARGE];
    struct broker_rig *rig = broker_rig_new();

    rig->settings->delivery_dead_letter_retention = INT64_C(60) * MINUTE;
    broker_rig_start(rig, false);
    for (int i = 0; i < 2; i++)
        subscriptions[i] = broker_rig_subscribe(rig, "news", "{\"policy\": {\"MaxAttempts\": \"1\"}}");
    memset(name, 'x', sizeof name - 1);
    broker_rig_publish(rig, "news", name);
    for (int i = 0; i < 2; i++)
        broker_rig_finish(rig, DELIVERY_REFUSED, 0);
    CU_ASSERT_EQUAL(count_notes(rig, NOTE_DEAD_LETTER), 2);
    return rig;
}

TEST(dead_letter, a_large_message_is_stored_once_and_goes_after_its_last_letter)
{
    struct resource *subscriptions[2];
    struct broker_rig *rig = start_with_two_letters(subscriptions);

    for (size_t i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(count_notes(rig, NOTE_DEAD_BODY), 1);
        CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DEAD_LETTER_BYTES) / LARGE, 1);
        purge(rig, subscriptions[i]);
        pass_minutes(rig, 12);
        resource_unref(subscriptions[i]);
    }
    CU_ASSERT_EQUAL(count_notes(rig, NOTE_DEAD_BODY), 0);
    CU_ASSERT_EQUAL(count_notes(rig, NOTE_RELEASED_BODY), 0);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DEAD_LETTER_BYTES), 0);
    broker_rig_free(rig);
}

TEST(dead_letter, one_that_has_expired_is_charged_no_longer)
{
    struct resource *subscriptions[2];
    struct broker_rig *rig = start_with_two_letters(subscriptions);

    CU_ASSERT(metrics_get(&rig->metrics, METRIC_DEAD_LETTER_BYTES) > LARGE);
    pass_minutes(rig, 71);
    CU_ASSERT_EQUAL(count_notes(rig, NOTE_DEAD_BODY), 0);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_DEAD_LETTER_BYTES), 0);
    resource_unref(subscriptions[0]);
    resource_unref(subscriptions[1]);
    broker_rig_free(rig);
}
