/* Work on a large catalog: what it costs in steps, and what holds between them. */
#include "../support/broker_rig.h"
#include "../support/unit.h"

#include "base/text.h"
#include "core/catalog/catalog.h"
#include "core/topics.h"
#include "topic/dialect.h"

#include <stdlib.h>
#include <string.h>

enum {
    MANY = 3000
};

struct stage {
    struct settings *settings;
    struct metrics metrics;
    struct broker_wiring wiring;
    struct catalog catalog;
    unsigned made;
};

/* In it, a:alias stands for `target`. */
static struct topic_definitions *definitions_with(const struct settings *settings, const char *target)
{
    struct topic_definitions *definitions = topic_definitions_load(settings, NULL);
    char *text = text_format("<TopicSpace xmlns='http://docs.oasis-open.org/wsn/2004/06/"
                             "wsn-WS-Topics-1.2-draft-01.xsd' xmlns:a='urn:a' targetNamespace='urn:a'>"
                             "<Topic name='alias'><AliasRef>a:%s</AliasRef></Topic></TopicSpace>",
                             target);

    topic_tree_free(definitions->tree);
    definitions->tree = topic_tree_new(&(struct topic_document){"a.xml", text, strlen(text)}, 1, false, NULL);
    REQUIRE(definitions->tree);
    free(text);
    return definitions;
}

static void stage_init(struct stage *stage)
{
    *stage = (struct stage){.settings = settings_new()};
    stage->wiring = (struct broker_wiring){
        .settings = stage->settings, .clock = &system_clock, .metrics = &stage->metrics};
    catalog_init(&stage->catalog, &stage->wiring, definitions_with(stage->settings, "old"));
}

static void stage_fini(struct stage *stage)
{
    catalog_fini(&stage->catalog);
    settings_free(stage->settings);
}

/* The catalog holds the result. */
static struct resource *add(struct stage *stage, enum resource_kind kind, const char *owner,
                            const char *topics, int64_t expires)
{
    char *id = text_format("%u", ++stage->made);
    json_t *record = json_pack("{ss sI s[{ss ss ss s{ss}}]}", "owner", owner, "expires", (json_int_t)expires,
                               "filter", "kind", "topic", "text", topics, "dialect", TOPIC_DIALECT_FULL_URI,
                               "namespaces", "a", "urn:a");
    char *text = json_dumps(record, JSON_COMPACT);
    struct resource *resource = resource_decode(kind, id, text, 1, NULL, stage->settings);

    catalog_put_resource(&stage->catalog, resource);
    resource_unref(resource);
    json_decref(record);
    free(text);
    free(id);
    return resource;
}

static void drop(struct stage *stage, struct resource *resource)
{
    catalog_remove_resource(&stage->catalog, resource_ref(resource));
    resource_unref(resource);
}

/* Each in a group of its own. */
static struct resource *subscribe_to_alias(struct stage *stage)
{
    char *topics = text_format("a:alias|a:own%u", stage->made);
    struct resource *subscription = add(stage, RESOURCE_SUBSCRIPTION, "ann", topics, TIME_NEVER);

    free(topics);
    return subscription;
}

struct counter {
    struct routing routing;
    size_t count;
};

static void count_match(struct routing *routing, struct resource_state *state, bool deferred)
{
    (void)state;
    CONTAINER_OF(routing, struct counter, routing)->count += !deferred;
}

static size_t matches(struct stage *stage, const char *topic)
{
    struct message *message = message_new(
        &(struct message_parts){.payload = "<a/>", .payload_size = 4, .topic = topic}, NULL, NULL);
    struct event event;
    struct counter counter = {
        {.catalog = &stage->catalog, .message = message, .event = &event, .visit = count_match}, 0};

    event_init(&event, "<a/>", 4, 0);
    router_match(&stage->catalog.stored, &counter.routing);
    event_fini(&event);
    message_unref(message);
    return counter.count;
}

/* Changes the subscriptions too, as callers do between the steps. */
static void check_between_steps(struct stage *stage, const char *meant, const char *not_meant)
{
    subscribe_to_alias(stage);
    drop(stage, subscribe_to_alias(stage));
    CU_ASSERT_EQUAL(matches(stage, meant), stage->catalog.resources[RESOURCE_SUBSCRIPTION].count);
    CU_ASSERT_EQUAL(matches(stage, not_meant), 0);
}

TEST(catalog, an_alias_changes_in_many_steps_and_at_one_moment_for_all_subscriptions)
{
    struct stage stage;
    size_t cursor = 0;
    int steps = 0;

    stage_init(&stage);
    struct router *router = &stage.catalog.stored;
    struct topic_definitions *next = definitions_with(stage.settings, "new");
    for (int i = 0; i < MANY; i++)
        subscribe_to_alias(&stage);
    for (; router_prepare_step(router, next->tree, &cursor); steps++)
        check_between_steps(&stage, "{urn:a}old", "{urn:a}new");
    topic_definitions_free(stage.catalog.definitions);
    stage.catalog.definitions = next;
    router_switch(router);
    for (; router_finish_step(router, next->tree); steps++)
        check_between_steps(&stage, "{urn:a}new", "{urn:a}old");
    CU_ASSERT(steps >= 10);

    catalog_put_record(&stage.catalog, &(struct store_record){RECORD_TOPIC, "made", "", 1});
    catalog_replace_definitions(&stage.catalog, definitions_with(stage.settings, "old"));
    check_between_steps(&stage, "{urn:a}old", "{urn:a}new");
    CU_ASSERT_EQUAL(topic_tree_kind(stage.catalog.definitions->tree, "made"), TOPIC_ADDED);
    stage_fini(&stage);
}

struct visits {
    unsigned char times[MANY + 1];
    size_t in_step;
};

static void count_visit(struct resource *resource, void *context)
{
    struct visits *visits = context;
    long number = strtol(resource->id, NULL, 10);

    visits->in_step++;
    if (number <= MANY)
        visits->times[number]++;
}

TEST(catalog, a_scan_takes_small_steps_and_sees_each_once_while_the_catalog_grows)
{
    struct stage stage;
    struct visits visits = {0};
    size_t cursor = 0;

    stage_init(&stage);
    for (int i = 0; i < MANY; i++)
        subscribe_to_alias(&stage);
    while (catalog_scan(&stage.catalog, RESOURCE_SUBSCRIPTION, &cursor, count_visit, &visits)) {
        CU_ASSERT(visits.in_step < 300);
        visits.in_step = 0;
        for (int i = 0; i < 400 && stage.made < 3 * MANY; i++)
            subscribe_to_alias(&stage);
    }
    for (int i = 1; i <= MANY; i++)
        REQUIRE(visits.times[i] == 1);
    stage_fini(&stage);
}

TEST(catalog, the_index_of_registrations_agrees_with_a_walk)
{
    static const char *const owners[] = {"ann", "bob"};
    static const char *const expressions[] = {"a:x", "a:x//.", "a:x/y|a:z", "a:alias", "a:*", "a:old/y"};
    static const char *const topics[] = {"{urn:a}x",   "{urn:a}x/y", "{urn:a}z",
                                         "{urn:a}old", "{urn:a}new", "b"};
    struct resource *held[6] = {0};
    struct stage stage;
    uint64_t seed = 7;

    stage_init(&stage);
    for (int step = 0; step < 3000; step++) {
        struct resource **place = &held[unit_random(&seed, COUNT_OF(held))];
        bool expected = false;

        if (step == 1500)
            catalog_replace_definitions(&stage.catalog, definitions_with(stage.settings, "new"));
        if (*place)
            drop(&stage, *place);
        const char *owner = owners[unit_random(&seed, COUNT_OF(owners))];
        const char *expression = expressions[unit_random(&seed, COUNT_OF(expressions))];
        *place = add(&stage, RESOURCE_REGISTRATION, owner, expression, unit_random(&seed, 4));

        struct registration_search search = {.tree = stage.catalog.definitions->tree,
                                             .owner = "ann",
                                             .topic = topics[unit_random(&seed, COUNT_OF(topics))]};
        for (size_t i = 0; i < COUNT_OF(held); i++)
            expected =
                expected || (held[i] && text_equal(held[i]->owner, "ann") && held[i]->expires > 0 &&
                             router_tree_selects(search.tree, held[i]->filter->topics[0], search.topic));
        registration_index_search(&stage.catalog.registrations, &search);
        REQUIRE(search.found == expected && !search.query_count);
    }
    stage_fini(&stage);
}

static void ignore(struct completion *completion)
{
    (void)completion;
}

TEST(catalog, deleting_a_topic_ends_its_subscriptions_a_few_in_each_commit)
{
    struct broker_rig *rig = broker_rig_new();
    struct resource_result *results = memory_array(MANY, sizeof *results);

    broker_rig_start(rig, false);
    struct completion deleted = {.loop = rig->loop, .done = ignore, .error.code = ERROR_INVALID};
    for (int i = 0; i < MANY; i++) {
        results[i].completion = (struct completion){.loop = rig->loop, .done = ignore};
        broker_create_take(rig->broker, RESOURCE_SUBSCRIPTION,
                           json_pack("{s[{ss ss ss}]}", "filter", "kind", "topic", "text",
                                     i ? "news/sport" : "other", "dialect", TOPIC_DIALECT_CONCRETE_URI),
                           &results[i]);
    }
    broker_rig_settle(rig);
    for (int i = 0; i < MANY; i++)
        resource_unref(results[i].resource);
    free(results);
    broker_rig_publish(rig, "news", "a");

    broker_delete_topic(rig->broker, "news", &deleted);
    for (int64_t left = MANY; left > 1;) {
        loop_turn(rig->loop);
        int64_t now = metrics_get(&rig->metrics, METRIC_SUBSCRIPTIONS);
        CU_ASSERT(left - now < 600);
        left = now;
    }
    broker_rig_settle(rig);
    CU_ASSERT_EQUAL(deleted.error.code, ERROR_NONE);
    CU_ASSERT_EQUAL(metrics_get(&rig->metrics, METRIC_SUBSCRIPTIONS), 1);
    broker_rig_free(rig);
}

TEST(catalog, a_topic_that_two_publishers_record_dates_from_the_first)
{
    struct stage stage;

    stage_init(&stage);
    for (uint64_t version = 5; version <= 9; version += 4)
        catalog_put_record(&stage.catalog, &(struct store_record){RECORD_TOPIC, "news", "", version});
    stage.catalog.position = 9;
    for (uint64_t position = 4; position <= 9; position++) {
        struct catalog_snapshot *snapshot = catalog_snapshot_take(&stage.catalog, position, NULL, true);

        CU_ASSERT_EQUAL(topic_tree_kind(catalog_snapshot_topics(snapshot), "news"),
                        position < 5 ? TOPIC_ABSENT : TOPIC_ADDED);
        catalog_snapshot_unref(snapshot);
    }
    stage_fini(&stage);
}
