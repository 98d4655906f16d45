/* GetCurrentMessage. */
#include "base/memory.h"
#include "base/text.h"
#include "core/topics.h"
#include "soapH.h"
#include "topic/tree.h"
#include "wsn/expression.h"
#include "wsn/server/fault.h"

struct lookup {
    struct message_result result;
    struct call *call;
};

/* Finds the one topic that a wildcard or a query selects just now, on the pool. */
struct search {
    struct job job;
    struct call *call;
    struct topic_expression *topics;
    const struct topic_tree *tree; /* while it is lent */
    size_t count;                  /* up to 2 */
    char *first;
    struct error error;
};

/* The topic that was asked for may be an alias, and the message a camera's. */
static bool check_readable(const struct call *call, const struct message *message, struct error *error)
{
    const char *camera = message_own_text(&message->parts, HEADER_CAMERA);

    return identity_require(call->caller, GRANT_SUBSCRIBE, message->parts.topic, error) &&
           (!camera || identity_require_camera(call->caller, camera, error));
}

static void finish_lookup(struct completion *completion)
{
    struct lookup *lookup = CONTAINER_OF(completion, struct lookup, result.completion);
    struct call *call = lookup->call;
    struct message *message = lookup->result.message;
    if (completion_failed(completion)) {
        bool none = completion->error.code == ERROR_NOT_FOUND;
        wsn_refuse_as(call, none ? WSN_FAULT_NO_CURRENT_MESSAGE : WSN_FAULT_BY_CODE, &completion->error);
    } else if (!check_readable(call, message, &completion->error)) {
        wsn_refuse(call, &completion->error, NULL);
    } else if (!current_message_check_timely(message, call->received, &completion->error)) {
        wsn_refuse_as(call, WSN_FAULT_NO_CURRENT_MESSAGE, &completion->error);
    } else {
        char *payload = memory_copy(message->parts.payload, message->parts.payload_size);
        const struct _wsnt__GetCurrentMessageResponse response = {1, &payload};
        identity_audit_receipt(call->caller, message, "current message");
        CALL_REPLY(call, wsnt, GetCurrentMessageResponse, &response);
        free(payload);
    }
    message_unref(message);
    free(lookup);
}

static struct topic_expression *read_topic(struct call *call, struct error *error)
{
    struct wsn_services *services = wsn_target(call)->services;
    const struct xml_element *element = xml_child(call->envelope.operation, NULL, "Topic");
    if (!element || xml_next(element, NULL, "Topic")) {
        error_set(error, element ? ERROR_TOPIC_MULTIPLE : ERROR_TOPIC_EXPRESSION,
                  "GetCurrentMessage needs exactly one Topic");
        return NULL;
    }
    struct expression expression;
    if (!expression_read(&expression, element, services->settings, services->wiring->prefixes,
                         ERROR_TOPIC_EXPRESSION, error))
        return NULL;
    struct topic_expression *topics = expression_topics(&expression, &services->leniency, error);
    expression_fini(&expression);
    return topics;
}

static void look_up(struct call *call, const char *topic)
{
    struct error error;
    if (!identity_require(call->caller, GRANT_SUBSCRIBE, topic, &error)) {
        wsn_refuse(call, &error, NULL);
        return;
    }
    struct lookup *lookup = memory_new(sizeof *lookup);
    lookup->result.completion.loop = call->request->loop;
    lookup->result.completion.done = finish_lookup;
    lookup->call = call;
    broker_current(wsn_target(call)->services->wiring->broker, topic, &lookup->result);
}

/* Topics that the caller may not read do not count, so the answer says nothing of them. */
static void visit_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *context)
{
    struct search *search = context;
    (void)kind, (void)rules;
    if (search->count < 2 && topic_tree_selects(search->tree, search->topics, key) &&
        auth_allows(wsn_target(search->call)->services->wiring->auth, identity_name(search->call->caller),
                    GRANT_SUBSCRIBE, key) &&
        !search->count++)
        search->first = text_duplicate(key);
}

static void search_tree(void *context, const struct topic_tree *tree)
{
    struct search *search = context;
    search->tree = tree;
    if (topic_tree_check_subscribe(tree, search->topics, &search->error))
        topic_tree_each(tree, NULL, visit_topic, search);
}

static void run_search(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    struct broker *broker = wsn_target(search->call)->services->wiring->broker;
    if (broker_is_draining(broker))
        error_set(&search->error, ERROR_UNAVAILABLE, "the broker is stopping; try again");
    else
        broker_with_topic_tree(broker, search_tree, search);
}

static void finish_search(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    struct call *call = search->call;
    if (search->error.code == ERROR_NONE && search->count != 1)
        error_set(&search->error, ERROR_TOPIC_MULTIPLE, "\"%.200s\" %s; name one",
                  xml_child_text(call->envelope.operation, NULL, "Topic"),
                  search->count ? "selects several topics"
                                : "can select several topics, and selects none just now");
    if (search->error.code == ERROR_NONE)
        look_up(call, search->first);
    else
        wsn_refuse(call, &search->error, NULL);
    topic_expression_unref(search->topics);
    free(search->first);
    free(search);
}

static void start_search(struct call *call, const struct topic_expression *topics)
{
    struct search *search = memory_new(sizeof *search);
    search->job = (struct job){.work = run_search, .done = finish_search};
    search->call = call;
    search->topics = topic_expression_ref(topics);
    pool_submit_costly(wsn_target(call)->services->wiring->pool, identity_name(call->caller),
                       call->request->loop, &search->job);
}

int __wsnd__GetCurrentMessage(struct soap *soap, struct _wsnt__GetCurrentMessage *request,
                              struct _wsnt__GetCurrentMessageResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct error error;
    struct topic_expression *topics = read_topic(call, &error);
    if (!topics)
        wsn_refuse(call, &error, NULL);
    else if (topic_expression_key(topics))
        look_up(call, topic_expression_key(topics));
    else
        start_search(call, topics);
    topic_expression_unref(topics);
    return CALL_TAKEN;
}
