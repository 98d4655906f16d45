/* Subscriptions, pull points and publishers' registrations.
 *
 * A list may have 100,000 of them, so it is made in steps that leave the loop free:
 *   select   on the pool: those that the search finds
 *   survey   only to choose or sort by how delivery stands: asks the core, a slice at a time
 *   arrange  on the pool: sorts, and lets go of all but the page
 *   answer   describes the page */
#include "admin/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/history.h"
#include "core/sink.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "wsn/consumer_form.h"
#include "wsn/paths.h"
#include "wsn/server/module.h"

#include <stdlib.h>
#include <string.h>

enum {
    SURVEY_SLICE = 2000
};

enum state {
    STATE_ACTIVE,
    STATE_FAILING,
    STATE_PAUSED,
    STATE_SUSPENDED,
    STATE_ANY
};
static const char *const state_names[] = {"active", "failing", "paused", "suspended", NULL};

enum order {
    BY_NEWEST,
    BY_OLDEST,
    BY_BACKLOG
};
static const char *const order_names[] = {"newest", "oldest", "backlog", NULL};

static const struct collection {
    const char *path;
    const char *member;
    const char *address;
} collections[RESOURCE_KINDS] = {
    [RESOURCE_SUBSCRIPTION] = {API_PATH "/subscriptions", "subscriptions", WSN_SUBSCRIPTIONS_PATH},
    [RESOURCE_PULL_POINT] = {API_PATH "/pull-points", "pull_points", WSN_PULL_POINTS_PATH},
    [RESOURCE_REGISTRATION] = {API_PATH "/publishers", "publishers", WSN_REGISTRATIONS_PATH},
};

struct candidate {
    struct resource *resource;
    int64_t rank; /* the highest comes first */
    bool failing;
};

struct listing {
    enum resource_kind kind;
    struct page page;
    const char *section; /* a kind of section; or NULL */
    size_t state;
    size_t order;
    struct candidate *candidates;
    size_t count;
    size_t surveyed;
    size_t total;
    struct resource_list shown;
};

static enum resource_kind kind_of(const struct api_call *call)
{
    enum resource_kind kind = RESOURCE_SUBSCRIPTION;

    while (kind < RESOURCE_REGISTRATION && !text_starts(call->request->path, collections[kind].path))
        kind++;
    return kind;
}

static enum state state_of(const struct resource *resource, bool failing)
{
    if (resource->suspended)
        return STATE_SUSPENDED;
    if (resource->paused)
        return STATE_PAUSED;
    return failing ? STATE_FAILING : STATE_ACTIVE;
}

static bool is_failing(const json_t *delivery)
{
    const char *health = json_string_value(json_object_get(delivery, "health"));

    return !text_equal(health, "ok") && !text_equal(health, "unknown");
}

/* Of the record's "form" only these few members are shown: reference parameters may be secrets. */
static json_t *describe(const struct resource *resource, json_t *delivery, const char *base_url)
{
    json_t *record = resource_record(resource);
    json_t *filter = json_object_get(record, "filter");
    const json_t *form = json_object_get(record, "form");
    const json_t *publisher = json_object_get(json_object_get(form, "publisher"), "address");
    char *peer = url_mask(publisher ? json_string_value(publisher) : resource->consumer);
    json_t *json = json_pack("{ss ss++ ss? so so sb}", "id", resource->id, "address", base_url,
                             collections[resource->kind].address, resource->id, "owner", resource->owner,
                             "created", api_value_time(resource->created), "expires",
                             api_value_time(resource->expires), "local", resource->local);

    if (resource->kind != RESOURCE_PULL_POINT)
        json_object_update_new(json,
                               json_pack("{so so*}", "filter", filter ? json_incref(filter) : json_array(),
                                         "unknown_prefixes", resource_unknown_prefixes(resource)));
    if (resource->kind == RESOURCE_SUBSCRIPTION)
        json_object_update_new(json, json_pack("{ss ss? ss? sb sb ss ss?}", "state",
                                               state_names[state_of(resource, is_failing(delivery))],
                                               "consumer", peer, "pull_point", resource->pull_point, "raw",
                                               json_is_true(json_object_get(form, "raw")), "replaying",
                                               resource->replay_until != 0, "format",
                                               consumer_format_names[consumer_form_format(form)], "section",
                                               resource_declared_name(resource)));
    if (resource->kind == RESOURCE_REGISTRATION)
        json_object_update_new(json, json_pack("{ss? sb}", "publisher", peer, "demand",
                                               json_is_true(json_object_get(form, "demand"))));
    else
        json_object_update_new(json, json_pack("{so so}", "policy", qos_policy_to_json(resource->policy),
                                               "delivery", api_value_status(delivery)));
    free(peer);
    json_decref(record);
    return json;
}

static void withhold_consumers_words(json_t *delivery)
{
    const char *cause = json_string_value(json_object_get(delivery, "last_error"));
    const char *quote = cause ? strstr(cause, DELIVERY_QUOTE) : NULL;

    if (quote)
        json_object_set_new(delivery, "last_error", json_stringn(cause, (size_t)(quote - cause)));
}

/* Takes the report that the call has waited for. */
static json_t *describe_all(struct api_call *call, const struct resource_list *resources)
{
    char *base_url =
        wsn_base_url(wsn_shared_services(module_state(call->wiring, &wsn_module)), call->request);
    bool is_admin = identity_is_admin(call->caller); /* for anybody else, no far side is quoted */
    json_t *links = is_admin && kind_of(call) == RESOURCE_REGISTRATION
                        ? broker_statuses(call->broker, "publisher")
                        : NULL;
    json_t *all = json_array();

    for (size_t i = 0; i < resources->count; i++) {
        json_t *item = describe(resources->items[i], json_array_get(call->wait.report.json, i), base_url);
        json_t *link = json_object_get(links, resources->items[i]->id);

        if (!is_admin)
            withhold_consumers_words(json_object_get(item, "delivery"));
        if (link)
            json_object_set_new(item, "link", api_value_status(link));
        json_array_append_new(all, item);
    }
    json_decref(links);
    json_decref(call->wait.report.json);
    free(base_url);
    return all;
}

static bool contains(const char *text, const char *search)
{
    return text && strcasestr(text, search);
}

static bool filter_contains(const struct resource *resource, const char *search)
{
    /* Parsing is the costly part, and what JSON does not escape would show in the record's text. */
    if (!strpbrk(search, "\"\\\n\r\t") && !resource_may_mention(resource, search))
        return false;
    json_t *record = resource_record(resource);
    const json_t *filter = json_object_get(record, "filter");
    bool found = false;
    for (size_t i = 0; !found && i < json_array_size(filter); i++)
        found = contains(json_string_value(json_object_get(json_array_get(filter, i), "text")), search);
    json_decref(record);
    return found;
}

static bool publisher_contains(const struct resource *resource, const char *search)
{
    json_t *form = resource->kind == RESOURCE_REGISTRATION ? resource_form(resource) : NULL;
    char *address =
        url_mask(json_string_value(json_object_get(json_object_get(form, "publisher"), "address")));
    bool found = contains(address, search);

    free(address);
    json_decref(form);
    return found;
}

static bool is_of_section(const struct resource *resource, const char *kind)
{
    const char *name = resource_declared_name(resource);

    return !kind || (name && text_starts(name, kind) && name[strlen(kind)] == ' ');
}

/* A search that holds the whole id is its address, under any of the broker's names. */
static bool is_found(const struct resource *resource, const char *search)
{
    return !*search || contains(resource->id, search) || contains(resource->owner, search) ||
           contains(resource->consumer, search) || contains(resource->pull_point, search) ||
           contains(search, resource->id) ||
           (resource->pull_point && contains(search, resource->pull_point)) ||
           publisher_contains(resource, search) || filter_contains(resource, search);
}

static void select_candidates(struct api_call *call)
{
    struct listing *listing = call->state;
    struct resource_list all = broker_list(call->broker, listing->kind);
    bool is_admin = identity_is_admin(call->caller);

    listing->candidates = memory_array(all.count, sizeof *listing->candidates);
    for (size_t i = 0; i < all.count; i++)
        if ((is_admin || text_equal(all.items[i]->owner, identity_name(call->caller))) &&
            is_of_section(all.items[i], listing->section) && is_found(all.items[i], listing->page.search))
            listing->candidates[listing->count++] = (struct candidate){
                .resource = resource_ref(all.items[i]),
                .rank = listing->order == BY_OLDEST ? -all.items[i]->created : 0,
            };
    resource_list_fini(&all);
}

static int compare_candidates(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item;
    const struct candidate *right = right_item;

    if (left->rank != right->rank)
        return left->rank > right->rank ? -1 : 1;
    if (left->resource->created != right->resource->created)
        return left->resource->created > right->resource->created ? -1 : 1;
    return strcmp(left->resource->id, right->resource->id);
}

static void release_candidates(struct listing *listing)
{
    while (listing->count)
        resource_unref(listing->candidates[--listing->count].resource);
    free(listing->candidates);
    listing->candidates = NULL;
}

static void arrange(struct api_call *call)
{
    struct listing *listing = call->state;
    struct resource_list *shown = &listing->shown;

    qsort(listing->candidates, listing->count, sizeof *listing->candidates, compare_candidates);
    shown->items = memory_array(listing->page.limit, sizeof(struct resource *));
    for (size_t i = 0; i < listing->count; i++) {
        const struct candidate *candidate = &listing->candidates[i];

        if (listing->state != STATE_ANY &&
            listing->state != state_of(candidate->resource, candidate->failing))
            continue;
        if (listing->total++ >= listing->page.offset && shown->count < listing->page.limit)
            shown->items[shown->count++] = resource_ref(candidate->resource);
    }
    release_candidates(listing);
}

static bool answer_list(struct api_call *call, struct error *error)
{
    struct listing *listing = call->state;

    (void)error;
    return api_reply_take(call, 200,
                          json_pack("{sI so}", "total", (json_int_t)listing->total,
                                    collections[listing->kind].member, describe_all(call, &listing->shown)));
}

static bool inspect_page(struct api_call *call, struct error *error)
{
    (void)error;
    api_await(call, answer_list);
    broker_inspect(call->broker, &((struct listing *)call->state)->shown, &call->wait.report);
    return true;
}

static api_step survey;

static bool note_slice(struct api_call *call, struct error *error)
{
    struct listing *listing = call->state;

    for (size_t i = 0; i < listing->shown.count; i++) {
        struct candidate *candidate = &listing->candidates[listing->surveyed++];
        const json_t *delivery = json_array_get(call->wait.report.json, i);

        candidate->failing = is_failing(delivery);
        if (listing->order == BY_BACKLOG)
            candidate->rank = json_integer_value(
                json_object_get(delivery, listing->kind == RESOURCE_PULL_POINT ? "waiting" : "backlog"));
    }
    json_decref(call->wait.report.json);
    resource_list_fini(&listing->shown);
    return survey(call, error);
}

static bool survey(struct api_call *call, struct error *error)
{
    struct listing *listing = call->state;
    struct resource_list *slice = &listing->shown;
    bool needed =
        listing->order == BY_BACKLOG || listing->state == STATE_ACTIVE || listing->state == STATE_FAILING;

    (void)error;
    if (!needed || listing->surveyed == listing->count) {
        api_offload(call, arrange, inspect_page);
        return true;
    }
    slice->items = memory_array(SURVEY_SLICE, sizeof(struct resource *));
    for (size_t i = listing->surveyed; i < listing->count && slice->count < SURVEY_SLICE; i++)
        slice->items[slice->count++] = resource_ref(listing->candidates[i].resource);
    api_await(call, note_slice);
    broker_inspect(call->broker, slice, &call->wait.report);
    return true;
}

static void clean_listing(struct api_call *call)
{
    struct listing *listing = call->state;

    release_candidates(listing);
    resource_list_fini(&listing->shown);
}

/* Anonymous callers are all one owner, and each would learn the secret addresses of the others. */
static bool require_name(const struct api_call *call, struct error *error)
{
    return identity_name(call->caller) || identity_require_admin(call->caller, "the management API", error);
}

bool resources_list(struct api_call *call, struct error *error)
{
    if (!require_name(call, error))
        return false;
    struct listing *listing = memory_new(sizeof *listing);

    *listing = (struct listing){.kind = kind_of(call), .state = STATE_ANY, .order = BY_NEWEST};
    call->state = listing;
    call->cleanup = clean_listing;
    if (!page_read(&listing->page, call->arguments, error) ||
        !api_argument_text(call->arguments, "section", &listing->section, error) ||
        !api_argument_choice(call->arguments, "state", state_names, &listing->state, error) ||
        !api_argument_choice(call->arguments, "sort", order_names, &listing->order, error))
        return false;
    api_offload(call, select_candidates, survey);
    return true;
}

static json_t *describe_one(struct api_call *call)
{
    json_t *all = describe_all(call, &(struct resource_list){&call->resource, 1});
    json_t *one = json_incref(json_array_get(all, 0));

    json_decref(all);
    return one;
}

static bool answer_one(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, describe_one(call));
}

static bool answer_created(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 201, describe_one(call));
}

bool resources_show_created(struct api_call *call, struct error *error)
{
    (void)error;
    api_await(call, answer_created);
    broker_inspect(call->broker, &(struct resource_list){&call->resource, 1}, &call->wait.report);
    return true;
}

bool resources_show(struct api_call *call, struct error *error)
{
    call->resource =
        require_name(call, error) ? broker_find(call->broker, kind_of(call), call->id, error) : NULL;
    if (!call->resource ||
        !identity_require_owner(call->caller, call->resource->owner, "show", call->id, error))
        return false;
    api_await(call, answer_one);
    broker_inspect(call->broker, &(struct resource_list){&call->resource, 1}, &call->wait.report);
    return true;
}

static bool show_changed(struct api_call *call, struct error *error)
{
    resource_unref(call->wait.changed.resource);
    return resources_show(call, error);
}

static bool set_paused(struct api_call *call, bool paused)
{
    api_await(call, show_changed);
    broker_update_take(call->broker, RESOURCE_SUBSCRIPTION, call->id, json_pack("{sb}", "paused", paused),
                       &call->wait.changed);
    return true;
}

bool resources_pause(struct api_call *call, struct error *error)
{
    (void)error;
    return set_paused(call, true);
}

bool resources_resume(struct api_call *call, struct error *error)
{
    (void)error;
    return set_paused(call, false);
}

bool resources_rewind(struct api_call *call, struct error *error)
{
    const char *since = api_argument_required(call->arguments, "since", error);
    struct resource *subscription =
        since ? broker_find(call->broker, RESOURCE_SUBSCRIPTION, call->id, error) : NULL;
    char time[XSD_TIME_SIZE];

    if (!subscription)
        return false;
    api_await(call, show_changed);
    broker_rewind(call->broker, subscription, history_read_place(call, since, time), &call->wait.changed);
    resource_unref(subscription);
    return true;
}

static bool answer_skipped(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, call->wait.report.json);
}

static bool answer_head(struct api_call *call, struct error *error)
{
    json_decref(call->wait.report.json);
    call->message = call->wait.report.message;
    return call->message ? messages_show(call, "head of a queue", error) : api_reply_nothing(call, error);
}

bool resources_head(struct api_call *call, struct error *error)
{
    call->resource = broker_find(call->broker, RESOURCE_SUBSCRIPTION, call->id, error);
    if (!call->resource)
        return false;
    api_await(call, answer_head);
    broker_peek(call->broker, call->resource, &call->wait.report);
    return true;
}

bool resources_skip(struct api_call *call, struct error *error)
{
    const char *message_id = NULL;

    call->resource = broker_find(call->broker, RESOURCE_SUBSCRIPTION, call->id, error);
    if (!call->resource || !api_argument_text(call->arguments, "message_id", &message_id, error))
        return false;
    api_await(call, answer_skipped);
    broker_skip(call->broker, call->resource, message_id, &call->wait.report);
    return true;
}

bool resources_remove(struct api_call *call, struct error *error)
{
    (void)error;
    api_await(call, api_reply_nothing);
    broker_destroy(call->broker, kind_of(call), call->id, END_BY_OPERATOR, &call->wait.completion);
    return true;
}
