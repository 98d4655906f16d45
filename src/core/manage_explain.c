/* Answers "why did my subscriber not get it?", by the same tests that publishing makes. */
#include "core/manage.h"

#include "base/json.h"
#include "base/text.h"
#include "core/catalog/full_evaluation.h"
#include "core/handler/retirement.h"
#include "core/publish_private.h"

#include <stdlib.h>

enum {
    MOST_NEIGHBOURS = 1000
};

struct inquiry {
    struct job job;
    struct report health;
    struct broker *broker;
    struct resource *subscription;
    struct message *message;
    struct resource_list inspected; /* the subscription, and others that send to its consumer's host */
    struct report *report;
    json_t *checks;
};

static void add_check(struct inquiry *inquiry, const char *name, bool passed, const char *detail)
{
    json_array_append_new(inquiry->checks,
                          json_pack("{ss sb ss}", "check", name, "passed", passed, "detail", detail));
}

static void check_topic(struct inquiry *inquiry)
{
    const struct compiled_filter *compiled = inquiry->subscription->filter;
    const char *topic = inquiry->message->parts.topic;
    bool holds = full_evaluation_topics(&inquiry->broker->catalog, compiled, inquiry->subscription->owner,
                                        topic, SNAPSHOT_NOW) == FILTER_TRUE;
    char *detail = NULL;

    if (!compiled->topic_count)
        detail = text_duplicate(holds ? "it takes any topic"
                                      : "a system topic reaches only subscriptions that name it");
    else if (!topic)
        detail = text_duplicate("the message has no topic, and the subscription asks for one");
    else
        detail = text_format("%s is %samong its topics", topic, holds ? "" : "not ");

    json_t *unknown = resource_unknown_prefixes(inquiry->subscription);
    if (unknown) {
        char *verdict = detail;

        detail =
            text_format("%s; the subscription did not declare the prefix \"%s\", and the broker does not "
                        "know it, so it is compared as text; add it to [namespaces]",
                        verdict, json_string_value(json_array_get(unknown, 0)));
        free(verdict);
    }
    json_decref(unknown);
    add_check(inquiry, "topic", holds, detail);
    free(detail);
}

/* Few subscriptions name actions, and only those have this check. */
static void check_actions(struct inquiry *inquiry)
{
    const struct compiled_filter *compiled = inquiry->subscription->filter;

    for (const struct label *label = compiled->labels;
         label && label < compiled->labels + compiled->label_count; label++) {
        if (label->kind != LABEL_ACTION)
            continue;
        bool holds = label_holds(label, inquiry->message, NULL, NULL);
        char *detail = text_format("the message's action is %samong %s", holds ? "" : "not ", label->text);
        add_check(inquiry, "action", holds, detail);
        free(detail);
    }
}

static void check_labels(struct inquiry *inquiry, const struct event *event, bool of_type)
{
    const struct compiled_filter *compiled = inquiry->subscription->filter;
    const char *name = of_type ? "type" : "producer";
    char *detail = text_format("it takes any %s", name);
    bool holds = true;

    for (size_t i = 0; holds && i < compiled->label_count; i++) {
        const struct label *label = &compiled->labels[i];

        if (label->kind == LABEL_ACTION || (label->kind == LABEL_TYPE) != of_type)
            continue;
        holds = label_holds(label, inquiry->message, event, inquiry->broker->catalog.definitions->types);
        free(detail);
        if (label->kind == LABEL_CHANGES)
            detail = text_format("the message tells of %s change", holds ? "a" : "no");
        else if (label->kind == LABEL_NOT_FROM)
            detail = text_format("the message %s in by [%s]", holds ? "did not come" : "came", label->text);
        else
            detail = text_format("the message is %s%s %s", holds ? "" : "not ",
                                 of_type ? "of the type" : "from", label->text);
    }
    add_check(inquiry, name, holds, detail);
    free(detail);
}

static void check_result(struct inquiry *inquiry, const char *name, bool present, enum filter_result result,
                         const char *subject)
{
    static const char *const outcomes[] = {
        [FILTER_FALSE] = "is false for", [FILTER_TRUE] = "holds for", [FILTER_OVERRAN] = "costs too much on"};
    char *detail = present ? text_format("the %s %s %s", name, outcomes[result], subject)
                           : text_format("it has no %s", name);

    add_check(inquiry, name, result == FILTER_TRUE, detail);
    free(detail);
}

static void check_expressions(struct inquiry *inquiry, struct evaluator *evaluator)
{
    const struct compiled_filter *compiled = inquiry->subscription->filter;
    struct full_evaluation evaluation;

    full_evaluation_init(&evaluation, &inquiry->broker->catalog, evaluator, inquiry->message, SNAPSHOT_NOW);
    check_result(
        inquiry, "precondition", compiled->precondition,
        full_evaluation_precondition(&evaluation, inquiry->subscription->owner, compiled->precondition),
        "the broker's properties");
    if (inquiry->subscription->suspended)
        add_check(inquiry, "selector", false,
                  "the filter is suspended, since it overran its budget; change it, or resume");
    else
        check_result(inquiry, "selector", compiled->selector,
                     full_evaluation_selector(&evaluation, compiled->selector), "this payload");
    full_evaluation_fini(&evaluation);
}

static void check_permission_and_pause(struct inquiry *inquiry)
{
    static const char *const pauses[] = {
        [RESUME_ALL] = "it is paused; the message would wait until it is resumed",
        [RESUME_LATEST] = "it is paused; the message would wait, unless a later one on its topic replaces it",
        [RESUME_NONE] = "it is paused, and OnResume is None, so the message would be dropped",
    };
    const struct broker_wiring *wiring = &inquiry->broker->wiring;
    const struct resource *subscription = inquiry->subscription;
    bool allowed =
        !wiring->may_read || wiring->may_read(wiring->context, subscription->owner, inquiry->message);

    add_check(inquiry, "permission", allowed,
              allowed ? "its owner may read the message"
                      : "no role of its owner grants this topic or camera");
    add_check(inquiry, "pause", !subscription->paused,
              subscription->paused ? pauses[subscription->policy->on_resume] : "it is running");
}

/* Only a message that would meet a handler first, or a handler that is asked about, has this check. */
static void check_handlers(struct inquiry *inquiry)
{
    const struct catalog *catalog = &inquiry->broker->catalog;
    const struct resource *subscription = inquiry->subscription;
    const struct resource *first = handler_chain_first_in_front(
        &catalog->handlers, catalog->definitions->tree, inquiry->message->parts.topic);

    if (subscription->handler.retired) {
        add_check(inquiry, "handler", false, HANDLER_RETIRED);
    } else if (first && (!subscription->handler.exists || first->handler.rank < subscription->handler.rank)) {
        bool is_stuck = first->paused || first->state->health != HEALTH_OK;
        char *detail = text_format("[%s] gets the message first, %s", resource_declared_name(first),
                                   !is_stuck       ? "and the checks below hold only if it changes nothing"
                                   : first->paused ? "and is paused, so the message would wait there"
                                                   : "and is failing, so the message would wait there");

        add_check(inquiry, "handler", !is_stuck, detail);
        free(detail);
    }
}

/* A subscription with nothing to send has not met its host's outage, but others may have. How they stand is
 * known here only if no other node may deliver them. */
static void find_neighbours(struct inquiry *inquiry)
{
    struct resource *subscription = inquiry->subscription;
    struct resource_list *inspected = &inquiry->inspected;

    inspected->items = memory_array(1 + MOST_NEIGHBOURS, sizeof(struct resource *));
    inspected->items[inspected->count++] = resource_ref(subscription);
    if (subscription->pull_point || !subscription->consumer)
        return;
    struct resource_list all = broker_list(inquiry->broker, RESOURCE_SUBSCRIPTION);
    char *host = destination_key(subscription->consumer);
    for (size_t i = 0; i < all.count && inspected->count <= MOST_NEIGHBOURS; i++) {
        struct resource *other = all.items[i];
        bool may_tell = other->consumer && !other->paused &&
                        (inquiry->broker->shards.shared || other->state->health == HEALTH_UNREACHABLE);
        char *key = may_tell ? destination_key(other->consumer) : NULL;

        if (text_equal(key, host))
            inspected->items[inspected->count++] = resource_ref(other);
        free(key);
    }
    free(host);
    resource_list_fini(&all);
}

static void examine(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    struct broker *broker = inquiry->broker;
    struct evaluator *evaluator = evaluator_new(broker->wiring.settings);
    struct message *original = message_ref(inquiry->message);
    bool is_new_topic = false;
    struct event event;
    struct error error;

    event_init_message(&event, original, broker_now(broker), NULL);
    catalog_read(&broker->catalog);
    bool admitted = publish_admit(
        &(struct matching){.catalog = &broker->catalog, .evaluator = evaluator, .event = &event},
        &inquiry->message, true, &is_new_topic, &error);
    message_seal(inquiry->message, event.now);
    if (admitted && inquiry->message->expires <= event.now)
        admitted = error_set(&error, ERROR_INVALID, "its StopTime has passed");
    add_check(inquiry, "publish", admitted, admitted ? "the broker would accept it" : error.text);
    check_handlers(inquiry);
    catalog_unlock(&broker->catalog);
    check_topic(inquiry);
    catalog_read(&broker->catalog);
    check_labels(inquiry, &event, true);
    check_labels(inquiry, &event, false);
    check_actions(inquiry);
    catalog_unlock(&broker->catalog);
    check_expressions(inquiry, evaluator);
    check_permission_and_pause(inquiry);
    find_neighbours(inquiry);
    event_fini(&event);
    message_unref(original);
    evaluator_free(evaluator);
}

/* Its own, unless that is well and a neighbour cannot reach the host. */
static const json_t *telling_state(const json_t *states)
{
    const json_t *own = json_array_get(states, 0);
    bool is_well = text_equal(json_member_text(own, "health"), health_name(HEALTH_OK));

    for (size_t i = 1; is_well && i < json_array_size(states); i++) {
        const json_t *state = json_array_get(states, i);

        if (text_equal(json_member_text(state, "health"), health_name(HEALTH_UNREACHABLE)) &&
            json_integer_value(json_object_get(state, "backlog")))
            return state;
    }
    return own;
}

static void check_consumer(struct inquiry *inquiry)
{
    const json_t *state = telling_state(inquiry->health.json);
    const char *health = json_string_value(json_object_get(state, "health"));
    const char *cause = json_string_value(json_object_get(state, "last_error"));
    bool healthy = text_equal(health, health_name(HEALTH_OK));
    char *detail = NULL;

    if (!health)
        detail = text_format("its state is not known: %s", inquiry->health.completion.error.text);
    else if (!healthy)
        detail = text_format("the message would wait, since delivery is failing (%s): %s", health,
                             cause ? cause : "");
    else
        detail = text_duplicate(inquiry->subscription->pull_point ? "the message would wait in its pull point"
                                                                  : "no delivery is failing");
    add_check(inquiry, "consumer", healthy, detail);
    free(detail);
}

static void conclude(struct completion *completion)
{
    struct inquiry *inquiry = CONTAINER_OF(completion, struct inquiry, health.completion);
    json_t *stopped_by = NULL;

    check_consumer(inquiry);
    for (size_t i = json_array_size(inquiry->checks); i-- > 0;)
        if (!json_is_true(json_object_get(json_array_get(inquiry->checks, i), "passed")))
            stopped_by = json_object_get(json_array_get(inquiry->checks, i), "check");
    inquiry->report->json = json_pack("{sb sO? so}", "delivered", !stopped_by, "stopped_by", stopped_by,
                                      "checks", inquiry->checks);
    completion_post(&inquiry->report->completion, NULL);
    json_decref(inquiry->health.json);
    resource_list_fini(&inquiry->inspected);
    message_unref(inquiry->message);
    resource_unref(inquiry->subscription);
    free(inquiry);
}

static void examined(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);

    inquiry->health.completion = (struct completion){.loop = job->loop, .done = conclude};
    broker_inspect(inquiry->broker, &inquiry->inspected, &inquiry->health);
    atomic_fetch_sub(&inquiry->broker->shards.background_tasks, 1);
}

void broker_explain(struct broker *broker, struct resource *subscription, struct message *message,
                    struct report *report)
{
    struct inquiry *inquiry = memory_new(sizeof *inquiry);

    inquiry->job = (struct job){.work = examine, .done = examined};
    inquiry->broker = broker;
    inquiry->subscription = resource_ref(subscription);
    inquiry->message = message_ref(message);
    inquiry->report = report;
    inquiry->checks = json_array();
    atomic_fetch_add(&broker->shards.background_tasks, 1);
    pool_submit_costly(broker->wiring.pool, subscription->owner, report->completion.loop, &inquiry->job);
}
