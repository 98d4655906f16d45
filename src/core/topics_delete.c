/* Deleting a topic, in steps on one loop, each of which waits for its commit: the subscriptions that keep
 * within it are ended, and then its branch is removed, the topmost topic first. */
#include "core/topics.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "core/manage.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    TOPICS_IN_STEP = 512
};

struct deletion {
    struct completion step;
    struct broker *broker;
    char *topic;
    struct completion *completion; /* NULL when it only ends the local subscriptions from before `began` */
    int64_t began;

    size_t cursor; /* among the subscriptions */
    struct resource_list ending;
    size_t ending_capacity;

    struct record_change *removals;
    size_t removal_count;
    size_t removal_capacity;
    size_t removed;
};

static void finish(struct deletion *deletion, const struct error *error)
{
    completion_post(deletion->completion, error);
    atomic_fetch_sub(&deletion->broker->shards.background_tasks, 1);
    for (size_t i = 0; i < deletion->removal_count; i++)
        free((char *)deletion->removals[i].key);
    free(deletion->removals);
    free(deletion->topic);
    free(deletion);
}

/* Finishes it, unless it may go on. A subscription that had ended by itself is no failure. */
static bool may_go_on(struct deletion *deletion)
{
    struct error *error = &deletion->step.error;

    if (deletion->broker->stopping)
        error_set(error, ERROR_UNAVAILABLE, "the broker is stopping; delete the topic again later");
    if (error->code == ERROR_NONE || error->code == ERROR_NOT_FOUND)
        return true;
    finish(deletion, error);
    return false;
}

static void remove_topics(struct completion *step)
{
    struct deletion *deletion = CONTAINER_OF(step, struct deletion, step);
    size_t count = MIN(TOPICS_IN_STEP, deletion->removal_count - deletion->removed);

    if (!may_go_on(deletion))
        return;
    if (!count) {
        broker_announce(deletion->broker, "TopicDeleted",
                        (const char *const[]){"topic", deletion->topic, NULL});
        finish(deletion, NULL);
        return;
    }
    const struct record_change *first = &deletion->removals[deletion->removed];

    /* The store keeps the order, so all of this is done when the last write is. */
    deletion->removed += count;
    for (size_t i = 0; i < count; i++)
        store_call_forget_current(deletion->broker, first[i].key);
    broker_change_records(deletion->broker, first, count, step);
}

static void add_removal(const char *topic, enum topic_kind kind, const struct topic_rules *rules,
                        void *context)
{
    struct deletion *deletion = context;

    (void)kind;
    (void)rules;
    deletion->removals = memory_reserve(deletion->removals, &deletion->removal_capacity,
                                        deletion->removal_count + 1, sizeof *deletion->removals);
    deletion->removals[deletion->removal_count++] =
        (struct record_change){.kind = RECORD_TOPIC, .key = text_duplicate(topic)};
}

static void list_topics(struct completion *step)
{
    struct deletion *deletion = CONTAINER_OF(step, struct deletion, step);
    struct catalog *catalog = &deletion->broker->catalog;

    if (!deletion->completion) {
        finish(deletion, NULL);
        return;
    }
    catalog_read(catalog);
    topic_tree_each(catalog->definitions->tree, deletion->topic, add_removal, deletion);
    catalog_unlock(catalog);
    step->done = remove_topics;
    remove_topics(step);
}

static void note_if_within(struct resource *subscription, void *context)
{
    struct deletion *deletion = context;
    struct resource_list *ending = &deletion->ending;
    bool within = false;

    for (size_t part = 0; part < subscription->filter->topic_count; part++)
        within = within || topic_expression_is_within(subscription->filter->topics[part], deletion->topic);
    if (!within || resource_declared_name(subscription) ||
        (!deletion->completion && (!subscription->local || subscription->created > deletion->began)))
        return;
    ending->items = memory_reserve(ending->items, &deletion->ending_capacity, ending->count + 1,
                                   sizeof(struct resource *));
    ending->items[ending->count++] = resource_ref(subscription);
}

static void end_subscriptions(struct completion *step)
{
    struct deletion *deletion = CONTAINER_OF(step, struct deletion, step);
    struct broker *broker = deletion->broker;
    struct resource_list *ending = &deletion->ending;

    if (!may_go_on(deletion))
        return;
    if (!catalog_scan(&broker->catalog, RESOURCE_SUBSCRIPTION, &deletion->cursor, note_if_within, deletion))
        step->done = list_topics;
    for (size_t i = 0; i < ending->count; i++)
        broker_destroy(broker, RESOURCE_SUBSCRIPTION, ending->items[i]->id, END_TOPIC_DELETED,
                       i + 1 == ending->count ? step : NULL);
    if (!ending->count)
        completion_post(step, NULL);
    resource_list_fini(ending);
    deletion->ending_capacity = 0;
}

static void begin(struct broker *broker, const char *topic, struct loop *loop, struct completion *completion)
{
    struct deletion *deletion = memory_new(sizeof *deletion);

    *deletion = (struct deletion){.step = {.loop = loop, .done = end_subscriptions},
                                  .broker = broker,
                                  .topic = text_duplicate(topic),
                                  .completion = completion,
                                  .began = broker_now(broker)};
    atomic_fetch_add(&broker->shards.background_tasks, 1);
    completion_post(&deletion->step, NULL);
}

void topics_end_local_subscriptions(struct broker *broker, const char *topic)
{
    begin(broker, topic, broker->wiring.loops[0], NULL);
}

void broker_delete_topic(struct broker *broker, const char *topic, struct completion *completion)
{
    struct error error;

    catalog_read(&broker->catalog);
    bool allowed = topic_tree_can_remove(broker->catalog.definitions->tree, topic, &error);
    catalog_unlock(&broker->catalog);
    if (allowed && store_is_healthy(broker->wiring.store, &error))
        begin(broker, topic, completion->loop, completion);
    else
        completion_post(completion, &error);
}
