#include "wsn/server/notify.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"
#include "frontend/publish_access.h"
#include "soapH.h"
#include "wsn/server/fault.h"
#include "wsn/server/module.h"

#include <inttypes.h>
#include <string.h>

struct notify {
    struct call *call;
    struct notifications notifications;
    struct publication publication;
    char *idempotency_key;
    char *publisher;
};

static void finish(struct notify *notify, const struct error *error)
{
    if (error)
        wsn_refuse(notify->call, error, NULL);
    else
        call_accept(notify->call);
    notifications_fini(&notify->notifications);
    free(notify->idempotency_key);
    free(notify->publisher);
    free(notify);
}

static void notify_refuse(struct notify *notify, const struct error *error)
{
    size_t count = notify->notifications.count;
    metrics_add(wsn_target(notify->call)->services->wiring->metrics, METRIC_MESSAGES_REFUSED,
                count ? (int64_t)count : 1);
    finish(notify, error);
}

/* The path is part of the key: at a secret address, it is all that tells senders apart. */
static bool make_idempotency_key(struct notify *notify, struct error *error)
{
    const struct call *call = notify->call;
    if (!call->envelope.message_id)
        return error_set(error, ERROR_INVALID,
                         "Idempotent needs a wsa:MessageID header, by which a repeat is known");
    if (call->security && call->security->is_signed && !call->security->facts.covers_message_id)
        return error_set(
            error, ERROR_INVALID,
            "the signature does not cover wsa:MessageID, by which Idempotent knows a repeat; sign it");
    int64_t longest = wsn_target(notify->call)->services->settings->limits_max_message_id_length;
    if ((int64_t)strlen(call->envelope.message_id) > longest)
        return error_set(error, ERROR_TOO_LARGE,
                         "the MessageID is longer than %" PRId64 " bytes (limits.max_message_id_length)",
                         longest);
    const char *user = call->caller ? identity_name(call->caller) : NULL;
    notify->idempotency_key =
        text_format("%s %s %s", user ? user : "", call->login_optional ? call->request->path : "",
                    call->envelope.message_id);
    notify->publication.idempotency_key = notify->idempotency_key;
    return true;
}

/* `bare` is NULL for a Notify. */
static struct notify *read_call(struct call *call, const struct message_parts *bare, bool trust_stamps)
{
    struct wsn_services *services = wsn_target(call)->services;
    const struct message_reader_rules rules = {
        .settings = services->settings,
        .prefixes = services->wiring->prefixes,
        .leniency = &services->leniency,
        .identity = broker_identity(services->wiring->broker),
        .trust_stamps = trust_stamps,
    };
    struct notify *notify = memory_new(sizeof *notify);
    notify->call = call;
    struct error *error = &notify->publication.completion.error;
    bool readable =
        bare ? message_reader_read_bare(&notify->notifications, &call->envelope, bare, &rules, error)
             : message_reader_read(&notify->notifications, &call->envelope, &rules, error);
    if (readable &&
        (notify->notifications.count > 0 ||
         error_set(error, ERROR_INVALID, "Notify holds no NotificationMessage")) &&
        (!notify->notifications.idempotent || make_idempotency_key(notify, error)))
        return notify;
    notify_refuse(notify, error);
    return NULL;
}

static void finish_publication(struct completion *completion)
{
    finish(CONTAINER_OF(completion, struct notify, publication.completion),
           completion_failed(completion) ? &completion->error : NULL);
}

static void notify_publish(struct notify *notify)
{
    struct publication *publication = &notify->publication;
    publication->completion.loop = notify->call->request->loop;
    publication->completion.done = finish_publication;
    publication->messages = notify->notifications.messages;
    publication->count = notify->notifications.count;
    broker_publish(wsn_target(notify->call)->services->wiring->broker, publication);
}

static bool check_target(struct notify *notify, struct error *error)
{
    const struct wsn_target *target = wsn_target(notify->call);
    const struct notifications *batch = &notify->notifications;
    if (target->kind == WSN_BROKER) {
        notify->publication.publisher = identity_account(notify->call->caller);
        return publish_access_check(target->services->wiring, notify->call->caller, batch->messages,
                                    batch->count, error);
    }
    if (target->kind == RESOURCE_SUBSCRIPTION)
        return error_set(error, ERROR_INVALID, "a subscription takes no Notify; send it to " WSN_PATH);
    const struct module_wiring *wiring = target->services->wiring;
    struct resource *resource = broker_find(wiring->broker, target->kind, target->id, error);
    bool allowed = false;
    if (resource && target->kind == RESOURCE_PULL_POINT) {
        notify->publication.pull_point = target->id;
        notify->publication.publisher = notify->call->caller ? identity_account(notify->call->caller) : NULL;
        notify->publication.via = "pull point's address";
        allowed = publish_access_check_pull_point(wiring, resource, batch->messages, batch->count, error);
    } else if (resource) {
        notify->publication.via = "registration's address";
        notify->publication.publisher = notify->publisher =
            text_duplicate(resource->owner ? resource->owner : "");
        allowed = publish_access_check_registered(wiring, resource, batch->messages, batch->count, error);
    }
    resource_unref(resource);
    return allowed;
}

void notify_take(struct call *call, const struct message_parts *bare)
{
    struct notify *notify = read_call(call, bare, call->caller && identity_may_federate(call->caller));
    struct error error;
    if (notify && check_target(notify, &error))
        notify_publish(notify);
    else if (notify)
        notify_refuse(notify, &error);
}

int __wsnd__Notify(struct soap *soap, struct _wsnt__Notify *request)
{
    (void)request;
    struct call *call = call_of(soap);
    const struct wsn_service *service = CONTAINER_OF(call->service, struct wsn_service, service);
    if (service->notify) {
        service->notify(call);
        return CALL_TAKEN;
    }

    notify_take(call, NULL);
    return CALL_TAKEN;
}
