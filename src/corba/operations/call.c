#include "corba/operations/call.h"

#include "auth/login.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "topic/key.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LOG_INTERVAL = 1000
};

static void forget_run(struct corba_call *call)
{
    corba_change_clear(&call->change);
    corba_lineage_fini(&call->lineage);
    corba_object_unref(call->object);
    call->object = NULL;
}

static void call_free(struct corba_call *call)
{
    if (call->state)
        call->free_state(call->state);
    forget_run(call);
    identity_unref(call->caller);
    free(call);
}

bool corba_raise(struct corba_call *call, const char *name)
{
    char *id = text_format(CORBA_OMG_ID("%s"), name);

    giop_begin_exception(call->request, id);
    call->raised = true;
    free(id);
    return false;
}

bool corba_refuse(struct corba_call *call, enum giop_exception exception, const char *format, ...)
{
    char sentence[sizeof call->error.text];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    call->exception = exception;
    return error_set(&call->error, ERROR_INVALID, "%s", sentence);
}

bool corba_fail(struct corba_call *call)
{
    static const enum giop_exception exceptions[] = {
        [ERROR_TOO_LARGE] = GIOP_IMP_LIMIT,
        [ERROR_QUEUE_FULL] = GIOP_IMP_LIMIT,
        [ERROR_QUOTA] = GIOP_NO_RESOURCES,
        [ERROR_NOT_FOUND] = GIOP_OBJECT_NOT_EXIST,
        [ERROR_UNAUTHENTICATED] = GIOP_NO_PERMISSION,
        [ERROR_FORBIDDEN] = GIOP_NO_PERMISSION,
        [ERROR_UNAVAILABLE] = GIOP_TRANSIENT,
        [ERROR_CONFLICT] = GIOP_TRANSIENT,
        [ERROR_SYSTEM] = GIOP_INTERNAL,
        [ERROR_FILTER] = GIOP_IMP_LIMIT,
    };
    enum error_code code = call->error.code;

    call->exception = code < COUNT_OF(exceptions) && exceptions[code] ? exceptions[code] : GIOP_BAD_PARAM;
    return false;
}

/* Most ORBs show no reason, so the log has it too. */
static void answer_refusal(struct corba_call *call)
{
    static struct log_gate gate;
    bool may_be_stored = call->error.code == ERROR_UNAVAILABLE && call->operation;

    metrics_add(call->service->wiring->metrics, METRIC_CORBA_REFUSED, 1);
    if (call->exception != GIOP_OBJECT_NOT_EXIST && log_gate_pass(&gate, LOG_INTERVAL))
        log_info("CORBA: refused %.60s: %s", call->request->operation, call->error.text);
    giop_reply_exception(call->request, call->exception,
                         may_be_stored ? GIOP_COMPLETED_MAYBE : GIOP_COMPLETED_NO, call->error.text);
}

static void answer(struct corba_call *call, bool succeeded)
{
    if (succeeded || call->raised)
        giop_reply(call->request);
    else
        answer_refusal(call);
    call_free(call);
}

static void on_committed(struct completion *completion)
{
    struct corba_call *call = CONTAINER_OF(completion, struct corba_call, completion);

    if (completion->error.code == ERROR_CONFLICT && ++call->conflicts < CORBA_MOST_CONFLICTS) {
        corba_call_run_again(call);
        return;
    }
    call->error = completion->error;
    identity_audit(call->caller, call->operation->name, call->object->key,
                   completion_failed(completion) ? &call->error : NULL);
    answer(call, !completion_failed(completion) || corba_fail(call));
}

void corba_call_end(struct corba_call *call, bool succeeded)
{
    if (call->in->failure) {
        call->raised = false;
        succeeded = corba_refuse(call, giop_exception_of_failure(call->in->failure), "%s", call->in->problem);
    }
    if (succeeded && call->change.edits.count && !call->out->failure) {
        call->completion.done = on_committed;
        corba_change_commit(&call->change, &call->completion);
    } else {
        answer(call, succeeded);
    }
}

bool corba_call_wait(struct corba_call *call)
{
    call->waits = true;
    return true;
}

/* What all of a channel's users share is for its owner to change. A configured channel has none, so there it
 * takes the right to make its topic. The key of a chain's proxy is all that the far channel has to show. */
static bool check_access(struct corba_call *call)
{
    const struct corba_object *object = call->object;
    bool is_shared = object->kind <= CORBA_CHANNEL || corba_is_default_admin(object);
    bool is_open = call->operation->flags & OPERATION_OPEN;

    if ((is_shared && is_open) || !call->operation->interfaces ||
        (corba_text(object, "chain") &&
         (call->interfaces & call->operation->interfaces &
          (IS(STRUCTURED_PUSH_CONSUMER) | IS(EVENT_PUSH_CONSUMER) | IS(PUBLISH)))))
        return true;
    if (is_shared && corba_flag(call->lineage.channel, "configured"))
        return identity_require(call->caller, GRANT_CREATE, corba_text(call->lineage.channel, "topic"),
                                &call->error);
    return identity_require_owner(call->caller, object->owner, call->operation->name, object->key,
                                  &call->error);
}

static bool find_target(struct corba_call *call)
{
    const struct giop_request *request = call->request;

    call->object = corba_key_resolve(call->service, request->key, request->key_size, &call->facet);
    if (!call->object || !corba_lineage_init(&call->lineage, call->service->directory, call->object))
        return false;
    call->interfaces = corba_interfaces_of(&call->lineage, call->object, call->facet);
    call->operation = corba_operation_find(call->interfaces, request->operation);
    return true;
}

static bool dispatch(struct corba_call *call, bool found)
{
    const char *name = call->request->operation;

    if (text_equal(name, "_non_existent") || text_equal(name, "_not_existent")) {
        cdr_write_boolean(call->out, !found);
        return true;
    }
    if (!found)
        return corba_refuse(call, GIOP_OBJECT_NOT_EXIST, "there is no such object, or it has been destroyed");
    if (!call->operation)
        return corba_refuse(call, GIOP_BAD_OPERATION, "the object has no operation \"%.60s\"", name);
    if (!(call->operation->flags & OPERATION_EVENTS) &&
        (int64_t)cdr_remaining(call->in) > call->service->settings->limits_max_record_size)
        return corba_refuse(call, GIOP_IMP_LIMIT, "the arguments are larger than limits.max_record_size");
    call->variant = call->operation->variant;
    return check_access(call) ? call->operation->handle(call) : corba_fail(call);
}

static void on_synced(struct completion *completion)
{
    struct corba_call *call = CONTAINER_OF(completion, struct corba_call, completion);

    call->error = completion->error;
    if (completion_failed(completion))
        answer(call, corba_fail(call));
    else
        corba_call_run_again(call);
}

/* A push through a proxy that is known to be connected needs nothing that another node has just stored. */
static bool must_sync(const struct corba_call *call, bool found)
{
    return !call->synced && broker_is_shared(call->service->broker) &&
           !(found && call->object->kind == CORBA_PROXY_CONSUMER && call->object->connected &&
             call->operation && (call->operation->flags & OPERATION_EVENTS));
}

void corba_call_run_again(struct corba_call *call)
{
    forget_run(call);
    *call->in = call->arguments;
    buffer_truncate(&call->out->bytes, 0);
    call->operation = NULL;
    call->waits = false;

    bool found = find_target(call);
    if (must_sync(call, found)) {
        call->synced = true;
        call->operation = NULL;
        call->completion.done = on_synced;
        broker_sync(call->service->broker, &call->completion);
        return;
    }
    bool succeeded = dispatch(call, found);
    if (!call->waits)
        corba_call_end(call, succeeded);
}

static void on_login(const struct login_outcome *outcome, void *context)
{
    struct corba_call *call = context;

    call->caller = identity_ref(outcome->identity);
    if (call->caller) {
        corba_call_run_again(call);
        return;
    }
    call->error = outcome->error;
    if (outcome->missing)
        error_set(&call->error, ERROR_UNAUTHENTICATED,
                  "this broker has users, so a caller needs a client certificate, or corba.role must be set");
    answer(call, corba_fail(call));
}

void corba_call_begin(struct giop_request *request, void *context)
{
    const struct corba_service *service = context;
    struct auth *auth = service->wiring->auth;
    struct corba_call *call = memory_new(sizeof *call);
    char peer[ADDRESS_TEXT_SIZE];

    call->service = call->change.service = service;
    call->request = request;
    call->in = &request->arguments;
    call->out = &request->results;
    call->arguments = request->arguments;
    call->completion.loop = request->loop;
    metrics_add(service->wiring->metrics, METRIC_CORBA_REQUESTS, 1);
    address_format(&request->peer, peer);
    if (auth_knows(auth, CORBA_CALLER) && !(request->peer_subject && auth_has_users(auth))) {
        call->caller = identity_new(auth, CORBA_CALLER, peer);
        corba_call_run_again(call);
    } else {
        auth_login(auth, request->loop,
                   &(struct login_request){.certificate_name = request->peer_name,
                                           .certificate_subject = request->peer_subject,
                                           .peer = peer},
                   on_login, call);
    }
}

bool corba_return(struct corba_call *call, const json_t *record, bool facet)
{
    const struct corba_object *channel =
        corba_record_kind(record) <= CORBA_CHANNEL ? NULL : call->lineage.channel;
    struct ior *reference = record ? corba_reference_new(call->service, record, channel, facet) : NULL;

    ior_write(call->out, reference);
    ior_free(reference);
    return true;
}

bool corba_return_key(struct corba_call *call, const char *key)
{
    struct corba_object *object = corba_directory_find(call->service->directory, key);

    corba_return(call, object ? object->record : NULL, false);
    corba_object_unref(object);
    return true;
}

bool corba_return_numbers(struct corba_call *call, struct corba_objects *objects)
{
    cdr_write_ulong(call->out, (uint32_t)objects->count);
    for (size_t i = 0; i < objects->count; i++)
        cdr_write_ulong(call->out, (uint32_t)objects->items[i]->number);
    corba_objects_fini(objects);
    return true;
}

bool corba_return_numbered(struct corba_call *call, struct corba_objects *objects, const char *missing)
{
    int32_t number = (int32_t)cdr_read_ulong(call->in);
    size_t i = 0;

    while (i < objects->count && objects->items[i]->number != number)
        i++;
    bool found = i < objects->count ? corba_return(call, objects->items[i]->record, false)
                                    : corba_raise(call, missing);
    corba_objects_fini(objects);
    return found;
}

bool corba_read_peer(struct corba_call *call, bool optional, struct ior **peer)
{
    *peer = ior_read(call->in);
    if (!*peer)
        return optional || corba_refuse(call, GIOP_BAD_PARAM, "the reference is nil");
    if (giop_client_check(call->service->client, *peer, &call->error))
        return true;
    if (call->error.code == ERROR_FORBIDDEN)
        identity_audit(call->caller, "connect", (*peer)->endpoints[0].host, &call->error);
    ior_free(*peer);
    *peer = NULL;
    return corba_fail(call);
}

bool corba_require_side(struct corba_call *call, bool consumes)
{
    const char *topic = corba_text(call->lineage.channel, "topic");
    struct topic_spelling spelling = {0};

    if (!consumes)
        return identity_require(call->caller, GRANT_PUBLISH, topic, &call->error) || corba_fail(call);
    topic_key_spell(topic, NULL, &spelling);
    char *text = text_format("%s//.", spelling.text);
    struct topic_expression *branch =
        topic_expression_parse_configured(text, spelling.namespaces, &call->error);
    bool allowed = branch && identity_require_subscribe(call->caller, branch, &call->error);
    topic_expression_unref(branch);
    topic_spelling_fini(&spelling);
    free(text);
    return allowed || corba_fail(call);
}

json_t *corba_edit(struct corba_call *call)
{
    return corba_change_edit(&call->change, call->object);
}
