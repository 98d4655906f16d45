/* The [history] sections, and the routes that list them and their messages. */
#include "core/history.h"
#include "admin/admin.h"
#include "admin/routes.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "topic/expression.h"

#include <pthread.h>
#include <stdlib.h>

/* The module's state. */
struct histories {
    struct broker *broker;
    pthread_mutex_t lock;
    json_t *sections; /* as the API shows them */
};

struct rules {
    struct history_rule *items;
    size_t count;
};

static void rules_fini(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        topic_expression_unref(rules->items[i].topics);
    free(rules->items);
}

static bool add_rule(struct rules *rules, const struct section *section, const struct namespaces *prefixes,
                     struct error *error)
{
    const char *topics = section_text(section, "topics");
    struct history_rule rule = {.name = section_name(section),
                                .keep = section_number(section, "keep"),
                                .max_bytes = section_number(section, "max_bytes")};

    if (!topics || (!rule.keep && !rule.max_bytes)) {
        error_set(error, ERROR_INVALID, "it needs %s",
                  topics ? "a limit: keep, such as 7d, or max_bytes, such as 10GiB"
                         : "topics, such as m:Quotes//.");
        return section_blame(section, NULL, error);
    }
    rule.topics = topic_expression_parse_configured(topics, prefixes, error);
    if (!rule.topics)
        return section_blame(section, "topics", error);
    rules->items = memory_resize(rules->items, rules->count + 1, sizeof rule);
    rules->items[rules->count++] = rule;
    return true;
}

static bool read_rules(struct rules *rules, const struct config *config, struct error *error)
{
    struct namespaces *prefixes = prefixes_configured(config);
    bool good = true;

    for (const struct section *section = NULL; good && (section = config_next(config, "history", section));)
        good = add_rule(rules, section, prefixes, error);
    namespaces_unref(prefixes);
    return good;
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    struct rules rules = {0};
    bool good = read_rules(&rules, config, error);

    (void)roles;
    rules_fini(&rules);
    return good;
}

static json_t *describe_sections(const struct config *config)
{
    json_t *sections = json_array();

    for (const struct section *each = NULL; (each = config_next(config, "history", each));)
        json_array_append_new(sections,
                              json_pack("{ss ss sI sI}", "name", section_name(each), "topics",
                                        section_text(each, "topics"), "keep_seconds",
                                        (json_int_t)section_number(each, "keep") / 1000, "max_bytes",
                                        (json_int_t)section_number(each, "max_bytes")));
    return sections;
}

static void reload(void *module, const struct config *config)
{
    struct histories *histories = module;
    struct rules rules = {0};
    struct error error;

    if (read_rules(&rules, config, &error)) {
        broker_set_histories(histories->broker, rules.items, rules.count);
        pthread_mutex_lock(&histories->lock);
        json_decref(histories->sections);
        histories->sections = describe_sections(config);
        pthread_mutex_unlock(&histories->lock);
    }
    rules_fini(&rules);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct histories *histories = memory_new(sizeof *histories);

    (void)error;
    histories->broker = wiring->broker;
    pthread_mutex_init(&histories->lock, NULL);
    reload(histories, wiring->config);
    return histories;
}

static void destroy(void *module)
{
    struct histories *histories = module;

    json_decref(histories->sections);
    pthread_mutex_destroy(&histories->lock);
    free(histories);
}

const char *history_read_place(const struct api_call *call, const char *text, char spare[XSD_TIME_SIZE])
{
    int64_t age = 0;

    return text && quantity_duration(text, &age, NULL)
               ? xsd_format_time(spare, clock_wall(call->wiring->clock) - age)
               : text;
}

struct request {
    struct history_listing listing;
    struct api_call *call;
    json_t *filter;
    char since[XSD_TIME_SIZE];
};

static void clean_request(struct api_call *call)
{
    struct request *request = call->state;

    history_listing_fini(&request->listing);
    json_decref(request->filter);
}

static bool answer(struct api_call *call, struct error *error)
{
    const struct history_listing *listing = &((struct request *)call->state)->listing;
    struct namespaces *prefixes = prefixes_get(call->wiring->prefixes);
    json_t *messages = json_array();

    (void)error;
    for (size_t i = 0; i < listing->count; i++) {
        identity_audit_receipt(call->caller, listing->messages[i], "history");
        json_array_append_new(messages, api_value_message(listing->messages[i], prefixes, SIZE_MAX));
    }
    namespaces_unref(prefixes);
    return api_reply_take(
        call, 200,
        json_pack("{so ss?}", "messages", messages, "next", *listing->next ? listing->next : NULL));
}

static void on_listed(struct completion *completion)
{
    struct api_call *call = CONTAINER_OF(completion, struct request, listing.completion)->call;

    completion_post(&call->wait.completion, &completion->error);
}

static bool check_grant(const struct api_call *call, const json_t *filter, struct error *error)
{
    struct topic_expression *topics = filter_arguments_topics(filter, true, error);
    bool granted = topics && identity_require_subscribe(call->caller, topics, error);

    topic_expression_unref(topics);
    return granted;
}

static bool read_range(const struct api_call *call, struct request *request, struct error *error)
{
    struct history_listing *listing = &request->listing;
    const char *until = NULL;
    char spare[XSD_TIME_SIZE];
    int64_t limit = PAGE_DEFAULT_LIMIT;

    if (!api_argument_text(call->arguments, "since", &listing->since, error) ||
        !api_argument_text(call->arguments, "until", &until, error) ||
        !api_argument_number(call->arguments, "limit", PAGE_HIGHEST_LIMIT, &limit, error))
        return false;
    listing->since = history_read_place(call, listing->since, request->since);
    listing->limit = (size_t)limit;
    listing->until = TIME_NEVER;
    if (until && !xsd_parse_time(history_read_place(call, until, spare), &listing->until, error))
        return error_prefix(error, "\"until\": ");
    return api_argument_text(call->arguments, "after", &listing->since, error);
}

/* In a query the object is JSON text. */
static bool read_namespaces(struct api_call *call, struct error *error)
{
    const char *text = json_string_value(json_object_get(call->arguments, "namespaces"));

    return !text || json_object_set_new(call->arguments, "namespaces", json_loads(text, 0, NULL)) == 0 ||
           error_set(error, ERROR_INVALID, "\"namespaces\" must be a JSON object of prefixes and their URIs");
}

static bool list(struct api_call *call, struct error *error)
{
    struct request *request = call->state = memory_new(sizeof *request);
    const char *topics = api_argument_required(call->arguments, "topics", error);

    call->cleanup = clean_request;
    if (!topics || !read_range(call, request, error) || !read_namespaces(call, error))
        return false;
    request->filter = filter_arguments_read(call, error);
    if (!request->filter || !check_grant(call, request->filter, error))
        return false;
    api_await(call, answer);
    request->call = call;
    request->listing.completion = (struct completion){.loop = call->wait.completion.loop, .done = on_listed};
    request->listing.reader = identity_name(call->caller);
    request->listing.filter = request->filter;
    broker_list_history(call->broker, &request->listing);
    return true;
}

static bool list_sections(struct api_call *call, struct error *error)
{
    struct histories *histories = call->module;

    (void)error;
    pthread_mutex_lock(&histories->lock);
    json_t *sections = json_deep_copy(histories->sections);
    pthread_mutex_unlock(&histories->lock);
    return api_reply_take(call, 200, json_pack("{so}", "histories", sections));
}

static const struct api_route routes[] = {
    {"GET", API_PATH "/histories", list_sections, "", NULL, API_NO_SYNC},
    {"GET", API_PATH "/history", list, "topics since until where selector namespaces after limit", NULL,
     API_ANY_USER},
    {0},
};

const struct module history_module = {
    .check = check, .create = create, .reload = reload, .destroy = destroy, .routes = routes};
