#include "core/topics.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "xml/times.h"

#include <stdlib.h>

struct lookup {
    struct store_op op;
    struct message_result *result;
    char *topic;
    struct broker *broker;
    int64_t size;
    struct task taken;
};

struct walk {
    struct broker *broker;
    void (*visit)(void *context, const char *topic, uint64_t published);
    void *context;
};

static void forget_lookup(struct task *task)
{
    struct lookup *lookup = CONTAINER_OF(task, struct lookup, taken);

    atomic_fetch_sub(&lookup->broker->looked_up_bytes, lookup->size);
    free(lookup->topic);
    free(lookup);
}

/* Each caller gets a copy, and the store can make copies faster than a loop answers with them. */
static void looked_up(struct store_op *op)
{
    struct lookup *lookup = CONTAINER_OF(op, struct lookup, op);
    struct message_result *result = lookup->result;
    struct broker *broker = lookup->broker;
    struct loop *loop = result->completion.loop;

    if (op->error.code == ERROR_NONE &&
        broker->looked_up_bytes > broker->wiring.settings->limits_max_buffered_bytes / 4) {
        error_set(&op->error, ERROR_UNAVAILABLE,
                  "too many large replies are in progress (limits.max_buffered_bytes); try again shortly");
    } else if (op->error.code == ERROR_NONE) {
        lookup->size = (int64_t)op->current.message.size;
        atomic_fetch_add(&broker->looked_up_bytes, lookup->size);
        result->message = message_decode(op->current.message.data, op->current.message.size);
        if (result->message && !text_equal(result->message->parts.topic, lookup->topic)) {
            message_unref(result->message);
            result->message = NULL;
        }
        if (!result->message)
            error_set(&op->error, ERROR_SYSTEM, "the stored current message is damaged");
    } else if (op->error.code == ERROR_NOT_FOUND) {
        error_set(&op->error, ERROR_NOT_FOUND, "nothing has been published on %s yet", lookup->topic);
    }
    completion_post(&result->completion, &op->error);
    store_op_fini(op);
    loop_post(loop, &lookup->taken);
}

void broker_current(struct broker *broker, const char *topic, struct message_result *result)
{
    struct topic_target target;
    struct error error;

    result->message = NULL;
    catalog_read(&broker->catalog);
    char *key = topic_tree_check_publish(broker->catalog.definitions->tree, topic, &target, &error)
                    ? text_duplicate(target.key)
                    : NULL;
    catalog_unlock(&broker->catalog);
    if (!key) {
        completion_post(&result->completion, &error);
        return;
    }
    struct lookup *lookup = memory_new(sizeof *lookup);
    *lookup = (struct lookup){.op = {.kind = STORE_CURRENT, .done = looked_up, .current.topic = key},
                              .result = result,
                              .topic = key,
                              .broker = broker,
                              .taken.run = forget_lookup};
    store_submit(broker->wiring.store, &lookup->op);
}

bool current_message_check_timely(const struct message *message, int64_t now, struct error *error)
{
    char time[XSD_TIME_SIZE];

    if (message->expires <= now)
        return error_set(error, ERROR_NOT_FOUND, "the topic's last message expired at %s",
                         xsd_format_time(time, message->expires));
    return message->starts <= now ||
           error_set(error, ERROR_NOT_FOUND, "the topic's last message is held until %s",
                     xsd_format_time(time, message->starts));
}

char *broker_resolve_alias(struct broker *broker, const char *topic)
{
    struct topic_target target;

    if (!topic)
        return NULL;
    catalog_read(&broker->catalog);
    const struct topic_tree *tree = broker->catalog.definitions->tree;
    bool is_alias =
        topic_tree_kind(tree, topic) == TOPIC_ALIAS && topic_tree_check_publish(tree, topic, &target, NULL);
    char *key = text_duplicate(is_alias ? target.key : topic);
    catalog_unlock(&broker->catalog);
    return key;
}

struct creation {
    struct completion stored;
    struct completion *completion;
    struct topic_quota quota;
};

static void on_created(struct completion *stored)
{
    struct creation *creation = CONTAINER_OF(stored, struct creation, stored);

    topic_quota_fini(&creation->quota);
    completion_post(creation->completion, &stored->error);
    free(creation);
}

void broker_create_topic(struct broker *broker, const char *topic, const char *user,
                         struct completion *completion)
{
    struct creation *creation = memory_new(sizeof *creation);
    struct catalog *catalog = &broker->catalog;
    char *value = NULL;
    struct error error;

    *creation = (struct creation){{.loop = completion->loop, .done = on_created},
                                  completion,
                                  {.coming = &broker->coming_topics, .user = user ? user : ""}};
    catalog_read(catalog);
    if (topic_tree_kind(catalog->definitions->tree, topic) != TOPIC_ABSENT)
        error_set(&error, ERROR_CONFLICT, "the topic %s exists already", topic);
    else if (topic_tree_can_add(catalog->definitions->tree, topic, &error))
        value = topic_quota_reserve(&creation->quota, catalog, topic, &error);
    catalog_unlock(catalog);
    if (value)
        broker_change_records(broker,
                              &(struct record_change){.kind = RECORD_TOPIC, .key = topic, .value = value}, 1,
                              &creation->stored);
    else
        completion_post(&creation->stored, &error);
    free(value);
}

static void visit_topic(const char *topic, enum topic_kind kind, const struct topic_rules *rules,
                        void *context)
{
    const struct walk *walk = context;

    (void)kind;
    (void)rules;
    pthread_mutex_lock(&walk->broker->status_lock);
    const uint64_t *count = map_get_text(&walk->broker->topic_counts, topic);
    uint64_t published = count ? *count : 0;
    pthread_mutex_unlock(&walk->broker->status_lock);
    walk->visit(walk->context, topic, published);
}

void broker_each_topic(struct broker *broker,
                       void (*visit)(void *context, const char *topic, uint64_t published), void *context)
{
    catalog_read(&broker->catalog);
    topic_tree_each(broker->catalog.definitions->tree, NULL, visit_topic,
                    &(struct walk){broker, visit, context});
    catalog_unlock(&broker->catalog);
}

void broker_with_topic_tree(struct broker *broker, void (*use)(void *context, const struct topic_tree *tree),
                            void *context)
{
    catalog_read(&broker->catalog);
    use(context, broker->catalog.definitions->tree);
    catalog_unlock(&broker->catalog);
}

json_t *broker_types(struct broker *broker)
{
    catalog_read(&broker->catalog);
    json_t *types = event_types_to_json(broker->catalog.definitions->types);
    catalog_unlock(&broker->catalog);
    return types;
}

void broker_write_properties(struct broker *broker, bool (*visible)(void *context, const char *topic),
                             void *context, struct buffer *document)
{
    broker_properties_write(&broker->catalog.properties, visible, context, document);
}
