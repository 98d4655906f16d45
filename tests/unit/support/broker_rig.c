#include "broker_rig.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/dialect.h"
#include "unit.h"

#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_TEST_SECONDS = 120
};

static const int64_t first_wall_time = INT64_C(1700000000000);

static int64_t wall(const struct clock *clock)
{
    const struct broker_rig *rig = (const struct broker_rig *)clock;

    return first_wall_time + rig->elapsed + rig->wall_error;
}

static int64_t steady(const struct clock *clock)
{
    return 1 + ((const struct broker_rig *)clock)->elapsed;
}

static void on_send(struct sink *sink, struct delivery *delivery)
{
    struct broker_rig *rig = CONTAINER_OF(sink, struct broker_rig, sink);

    REQUIRE(rig->delivery_count < RIG_MOST_DELIVERIES);
    rig->deliveries[rig->delivery_count++] = delivery;
}

static void forget_delivery(struct broker_rig *rig, const struct delivery *delivery)
{
    size_t kept = 0;

    for (size_t i = 0; i < rig->delivery_count; i++)
        if (rig->deliveries[i] != delivery)
            rig->deliveries[kept++] = rig->deliveries[i];
    CU_ASSERT_EQUAL(kept + 1, rig->delivery_count);
    rig->delivery_count = kept;
}

static void on_cancel(struct sink *sink, struct delivery *delivery)
{
    struct broker_rig *rig = CONTAINER_OF(sink, struct broker_rig, sink);

    forget_delivery(rig, delivery);
    rig->cancelled++;
}

struct broker_rig *broker_rig_new(void)
{
    struct broker_rig *rig = memory_new(sizeof *rig);
    const char *temporary = getenv("TMPDIR");

    alarm(LONGEST_TEST_SECONDS); /* a core that waits for the stopped clock would never return */
    rig->clock = (struct clock){wall, steady};
    rig->sink = (struct sink){.name = "test", .send = on_send, .cancel = on_cancel};
    rig->folder = text_format("%s/wsnd-coreXXXXXX", temporary ? temporary : "/tmp");
    REQUIRE(mkdtemp(rig->folder));
    rig->settings = settings_new();
    free(rig->settings->store_data);
    rig->settings->store_data = text_format("%s/data", rig->folder);
    return rig;
}

void broker_rig_start(struct broker_rig *rig, bool shared)
{
    struct error error = {0};

    rig->loop = loop_new(&rig->clock, 0);
    rig->pool = pool_new(0);
    rig->store = store_open(rig->settings, &rig->clock, &rig->metrics, &error);
    struct topic_definitions *definitions = topic_definitions_load(rig->settings, &error);
    CHECK_TEXT(error.text, "");
    REQUIRE(rig->store && definitions);
    scripted_engine_install(&rig->script, rig->store, shared);

    const struct broker_wiring wiring = {.settings = rig->settings,
                                         .clock = &rig->clock,
                                         .metrics = &rig->metrics,
                                         .store = rig->store,
                                         .pool = rig->pool,
                                         .loops = &rig->loop,
                                         .loop_count = 1};
    rig->broker = broker_new_take(&wiring, definitions);
    broker_add_sink(rig->broker, &rig->sink);
    REQUIRE(broker_start(rig->broker, &error));
    broker_rig_settle(rig);
}

struct stopping {
    struct broker *broker;
    atomic_bool done;
};

static void *stop_broker(void *argument)
{
    struct stopping *stopping = argument;

    broker_drain(stopping->broker);
    broker_stop(stopping->broker, 0);
    stopping->done = true;
    return NULL;
}

static void stop(struct broker_rig *rig)
{
    struct stopping stopping = {.broker = rig->broker};
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, stop_broker, &stopping) == 0);
    while (!stopping.done)
        if (!loop_turn(rig->loop))
            sched_yield();
    pthread_join(thread, NULL);
    CU_ASSERT_EQUAL(rig->delivery_count, 0);
    pool_free(rig->pool);
    broker_free(rig->broker);
    store_free(rig->store);
    loop_free(rig->loop);
}

void broker_rig_restart(struct broker_rig *rig)
{
    stop(rig);
    broker_rig_start(rig, false);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void broker_rig_free(struct broker_rig *rig)
{
    stop(rig);
    CU_ASSERT_EQUAL(nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    settings_free(rig->settings);
    buffer_fini(&rig->text);
    free(rig->folder);
    free(rig);
    alarm(0);
}

struct barrier {
    struct store_op op;
    sem_t passed;
};

static void pass(struct store_op *op)
{
    sem_post(&CONTAINER_OF(op, struct barrier, op)->passed);
}

static void await_store(struct broker_rig *rig, enum store_kind kind)
{
    struct barrier barrier = {.op = {.kind = kind, .done = pass}};

    sem_init(&barrier.passed, 0, 0);
    store_submit(rig->store, &barrier.op);
    while (sem_wait(&barrier.passed) != 0)
        ;
    sem_destroy(&barrier.passed);
}

/* The store keeps two orders, so an operation of each kind has to pass. */
void broker_rig_settle(struct broker_rig *rig)
{
    do {
        await_store(rig, STORE_PROGRESS);
        await_store(rig, STORE_SYNC);
    } while (loop_turn(rig->loop));
}

void broker_rig_advance(struct broker_rig *rig, int64_t milliseconds)
{
    rig->elapsed += milliseconds;
    broker_rig_settle(rig);
}

static void ignore(struct completion *completion)
{
    (void)completion;
}

static struct resource *create(struct broker_rig *rig, enum resource_kind kind, json_t *record)
{
    struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};

    broker_create_take(rig->broker, kind, record, &result);
    broker_rig_settle(rig);
    CHECK_TEXT(result.completion.error.text, "");
    REQUIRE(result.resource);
    return result.resource;
}

struct resource *broker_rig_subscribe(struct broker_rig *rig, const char *topic, const char *members)
{
    json_t *record = json_loads(members, 0, NULL);

    REQUIRE(record);
    json_object_set_new(
        record, "filter",
        json_pack("[{ssssss}]", "kind", "topic", "text", topic, "dialect", TOPIC_DIALECT_CONCRETE_URI));
    if (!json_object_get(record, "pull_point"))
        json_object_update_missing_new(
            record, json_pack("{ssss}", "sink", rig->sink.name, "consumer", "http://127.0.0.1:1/"));
    return create(rig, RESOURCE_SUBSCRIPTION, record);
}

struct resource *broker_rig_create_pull_point(struct broker_rig *rig)
{
    return create(rig, RESOURCE_PULL_POINT, json_object());
}

void broker_rig_update(struct broker_rig *rig, const struct resource *subscription, const char *patch)
{
    struct resource_result result = {.completion = {.loop = rig->loop, .done = ignore}};

    broker_update_take(rig->broker, RESOURCE_SUBSCRIPTION, subscription->id, json_loads(patch, 0, NULL),
                       &result);
    broker_rig_settle(rig);
    CHECK_TEXT(result.completion.error.text, "");
    resource_unref(result.resource);
}

static void on_published(struct completion *completion)
{
    CONTAINER_OF(completion, struct test_publication, publication.completion)->answered = true;
}

void test_publication_init(struct test_publication *call, const char *topic, const char *names,
                           const struct message_qos *qos)
{
    *call = (struct test_publication){.publication = {.completion.done = on_published}};
    call->publication.messages = call->messages;
    for (const char *name = names; *name; name += strspn(name, " ")) {
        int length = (int)strcspn(name, " ");
        char *payload = text_format("<%.*s/>", length, name);
        const struct message_parts parts = {
            .payload = payload, .payload_size = strlen(payload), .topic = topic, .topic_text = topic};

        REQUIRE(call->publication.count < RIG_MOST_MESSAGES);
        call->messages[call->publication.count++] = message_new(&parts, qos, NULL);
        free(payload);
        name += length;
    }
}

void broker_rig_begin_publishing(struct broker_rig *rig, struct test_publication *call)
{
    call->publication.completion.loop = rig->loop;
    broker_publish(rig->broker, &call->publication);
}

enum error_code broker_rig_end_publishing(struct broker_rig *rig, struct test_publication *call)
{
    broker_rig_settle(rig);
    REQUIRE(call->answered);
    for (size_t i = 0; i < call->publication.count; i++)
        message_unref(call->messages[i]);
    return call->publication.completion.error.code;
}

enum error_code broker_rig_publish(struct broker_rig *rig, const char *topic, const char *names)
{
    struct test_publication call;

    test_publication_init(&call, topic, names, NULL);
    broker_rig_begin_publishing(rig, &call);
    return broker_rig_end_publishing(rig, &call);
}

static void append_name(struct buffer *text, const char *separator, const struct message *message)
{
    buffer_printf(text, "%s%.*s", text->size ? separator : "",
                  (int)(message->parts.payload_size - strlen("</>")), message->parts.payload + 1);
}

static const char *text_of(const struct buffer *text)
{
    return text->size ? text->data : "";
}

const char *broker_rig_in_flight(struct broker_rig *rig)
{
    buffer_truncate(&rig->text, 0);
    for (size_t i = 0; i < rig->delivery_count; i++)
        for (size_t j = 0; j < rig->deliveries[i]->count; j++)
            append_name(&rig->text, j ? " " : "|", rig->deliveries[i]->messages[j]);
    return text_of(&rig->text);
}

void broker_rig_finish(struct broker_rig *rig, enum delivery_outcome outcome, int64_t retry_after)
{
    REQUIRE(rig->delivery_count);
    struct delivery *delivery = rig->deliveries[0];

    forget_delivery(rig, delivery);
    delivery_finish(delivery, outcome, retry_after, outcome == DELIVERY_ACCEPTED ? NULL : "the test says no");
    broker_rig_settle(rig);
}

static void on_pulled(struct completion *completion)
{
    CONTAINER_OF(completion, struct test_pull, pull.completion)->answered = true;
}

void broker_rig_pull(struct broker_rig *rig, const struct resource *pull_point, struct test_pull *call)
{
    call->pull.completion = (struct completion){.loop = rig->loop, .done = on_pulled};
    broker_pull(rig->broker, pull_point, &call->pull);
    broker_rig_settle(rig);
}

const char *broker_rig_pulled(struct broker_rig *rig, struct test_pull *call)
{
    if (!call->answered)
        return NULL;
    buffer_truncate(&rig->text, 0);
    for (size_t i = 0; i < call->pull.count; i++)
        append_name(&rig->text, " ", call->pull.items[i].message);
    pull_fini(&call->pull);
    return text_of(&rig->text);
}
