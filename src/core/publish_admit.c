/* Whether a message may be published on its topic, and with which qualities of service. */
#include "core/publish_private.h"

#include "topic/label.h"

#include <string.h>

static struct message *move_to_topic(struct message *message, const char *topic,
                                     const struct topic_tree *tree)
{
    struct message_parts parts = message->parts;
    struct topic_label label = topic_label_of(topic, topic_tree_prefixes(tree));

    parts.topic = topic;
    parts.topic_text = label.text;
    parts.topic_declarations = label.declarations;
    struct message *moved = message_new(&parts, &message->asked, message->id);
    topic_label_fini(&label);
    return moved;
}

/* A large payload is read with the lock released. */
static bool read_payload(const struct matching *matching, const struct topic_rules *rules,
                         struct message_qos *qos, struct error *error)
{
    struct topic_definitions *definitions = matching->catalog->definitions;
    bool is_large = matching->event->size > CATALOG_LARGEST_DOCUMENT;

    if (is_large) {
        topic_definitions_ref(definitions);
        catalog_unlock(matching->catalog);
    }
    bool good =
        topic_definitions_check_payload(definitions, rules, matching->evaluator, matching->event, error) &&
        topic_definitions_fill_qos(definitions, rules, matching->event, qos, error);
    if (is_large) {
        topic_definitions_free(definitions);
        catalog_read(matching->catalog);
    }
    return good;
}

bool publish_admit(const struct matching *matching, struct message **message, bool system, bool *is_new_topic,
                   struct error *error)
{
    const struct topic_definitions *definitions = matching->catalog->definitions;
    const char *topic = (*message)->parts.topic;
    struct topic_target target = {0};

    if (topic && !matching->only) {
        if (!topic_tree_check_publish(definitions->tree, topic, &target, error))
            return false;
        if (topic_key_is_system(target.key) && !system)
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "only the broker publishes on the topics of " TOPIC_SYSTEM_NAMESPACE);
    }
    *is_new_topic = target.is_new;
    if (target.key && strcmp(target.key, topic) != 0) {
        struct message *moved = move_to_topic(*message, target.key, definitions->tree);

        message_unref(*message);
        *message = moved;
    }
    if (!read_payload(matching, target.rules, &(*message)->asked, error))
        return false;
    message_qos_complete(&(*message)->asked, matching->catalog->wiring->settings);
    return true;
}
