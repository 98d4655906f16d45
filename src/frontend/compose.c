#include "frontend/compose.h"

#include "topic/label.h"

struct message *message_on_topic(struct message_parts parts, const struct namespaces *prefixes,
                                 const struct message_qos *qos)
{
    struct topic_label label = topic_label_of(parts.topic, prefixes);

    parts.topic_text = label.text;
    parts.topic_declarations = label.declarations;
    struct message *message = message_new(&parts, qos, NULL);
    topic_label_fini(&label);
    return message;
}
