#include "corba/api.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/chain.h"
#include "corba/model/change.h"
#include "corba/model/constraints.h"
#include "corba/model/qos.h"
#include "corba/model/subscription.h"
#include "corba/operations/interfaces.h"
#include "corba/pollers.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"

#include <stdlib.h>

/* An object's key lets a caller use it, so the API shows a hash. For a proxy supplier that is also the id of
 * its subscription. */
static json_t *id_of(const char *key)
{
    return json_string(corba_resource_id(key, RESOURCE_SUBSCRIPTION).text);
}

static json_t *name_of(const struct corba_object *channel)
{
    return json_string(corba_flag(channel, "configured") ? channel->key
                                                         : corba_number_key(channel->number).text);
}

static const char *state_of(const struct corba_object *proxy)
{
    if (!proxy->connected || (corba_text(proxy, "chain") && !corba_text(proxy, "peer")))
        return "unconnected";
    return corba_flag(proxy, "suspended") ? "suspended" : "connected";
}

static void describe_channel(json_t *item, const struct api_call *call, const struct corba_object *channel)
{
    const struct corba_service *service = call->module;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    char *topic = api_value_topic_name(corba_text(channel, "topic"), prefixes);
    struct ior *reference =
        service->address.host ? corba_reference_new(service, channel->record, NULL, false) : NULL;

    json_object_update_new(item,
                           json_pack("{ss sb sb}", "topic", topic, "typed", corba_flag(channel, "typed"),
                                     "configured", corba_flag(channel, "configured")));
    corba_record_set_reference(item, "ior", reference);
    ior_free(reference);
    free(topic);
    namespaces_unref(prefixes);
}

static void describe_proxy(json_t *item, const struct corba_object *proxy)
{
    struct ior *peer = corba_object_reference(proxy, corba_text(proxy, "target") ? "target" : "peer");

    json_object_update_new(item, json_pack("{ss ss ss sb ss?}", "form", corba_form_names[proxy->form], "mode",
                                           proxy->pull ? "pull" : "push", "state", state_of(proxy), "chain",
                                           corba_text(proxy, "chain") != NULL, "interface",
                                           corba_text(proxy, "interface")));
    if (peer)
        json_object_set_new(
            item, "peer", json_sprintf("%s:%u", peer->endpoints[0].host, (unsigned)peer->endpoints[0].port));
    ior_free(peer);
}

static json_t *describe(const struct api_call *call, const struct corba_object *object,
                        const json_t *statuses)
{
    const struct corba_service *service = call->module;
    struct corba_lineage lineage;
    json_t *item = NULL;

    if (corba_lineage_init(&lineage, service->directory, object)) {
        item =
            json_pack("{so ss so si ss? sb}", "id", id_of(object->key), "kind",
                      corba_kind_names[object->kind], "channel", name_of(lineage.channel), "number",
                      (int)object->number, "owner", object->owner, "persistent",
                      corba_property_value(&lineage, CORBA_CONNECTION_RELIABILITY, service->settings) != 0);
        json_t *status = json_object_get(statuses, json_member_text(item, "id"));
        if (status)
            json_object_update_new(item, api_value_status(status));
        if (object->kind == CORBA_CHANNEL)
            describe_channel(item, call, object);
        else if (corba_is_proxy(object))
            describe_proxy(item, object);
    }
    corba_lineage_fini(&lineage);
    return item;
}

static bool is_shown(const struct corba_object *object, const void *unused)
{
    (void)unused;
    return object->kind != CORBA_FACTORY && !corba_is_default_admin(object);
}

/* A page of objects, while the core is asked about the subscriptions of its proxy suppliers. */
struct listing {
    json_t *reply;
    struct resource_list subscriptions;
};

static void clean_listing(struct api_call *call)
{
    struct listing *listing = call->state;

    json_decref(listing->reply);
    resource_list_fini(&listing->subscriptions);
}

static bool answer_listing(struct api_call *call, struct error *error)
{
    const struct listing *listing = call->state;
    const json_t *items = json_object_get(listing->reply, "objects");

    (void)error;
    for (size_t i = 0, found = 0; i < json_array_size(items) && found < listing->subscriptions.count; i++)
        if (text_equal(json_member_text(json_array_get(items, i), "id"),
                       listing->subscriptions.items[found]->id))
            json_object_set_new(json_array_get(items, i), "delivery",
                                api_value_status(json_array_get(call->wait.report.json, found++)));
    json_decref(call->wait.report.json);
    return api_reply_take(call, 200, json_incref(listing->reply));
}

static void inspect_listing_take(struct api_call *call, json_t *reply)
{
    const json_t *items = json_object_get(reply, "objects");
    struct listing *listing = call->state = memory_new(sizeof *listing);
    struct resource_list *subscriptions = &listing->subscriptions;

    call->cleanup = clean_listing;
    listing->reply = reply;
    subscriptions->items = memory_array(json_array_size(items), sizeof(struct resource *));
    for (size_t i = 0; i < json_array_size(items); i++) {
        struct resource *subscription = broker_find(call->broker, RESOURCE_SUBSCRIPTION,
                                                    json_member_text(json_array_get(items, i), "id"), NULL);

        if (subscription)
            subscriptions->items[subscriptions->count++] = subscription;
    }
    api_await(call, answer_listing);
    broker_inspect(call->broker, subscriptions, &call->wait.report);
}

static bool list_objects(struct api_call *call, struct error *error)
{
    const struct corba_service *service = call->module;
    struct page page;

    if (!page_read(&page, call->arguments, error))
        return false;
    struct corba_objects objects = corba_directory_select(service->directory, is_shown, NULL);
    json_t *statuses = broker_statuses(call->broker, CORBA_POLLER_STATUS);
    json_t *items = json_array();
    for (size_t i = 0; i < page_size(&page, objects.count); i++)
        json_array_append_new(items, describe(call, objects.items[page.offset + i], statuses));
    json_t *reply = json_pack("{so sI}", "objects", items, "total", (json_int_t)objects.count);
    json_decref(statuses);
    corba_objects_fini(&objects);
    inspect_listing_take(call, reply);
    return true;
}

static bool is_channel_named(const struct corba_object *object, const void *name)
{
    return object->kind == CORBA_CHANNEL &&
           (text_equal(object->key, name) || text_equal(corba_number_key(object->number).text, name));
}

/* `given` has the members of the proxy's record, its key among them. */
static void build_proxy(struct corba_change *change, const struct corba_object *channel, const json_t *given)
{
    bool consumes = !json_object_get(given, "chain");
    struct corba_object *admin = corba_directory_find(
        change->service->directory, corba_text(channel, consumes ? "consumer_admin" : "supplier_admin"));
    struct corba_lineage parents = {.admin = admin, .channel = (struct corba_object *)channel};

    if (admin)
        corba_change_add_given(change, consumes ? CORBA_PROXY_SUPPLIER : CORBA_PROXY_CONSUMER, &parents,
                               given);
    corba_object_unref(admin);
}

/* Reads the arguments that both kinds have into `members`, which it takes. The call's state becomes the key.
 */
static bool add_proxy_take(struct api_call *call, json_t *members, const char *reference_member,
                           api_step *next, struct error *error)
{
    const struct corba_service *service = call->module;
    const char *name = api_argument_required(call->arguments, "channel", error);
    const char *text = name ? api_argument_required(call->arguments, "ior", error) : NULL;
    struct ior *reference = text ? ior_parse(text, error) : NULL;
    struct corba_objects channels = corba_directory_select(service->directory, is_channel_named, name);
    struct corba_object *own = corba_reference_resolve(service, reference);
    bool good = reference &&
                (channels.count || error_set(error, ERROR_NOT_FOUND, "there is no channel \"%.100s\"", name));

    /* Another broker's configured channel may have the same name, and so the same key. */
    if (good && own && text_equal(own->channel, channels.items[0]->key) &&
        (own->kind != CORBA_CHANNEL || (reference->endpoints[0].port == service->address.port &&
                                        text_equal(reference->endpoints[0].host, service->address.host))))
        good = error_set(error, ERROR_INVALID, "the reference leads back to the same channel");
    if (good) {
        call->state = memory_new(RANDOM_ID_SIZE);
        call->object = text_duplicate(name);
        random_id(call->state);
        json_object_update_new(members, json_pack("{ss ss* sb}", "key", (char *)call->state, "owner",
                                                  identity_name(call->caller), "connected", true));
        corba_record_set_reference(members, reference_member, reference);
        api_await(call, next);
        corba_change_object_take(service, call->wait.completion.loop, channels.items[0]->key, build_proxy,
                                 json_deep_copy(members), &call->wait.completion);
    }
    json_decref(members);
    corba_object_unref(own);
    corba_objects_fini(&channels);
    ior_free(reference);
    return good;
}

static bool answer_added(struct api_call *call, struct error *error)
{
    const struct corba_service *service = call->module;
    struct corba_object *proxy = corba_directory_find(service->directory, call->state);
    json_t *item = proxy ? describe(call, proxy, NULL) : NULL;

    corba_object_unref(proxy);
    return item ? api_reply_take(call, 201, item)
                : error_set(error, ERROR_NOT_FOUND, "the proxy has been destroyed");
}

static bool subscribe(struct api_call *call, struct error *error)
{
    size_t form = CORBA_STRUCTURED;
    const char *where = NULL;
    const char *interface = NULL;

    if (!api_argument_choice(call->arguments, "kind", corba_form_names, &form, error) ||
        !api_argument_text(call->arguments, "where", &where, error) ||
        !api_argument_text(call->arguments, "interface", &interface, error) ||
        (where && !corba_constraint_check(where, call->wiring->settings, error)))
        return false;
    if (interface && form != CORBA_TYPED)
        return error_set(error, ERROR_INVALID, "only the kind \"typed\" has an interface");
    json_t *members = json_pack("{ss ss* ss* sb sb}", "form", corba_form_names[form], "where", where,
                                "interface", interface, "trusted", true, "quiet", true);
    return add_proxy_take(call, members, form == CORBA_TYPED ? "target" : "peer", answer_added, error);
}

/* A chain that cannot be joined at first is not kept. */
struct first_join {
    struct completion completion;
    struct api_call *call;
    struct error failure;
};

static void on_first_join(struct completion *completion)
{
    struct first_join *join = CONTAINER_OF(completion, struct first_join, completion);

    if (completion_failed(completion) && join->failure.code == ERROR_NONE) {
        join->failure = completion->error;
        corba_change_object_take(join->call->module, completion->loop, join->call->state, corba_build_removal,
                                 NULL, completion);
        return;
    }
    completion_post(&join->call->wait.completion, &join->failure);
    free(join);
}

static bool join_chain(struct api_call *call, struct error *error)
{
    const struct corba_service *service = call->module;
    struct corba_object *proxy = corba_directory_find(service->directory, call->state);

    if (!proxy)
        return error_set(error, ERROR_NOT_FOUND, "the channel has been destroyed");
    struct first_join *join = memory_new(sizeof *join);
    api_await(call, answer_added);
    *join = (struct first_join){.completion = {.loop = call->wait.completion.loop, .done = on_first_join},
                                .call = call};
    corba_chain_join(service, proxy, &join->completion);
    corba_object_unref(proxy);
    return true;
}

static bool chain(struct api_call *call, struct error *error)
{
    const struct corba_service *service = call->module;

    if (!service->address.host)
        return error_set(error, ERROR_INVALID,
                         "the far channel could not reach this broker; set corba.listen");
    return add_proxy_take(call,
                          json_pack("{ss sb}", "form", corba_form_names[CORBA_STRUCTURED], "quiet", true),
                          "chain", join_chain, error);
}

static bool remove_object(struct api_call *call, struct error *error)
{
    const struct corba_service *service = call->module;
    struct corba_objects objects = corba_directory_select(service->directory, is_shown, NULL);
    size_t i = 0;

    while (i < objects.count &&
           !text_equal(corba_resource_id(objects.items[i]->key, RESOURCE_SUBSCRIPTION).text, call->id))
        i++;
    bool good = i < objects.count ||
                error_set(error, ERROR_NOT_FOUND, "there is no CORBA object \"%.100s\"", call->id);
    if (good && corba_flag(objects.items[i], "configured"))
        good = error_set(error, ERROR_CONFLICT, "the channel is in the configuration file; remove it there");
    if (good) {
        api_await(call, api_reply_nothing);
        corba_change_object_take(service, call->wait.completion.loop, objects.items[i]->key,
                                 corba_build_removal, NULL, &call->wait.completion);
    }
    corba_objects_fini(&objects);
    return good;
}

const struct api_route corba_api_routes[] = {
    {"GET", API_PATH "/corba/objects", list_objects, "offset limit", NULL, 0},
    {"DELETE", API_PATH "/corba/objects/{id}", remove_object, "", "remove CORBA object", 0},
    {"POST", API_PATH "/corba/consumers", subscribe, "channel ior kind where interface",
     "subscribe CORBA consumer", 0},
    {"POST", API_PATH "/corba/chains", chain, "channel ior", "chain CORBA channel", 0},
    {0},
};
