#include "frontend/publish_access.h"

#include "base/text.h"
#include "core/topics.h"

#include <stdlib.h>

static const char *topic_name(const struct message *message)
{
    const struct message_parts *parts = &message->parts;
    return parts->topic_text ? parts->topic_text : parts->topic ? parts->topic : "(no topic)";
}

/* Rights are those of the topic that a message reaches, by whatever alias it names it. */
static bool covers(struct broker *broker, const struct resource *registration, const struct message *message)
{
    char *topic = broker_resolve_alias(broker, message->parts.topic);
    bool covered = broker_covers(broker, registration, topic);
    free(topic);
    return covered;
}

static bool has_registration(struct broker *broker, const char *user, const struct message *message)
{
    char *topic = broker_resolve_alias(broker, message->parts.topic);
    bool registered = broker_has_registration(broker, user, topic);
    free(topic);
    return registered;
}

static bool check_registrations(struct broker *broker, const struct identity *caller,
                                struct message *const *messages, size_t count, struct error *error)
{
    size_t covered = 0;
    while (covered < count && has_registration(broker, identity_name(caller), messages[covered]))
        covered++;
    if (covered == count)
        return true;
    error_set(error, ERROR_FORBIDDEN,
              "this broker requires registration: call RegisterPublisher for %.200s, and send to the "
              "ConsumerReference of its reply",
              topic_name(messages[covered]));
    identity_audit(caller, "publish", messages[covered]->parts.topic, error);
    return false;
}

static bool check_grants(struct broker *broker, const struct identity *caller,
                         struct message *const *messages, size_t count, struct error *error)
{
    bool granted = true;
    for (size_t i = 0; granted && i < count; i++) {
        char *topic = broker_resolve_alias(broker, messages[i]->parts.topic);
        granted = identity_require(caller, GRANT_PUBLISH, topic, error);
        free(topic);
    }
    return granted;
}

static bool charge(const struct identity *publisher, struct message *const *messages, size_t count,
                   struct error *error)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += message_size(messages[i]);
    return identity_charge_publish(publisher, count, bytes, error);
}

bool publish_access_check(const struct module_wiring *wiring, const struct identity *caller,
                          struct message *const *messages, size_t count, struct error *error)
{
    return check_grants(wiring->broker, caller, messages, count, error) &&
           (!wiring->settings->publishers_require_registration ||
            check_registrations(wiring->broker, caller, messages, count, error)) &&
           charge(caller, messages, count, error);
}

bool publish_access_check_registered(const struct module_wiring *wiring, const struct resource *registration,
                                     struct message *const *messages, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!covers(wiring->broker, registration, messages[i]))
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "%.200s is not among the topics of this registration", topic_name(messages[i]));
    struct identity *owner = identity_new(wiring->auth, registration->owner, NULL);
    bool allowed =
        check_grants(wiring->broker, owner, messages, count, error) && charge(owner, messages, count, error);
    identity_unref(owner);
    return allowed;
}

bool publish_access_check_pull_point(const struct module_wiring *wiring, const struct resource *pull_point,
                                     struct message *const *messages, size_t count, struct error *error)
{
    struct identity *owner = identity_new(wiring->auth, pull_point->owner, NULL);
    bool allowed = charge(owner, messages, count, error);

    identity_unref(owner);
    return allowed;
}
