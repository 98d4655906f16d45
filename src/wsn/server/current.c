/* GetCurrentMessage. */
#include "base/memory.h"
#include "base/text.h"
#include "core/topics.h"
#include "soapH.h"
#include "wsn/expression.h"
#include "wsn/server/fault.h"
#include "xml/times.h"

struct lookup {
    struct message_result result;
    struct call *call;
};

/* The topic that was asked for may be an alias, and the message a camera's. */
static bool check_readable(const struct call *call, const struct message *message, struct error *error)
{
    const char *camera = message_own_text(&message->parts, HEADER_CAMERA);

    return identity_require(call->caller, GRANT_SUBSCRIBE, message->parts.topic, error) &&
           (!camera || identity_require_camera(call->caller, camera, error));
}

/* What no subscriber may be given yet, or any more, cannot be asked for either. */
static bool check_timely(const struct message *message, int64_t now, struct error *error)
{
    char time[XSD_TIME_SIZE];
    if (message->expires <= now)
        return error_set(error, ERROR_NOT_FOUND, "the topic's last message expired at %s",
                         xsd_format_time(time, message->expires));
    return message->starts <= now ||
           error_set(error, ERROR_NOT_FOUND, "the topic's last message is held until %s",
                     xsd_format_time(time, message->starts));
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
    } else if (!check_timely(message, call->received, &completion->error)) {
        wsn_refuse_as(call, WSN_FAULT_NO_CURRENT_MESSAGE, &completion->error);
    } else {
        char *payload = memory_copy(message->parts.payload, message->parts.payload_size);
        const struct _wsnt__GetCurrentMessageResponse response = {1, &payload};
        CALL_REPLY(call, wsnt, GetCurrentMessageResponse, &response);
        free(payload);
    }
    message_unref(message);
    free(lookup);
}

static char *read_topic(struct call *call, struct error *error)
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
    char *key = topics ? text_duplicate(topic_expression_key(topics)) : NULL;
    if (topics && !key)
        error_set(error, ERROR_TOPIC_MULTIPLE, "\"%.200s\" can select several topics; name one",
                  element->text);
    topic_expression_unref(topics);
    expression_fini(&expression);
    return key;
}

int __wsnd__GetCurrentMessage(struct soap *soap, struct _wsnt__GetCurrentMessage *request,
                              struct _wsnt__GetCurrentMessageResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    if (!wsn_expect_broker(call))
        return CALL_TAKEN;

    struct error error;
    char *topic = read_topic(call, &error);
    if (topic && identity_require(call->caller, GRANT_SUBSCRIBE, topic, &error)) {
        struct lookup *lookup = memory_new(sizeof *lookup);
        lookup->result.completion.loop = call->request->loop;
        lookup->result.completion.done = finish_lookup;
        lookup->call = call;
        broker_current(wsn_target(call)->services->wiring->broker, topic, &lookup->result);
    } else {
        wsn_refuse(call, &error, NULL);
    }
    free(topic);
    return CALL_TAKEN;
}
