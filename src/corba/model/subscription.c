/* An alignment compares what a proxy should have with what the catalog has, makes one change, and compares
 * again. Two that run at once, on one node or on two, may overwrite each other, but the one that writes last
 * also looks last. */
#include "corba/model/subscription.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/event/event.h"
#include "corba/model/constraints.h"
#include "corba/model/qos.h"
#include "topic/key.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEPS = 64,
    AT_ONCE = 64 /* proxies of one alignment */
};

struct alignment {
    const struct corba_service *service;
    json_t *proxies;
    void *next;
    size_t running;
    struct error error;
    struct completion *completion;
};

struct follower {
    struct resource_result result;
    struct alignment *alignment;
    const char *proxy;
    unsigned steps;
};

struct corba_resource_id corba_resource_id(const char *proxy, enum resource_kind kind)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    struct corba_resource_id id;
    size_t half = sizeof digest / 2;

    SHA256((const unsigned char *)proxy, strlen(proxy), digest);
    text_hex(id.text, digest + (kind == RESOURCE_PULL_POINT ? half : 0), half);
    return id;
}

char *corba_proxy_of(const struct resource *resource)
{
    json_t *form = resource_may_mention(resource, "corba_proxy") ? resource_form(resource) : NULL;
    char *proxy = text_duplicate(json_member_text(form, "corba_proxy"));

    json_decref(form);
    return proxy;
}

static void add_topic(json_t *filter, const char *topic)
{
    struct topic_spelling spelling = {0};

    topic_key_spell(topic, NULL, &spelling);
    json_array_append_new(filter, json_pack("{ss ss ss+ so}", "kind", "topic", "dialect",
                                            TOPIC_DIALECT_FULL_URI, "text", spelling.text, "//.",
                                            "namespaces", namespaces_to_json(spelling.namespaces)));
    topic_spelling_fini(&spelling);
}

static json_t *add_part(json_t *filter, const char *kind, const char *text)
{
    json_t *part = json_pack("{ss ss ss}", "kind", kind, "dialect", SELECTOR_DIALECT_OMG, "text", text);

    json_array_append_new(filter, part);
    return part;
}

static void add_interface(json_t *filter, const char *interface)
{
    struct buffer text = {0};

    buffer_append_text(&text, "_event_type('*', '" CORBA_TYPE_TYPED "')");
    if (interface && *interface) {
        buffer_append_text(&text, " and (not exist $interface or $interface == ");
        corba_constraint_quote(&text, interface);
        buffer_append_byte(&text, ')');
    }
    add_part(filter, "constraints", text.data);
    buffer_fini(&text);
}

struct mapped {
    const char *kind;   /* of the filter's part */
    const char *member; /* of the proxy or its admin */
    enum corba_property property;
    const char *unless_own;
};

static void add_mapping(json_t *filter, const struct mapped *mapped, const char *text, int64_t value)
{
    const struct corba_property_rule *rule = &corba_property_rules[mapped->property];

    value = value < rule->lowest ? rule->lowest : value > rule->highest ? rule->highest : value;
    json_object_set_new(add_part(filter, mapped->kind, text), "value",
                        json_integer(mapped->property == CORBA_TIMEOUT ? corba_milliseconds(value) : value));
}

static int64_t integer_of(const json_t *value)
{
    return json_integer_value(json_object_get(value, "integer"));
}

/* The first constraint that matches gives the value. Otherwise the event's own stands, and after that the
 * filter's default, or a quality that the proxy has and its channel has not. */
static void add_mappings(json_t *filter, const struct corba_service *service,
                         const struct corba_lineage *lineage, const struct mapped *mapped)
{
    const char *own = corba_text(lineage->proxy, mapped->member);
    struct corba_object *mapping =
        corba_directory_find(service->directory, own ? own : corba_text(lineage->admin, mapped->member));
    json_t *constraints = mapping ? corba_member(mapping, "constraints") : NULL;
    int64_t quality = corba_property_value(lineage, mapped->property, service->settings);

    for (void *each = json_object_iter(constraints); each; each = json_object_iter_next(constraints, each)) {
        struct buffer text = {0};

        corba_constraint_write(&text, json_object_iter_value(each));
        add_mapping(filter, mapped, text.data,
                    integer_of(json_object_get(json_object_iter_value(each), "value")));
        buffer_fini(&text);
    }
    if (mapping)
        add_mapping(filter, mapped, mapped->unless_own, integer_of(corba_member(mapping, "default")));
    else if (quality != corba_property_value(&(struct corba_lineage){.channel = lineage->channel},
                                             mapped->property, service->settings))
        add_mapping(filter, mapped, mapped->unless_own, quality);
    corba_object_unref(mapping);
}

static json_t *filter_of(const struct corba_service *service, const struct corba_lineage *lineage)
{
    static const struct mapped mapped[] = {
        {"priority", "priority_filter", CORBA_PRIORITY, "not exist $.header.variable_header.Priority"},
        {"lifetime", "lifetime_filter", CORBA_TIMEOUT,
         "not exist $.header.variable_header.Timeout and not exist $.header.variable_header.StopTime"},
    };
    json_t *filter = json_array();
    char *condition = corba_proxy_condition(service->directory, lineage);

    add_topic(filter, corba_text(lineage->channel, "topic"));
    if (lineage->proxy->form == CORBA_TYPED)
        add_interface(filter, corba_text(lineage->proxy, "interface"));
    if (corba_text(lineage->proxy, "where"))
        add_part(filter, "constraints", corba_text(lineage->proxy, "where"));
    if (condition)
        add_part(filter, "constraints", condition);
    for (size_t i = 0; i < COUNT_OF(mapped); i++)
        add_mappings(filter, service, lineage, &mapped[i]);
    free(condition);
    return filter;
}

/* Consumers at one host and port share their health. */
static json_t *address_of(const struct corba_object *proxy)
{
    struct ior *target = corba_object_reference(proxy, proxy->form == CORBA_TYPED ? "target" : "peer");
    const struct ior_endpoint *first = target ? target->endpoints : NULL;
    json_t *address = first ? json_sprintf(strchr(first->host, ':') ? "iiop://[%s]:%u" : "iiop://%s:%u",
                                           first->host, (unsigned)first->port)
                            : NULL;

    ior_free(target);
    return address;
}

static void create_take(struct follower *follower, enum resource_kind kind, const struct corba_object *proxy,
                        json_t *record)
{
    json_object_set_new(record, "id", json_string(corba_resource_id(proxy->key, kind).text));
    json_object_set_new(record, "form", json_pack("{ss}", "corba_proxy", proxy->key));
    if (proxy->owner)
        json_object_set_new(record, "owner", json_string(proxy->owner));
    if (kind == RESOURCE_PULL_POINT) {
        json_object_set_new(record, "ends_quietly", json_true());
    } else if (proxy->pull) {
        json_object_set_new(record, "pull_point",
                            json_string(corba_resource_id(proxy->key, RESOURCE_PULL_POINT).text));
    } else {
        json_object_set_new(record, "sink", json_string(CORBA_SINK));
        json_object_set_new(record, "consumer", address_of(proxy));
        json_object_set_new(record, "single", json_boolean(proxy->form != CORBA_SEQUENCE));
    }
    broker_create_take(follower->alignment->service->broker, kind, record, &follower->result);
}

/* The form remembers the last suspension that was applied, so that an operator's pause is left alone. */
static void reduce_to_patch(json_t *wanted, const struct resource *resource, const struct corba_object *proxy)
{
    static const char *const members[] = {"filter", "policy"};
    json_t *record = resource_record(resource);
    bool suspended = corba_flag(proxy, "suspended");

    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (json_equal(json_object_get(wanted, members[i]), json_object_get(record, members[i])))
            json_object_del(wanted, members[i]);
    if (suspended != json_is_true(json_object_get(json_object_get(record, "form"), "held"))) {
        json_object_set_new(wanted, "paused", json_boolean(suspended));
        json_object_set_new(wanted, "form",
                            json_pack("{ss sb}", "corba_proxy", proxy->key, "held", suspended));
    }
    json_decref(record);
}

/* These return whether they have asked for a change. */
static bool keep(struct follower *follower, enum resource_kind kind, const struct corba_lineage *lineage)
{
    const struct corba_service *service = follower->alignment->service;
    struct corba_resource_id id = corba_resource_id(follower->proxy, kind);
    struct resource *resource = broker_find(service->broker, kind, id.text, NULL);
    json_t *wanted = json_pack("{so}", "policy", corba_qos_policy(lineage, service->settings));

    if (kind == RESOURCE_SUBSCRIPTION)
        json_object_set_new(wanted, "filter", filter_of(service, lineage));
    if (!resource) {
        create_take(follower, kind, lineage->proxy, wanted);
        return true;
    }
    reduce_to_patch(wanted, resource, lineage->proxy);
    resource_unref(resource);
    if (!json_object_size(wanted)) {
        json_decref(wanted);
        return false;
    }
    broker_update_take(service->broker, kind, id.text, wanted, &follower->result);
    return true;
}

static bool end(struct follower *follower, enum resource_kind kind)
{
    struct broker *broker = follower->alignment->service->broker;
    struct resource *resource =
        broker_find(broker, kind, corba_resource_id(follower->proxy, kind).text, NULL);

    if (resource)
        broker_destroy(broker, kind, resource->id, END_REQUESTED, &follower->result.completion);
    resource_unref(resource);
    return resource != NULL;
}

static bool take_step(struct follower *follower)
{
    struct corba_directory *directory = follower->alignment->service->directory;
    struct corba_object *proxy = corba_directory_find(directory, follower->proxy);
    struct corba_lineage lineage = {0};
    bool asked = false;

    if (proxy && proxy->connected && corba_lineage_init(&lineage, directory, proxy))
        asked = (proxy->pull && keep(follower, RESOURCE_PULL_POINT, &lineage)) ||
                keep(follower, RESOURCE_SUBSCRIPTION, &lineage);
    else
        asked = end(follower, RESOURCE_SUBSCRIPTION) || end(follower, RESOURCE_PULL_POINT);
    corba_lineage_fini(&lineage);
    corba_object_unref(proxy);
    return asked;
}

static void start_more(struct alignment *alignment);

static void on_step(struct completion *completion)
{
    struct follower *follower = CONTAINER_OF(completion, struct follower, result.completion);
    struct alignment *alignment = follower->alignment;
    enum error_code code = completion->error.code;

    resource_unref(follower->result.resource);
    follower->result.resource = NULL;
    if (code != ERROR_NONE && code != ERROR_CONFLICT && code != ERROR_NOT_FOUND)
        alignment->error = completion->error;
    else if (++follower->steps > MOST_STEPS)
        error_set(&alignment->error, ERROR_UNAVAILABLE, "the proxy is being changed by others; try again");
    else if (take_step(follower))
        return;
    free(follower);
    alignment->running--;
    start_more(alignment);
}

/* Each follower begins in a task of its own, so that many proxies do not hold the loop. */
static void start_more(struct alignment *alignment)
{
    for (; alignment->next && alignment->running < AT_ONCE; alignment->running++) {
        struct follower *follower = memory_new(sizeof *follower);

        follower->result.completion =
            (struct completion){.loop = alignment->completion->loop, .done = on_step};
        follower->alignment = alignment;
        follower->proxy = json_object_iter_key(alignment->next);
        alignment->next = json_object_iter_next(alignment->proxies, alignment->next);
        completion_post(&follower->result.completion, NULL);
    }
    if (alignment->running)
        return;
    completion_post(alignment->completion, &alignment->error);
    json_decref(alignment->proxies);
    free(alignment);
}

void corba_subscriptions_align(const struct corba_service *service, json_t *proxies,
                               struct completion *completion)
{
    struct alignment *alignment = memory_new(sizeof *alignment);

    *alignment = (struct alignment){.service = service,
                                    .proxies = json_incref(proxies),
                                    .next = json_object_iter(proxies),
                                    .completion = completion};
    start_more(alignment);
}
