#include "frontend/publish_access.h"

#include "base/text.h"
#include "wsn/server/request.h"

#include <stdlib.h>
#include <string.h>

static const char *topic_name(const struct message *message)
{
    const struct message_parts *parts = &message->parts;
    return parts->topic_text ? parts->topic_text : parts->topic ? parts->topic : "(no topic)";
}

static bool has_registration(struct broker *broker, const struct resource_list *registrations,
                             const char *user, const struct message *message)
{
    for (size_t i = 0; user && i < registrations->count; i++)
        if (text_equal(registrations->items[i]->owner, user) &&
            broker_covers(broker, registrations->items[i], message->parts.topic))
            return true;
    return false;
}

static bool check_registrations(struct broker *broker, const struct identity *caller,
                                struct message *const *messages, size_t count, struct error *error)
{
    struct resource_list registrations = broker_list(broker, RESOURCE_REGISTRATION);
    size_t covered = 0;
    while (covered < count &&
           has_registration(broker, &registrations, identity_name(caller), messages[covered]))
        covered++;
    resource_list_fini(&registrations);
    if (covered == count)
        return true;
    error_set(error, ERROR_FORBIDDEN,
              "this broker requires registration: call RegisterPublisher for %.200s, and send to the "
              "ConsumerReference of its reply",
              topic_name(messages[covered]));
    identity_audit(caller, "publish", messages[covered]->parts.topic, error);
    return false;
}

static bool check_grants(const struct identity *caller, struct message *const *messages, size_t count,
                         struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!identity_require(caller, GRANT_PUBLISH, messages[i]->parts.topic, error))
            return false;
    return true;
}

bool access_check_publish(const struct wsn_services *services, const struct identity *caller,
                          struct message *const *messages, size_t count, struct error *error)
{
    return check_grants(caller, messages, count, error) &&
           (!services->settings->publishers_require_registration ||
            check_registrations(services->broker, caller, messages, count, error)) &&
           identity_charge_publish(caller, count, error);
}

bool access_check_registered(const struct wsn_services *services, const struct resource *registration,
                             struct message *const *messages, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!broker_covers(services->broker, registration, messages[i]->parts.topic))
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "%.200s is not among the topics of this registration", topic_name(messages[i]));
    struct identity *owner = identity_new(services->auth, registration->owner, NULL);
    bool allowed =
        check_grants(owner, messages, count, error) && identity_charge_publish(owner, count, error);
    identity_unref(owner);
    return allowed;
}

/* Under another of its names the broker is not recognised here; then its own name in the message's path stops
 * the loop. */
static bool is_this_broker(const struct url *url, const char *base_url)
{
    char *text = text_format("%s" WSN_PATH, base_url);
    struct url *own = url_parse(text, NULL);
    bool same = own && text_equal(own->origin, url->origin) && text_starts(url->target, own->target) &&
                strchr("/?", url->target[strlen(own->target)]);
    url_free(own);
    free(text);
    return same;
}

static bool is_placeholder(const char *address)
{
    for (enum addressing_version each = 0; each < ADDRESSING_VERSION_COUNT; each++)
        if (text_starts(address, addressing_versions[each].uri))
            return true;
    return false;
}

bool access_check_address(const struct wsn_services *services, const struct identity *caller,
                          const char *base_url, const char *address, struct error *error)
{
    if (is_placeholder(address))
        return error_set(error, ERROR_INVALID,
                         "nothing can be sent to \"%.200s\"; give an http URL, or use a pull point", address);
    struct url *url = url_parse(address, error);
    if (!url)
        return false;
    bool allowed =
        !is_this_broker(url, base_url) ||
        error_set(error, ERROR_INVALID,
                  "the address is this broker's own, and is no pull point that exists; give another");
    if (allowed && !egress_check_url(services->egress, url, error)) {
        identity_audit(caller, "connect", url->origin, error);
        error->code = ERROR_INVALID; /* the address is at fault, not the caller's rights */
        allowed = false;
    }
    url_free(url);
    return allowed;
}

bool access_check_consumer(const struct wsn_services *services, const struct identity *caller,
                           const char *base_url, const char *address, char pull_point[RANDOM_ID_SIZE],
                           struct error *error)
{
    /* An id cannot be guessed, so it proves that the pull point is ours, whatever the host is called. */
    const char *path = strstr(address, WSN_PULL_POINTS_PATH);
    enum resource_kind kind;
    if (path && wsn_path_parse(path, &kind, pull_point)) {
        struct resource *found = broker_find(services->broker, kind, pull_point, NULL);
        if (found) {
            resource_unref(found);
            return true;
        }
    }
    *pull_point = '\0';
    return access_check_address(services, caller, base_url, address, error);
}
