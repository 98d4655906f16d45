/* The broker's topic set, event types and resource properties, as front ends see them. Topics are keys. */
#pragma once

#include "base/buffer.h"
#include "core/broker.h"

struct message_result {
    struct completion completion;
    struct message *message; /* after a success; the caller unrefs it */
};

/* The last message on a topic. Fails with ERROR_TOPIC_NOT_SUPPORTED, or ERROR_NOT_FOUND when there is none.
 */
void broker_current(struct broker *broker, const char *topic, struct message_result *result);

/* What no subscriber may be given yet, or any more, cannot be asked for either. Fails with ERROR_NOT_FOUND.
 */
bool current_message_check_timely(const struct message *message, int64_t now, struct error *error);

/* Adds a topic, also to a fixed set, and charges it to `user` (NULL: a caller without a name). Fails with
 * ERROR_CONFLICT when it is there already. */
void broker_create_topic(struct broker *broker, const char *topic, const char *user,
                         struct completion *completion);

/* Removes a topic that was made at run time, with those below it and their current messages, ends the
 * subscriptions that can match nothing else, and announces it. It works in steps, so a failure may leave a
 * part done. */
void broker_delete_topic(struct broker *broker, const char *topic, struct completion *completion);

/* Calls `visit` for each topic of the set, with the messages published on it since the process started.
 * `visit` must not call the broker. */
void broker_each_topic(struct broker *broker,
                       void (*visit)(void *context, const char *topic, uint64_t published), void *context);

/* Lends the tree to `use`, which must not call the broker or keep it. */
void broker_with_topic_tree(struct broker *broker, void (*use)(void *context, const struct topic_tree *tree),
                            void *context);

/* The hierarchy of event types; the caller releases it. */
json_t *broker_types(struct broker *broker);

/* Appends the broker's WS-Notification 1.3 resource property document, the one that preconditions see: the
 * standard properties, then the RECORD_PROPERTY records. TopicSet has the topics that `visible` allows; with
 * no `visible`, it is left out. `visible` must not call the broker. */
void broker_write_properties(struct broker *broker, bool (*visible)(void *context, const char *topic),
                             void *context, struct buffer *document);

/* The topic that a message published on `topic` goes to, for free(): itself, unless it is an alias of one.
 * NULL gives NULL. */
char *broker_resolve_alias(struct broker *broker, const char *topic);
