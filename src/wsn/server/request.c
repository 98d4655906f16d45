#include "wsn/server/request.h"

#include "base/memory.h"
#include "base/text.h"
#include "wsn/server/fault.h"

#include <stdlib.h>
#include <string.h>

static const char *const resource_paths[RESOURCE_KINDS] = {
    [RESOURCE_SUBSCRIPTION] = WSN_SUBSCRIPTIONS_PATH,
    [RESOURCE_PULL_POINT] = WSN_PULL_POINTS_PATH,
    [RESOURCE_REGISTRATION] = WSN_REGISTRATIONS_PATH,
};

struct sync {
    struct completion completion;
    struct call *call;
};

struct change {
    struct resource_result result;
    struct call *call;
    wsn_answer *answer;
    bool is_routine; /* so only a failure goes to the audit log */
};

bool wsn_path_parse(const char *path, enum resource_kind *kind, char id[RANDOM_ID_SIZE])
{
    for (enum resource_kind each = 0; each < RESOURCE_KINDS; each++) {
        if (!text_starts(path, resource_paths[each]))
            continue;
        const char *rest = path + strlen(resource_paths[each]);
        size_t size = strspn(rest, "0123456789abcdef");
        bool sound = size == RANDOM_ID_SIZE - 1 && (!rest[size] || text_equal(rest + size, "/"));
        text_copy(id, RANDOM_ID_SIZE, sound ? rest : "");
        *kind = each;
        return true;
    }
    return false;
}

bool wsn_is_notify(const struct wsn_target *target)
{
    return text_equal(target->operation->name, "Notify");
}

/* A client that posts everything to one URL names the resource in wsa:To alone. For the broker's own
 * operations that header is often another address altogether. */
void wsn_locate(struct wsn_target *target, const struct call *call)
{
    target->kind = WSN_BROKER;
    if (wsn_path_parse(call->request->path, &target->kind, target->id) || !call->envelope.to)
        return;
    const char *path = strstr(call->envelope.to, WSN_PATH "/");
    if (path && !target->operation->for_broker)
        wsn_path_parse(path, &target->kind, target->id);
}

bool wsn_understands(const struct xml_element *header)
{
    return xml_is(header, QOS_NAMESPACE, "Delivery") || xml_is(header, FEDERATION_NAMESPACE, "Info");
}

static void run(struct call *call)
{
    (wsn_target(call)->run ? wsn_target(call)->run : endpoint_dispatch)(call);
}

static void finish_sync(struct completion *completion)
{
    struct sync *sync = CONTAINER_OF(completion, struct sync, completion);
    if (completion_failed(completion))
        wsn_refuse(sync->call, &completion->error, NULL);
    else
        run(sync->call);
    free(sync);
}

/* With several nodes, a call must see whatever another node has already answered. */
void wsn_prepare(struct call *call)
{
    const struct wsn_target *target = wsn_target(call);
    const struct wsn_services *services = target->services;
    bool only_publishes = wsn_is_notify(target) && !call->login_optional &&
                          !services->settings->publishers_require_registration;
    if (only_publishes || !broker_is_shared(services->wiring->broker)) {
        run(call);
        return;
    }
    struct sync *sync = memory_new(sizeof *sync);
    sync->completion.loop = call->request->loop;
    sync->completion.done = finish_sync;
    sync->call = call;
    broker_sync(services->wiring->broker, &sync->completion);
}

char *wsn_address(struct call *call, const struct resource *resource)
{
    char *base = wsn_base_url(wsn_target(call)->services, call->request);
    char *address = text_format("%s%s%s", base, resource_paths[resource->kind], resource->id);
    free(base);
    return address;
}

void wsn_reply_in(struct call *call, const struct reference *reference)
{
    if (!call->envelope.addressed)
        call->form.addressing = reference->version;
}

bool wsn_is_extension(const struct xml_element *child)
{
    return *child->uri && !text_equal(child->uri, child->parent->uri) && !wsn_version_of(child->uri, NULL);
}

static bool is_listed(const char *name, const char *names)
{
    for (size_t size; *names; names += size + strspn(names + size, ", ")) {
        size = strcspn(names, ",");
        if (size == strlen(name) && text_starts(names, name))
            return true;
    }
    return false;
}

bool wsn_check_children(const struct xml_element *parent, const char *names, struct error *error)
{
    XML_EACH_CHILD(child, parent)
    if (!wsn_is_extension(child) && !is_listed(child->name, names))
        return error_set(error, ERROR_INVALID, "%s has no child \"%.80s\"; it takes %s", parent->name,
                         child->name, names);
    return true;
}

bool wsn_check_subscribe(void *context, const struct topic_expression *topics, struct error *error)
{
    struct call *call = context;
    return identity_require_subscribe(call->caller, topics, error);
}

bool wsn_expect_broker(struct call *call)
{
    const struct wsn_target *target = wsn_target(call);
    if (target->kind == WSN_BROKER)
        return true;
    struct error error;
    error_set(&error, ERROR_INVALID, "%s goes to the broker's address, " WSN_PATH ", not to a %s's",
              target->operation->name, resource_noun(target->kind));
    wsn_refuse(call, &error, NULL);
    return false;
}

struct resource *wsn_expect_resource(struct call *call, enum resource_kind kind)
{
    const struct wsn_target *target = wsn_target(call);
    struct error error;
    struct resource *resource = NULL;
    if (target->kind != kind)
        error_set(&error, ERROR_NOT_FOUND, "%s goes to the Address of a %s's reference, which ends in %sID",
                  target->operation->name, resource_noun(kind), resource_paths[kind]);
    else if (!*target->id)
        error_set(&error, ERROR_NOT_FOUND, "the address must end in a %s's ID, of %d hexadecimal digits",
                  resource_noun(kind), RANDOM_ID_SIZE - 1);
    else
        resource = broker_find(target->services->wiring->broker, kind, target->id, &error);
    if (resource &&
        identity_require_owner(call->caller, resource->owner, target->operation->name, resource->id, &error))
        return resource;
    resource_unref(resource);
    wsn_refuse(call, &error, NULL);
    return NULL;
}

static bool is_invalid_change(const struct wsn_target *target, enum error_code code)
{
    return target->operation->family == WSN_PROPERTIES && code >= ERROR_TOPIC_DIALECT;
}

static void finish_change(struct completion *completion)
{
    struct change *change = CONTAINER_OF(completion, struct change, result.completion);
    struct call *call = change->call;
    const struct wsn_target *target = wsn_target(call);
    if (!change->is_routine || completion_failed(completion))
        identity_audit(call->caller, target->operation->name,
                       change->result.resource ? change->result.resource->id : target->id,
                       completion_failed(completion) ? &completion->error : NULL);
    if (!completion_failed(completion)) {
        change->answer(call, change->result.resource);
    } else if (is_invalid_change(target, completion->error.code)) {
        wsn_refuse_as(call, WSN_FAULT_MODIFICATION, &completion->error);
    } else {
        wsn_refuse(call, &completion->error, NULL);
    }
    resource_unref(change->result.resource);
    free(change);
}

static struct resource_result *begin_change(struct call *call, wsn_answer *answer, bool is_routine)
{
    struct change *change = memory_new(sizeof *change);
    change->result.completion.loop = call->request->loop;
    change->result.completion.done = finish_change;
    change->call = call;
    change->answer = answer;
    change->is_routine = is_routine;
    return &change->result;
}

void wsn_create_take(struct call *call, enum resource_kind kind, json_t *record, wsn_answer *answer)
{
    const char *owner = identity_name(call->caller);
    if (owner)
        json_object_set_new(record, "owner", json_string(owner));
    broker_create_take(wsn_target(call)->services->wiring->broker, kind, record,
                       begin_change(call, answer, false));
}

/* Links and other clients renew their own leases every few seconds. */
static bool keeps_alive(const struct call *call, const struct resource *resource, const json_t *patch)
{
    const json_t *expires = json_object_size(patch) == 1 ? json_object_get(patch, "expires") : NULL;
    return expires && text_equal(identity_name(call->caller), resource->owner) &&
           (json_is_null(expires) ? resource->expires == TIME_NEVER
                                  : json_integer_value(expires) >= resource->expires);
}

void wsn_update_take(struct call *call, enum resource_kind kind, json_t *patch, wsn_answer *answer)
{
    struct resource *resource = wsn_expect_resource(call, kind);
    if (resource)
        broker_update_take(wsn_target(call)->services->wiring->broker, kind, resource->id, patch,
                           begin_change(call, answer, keeps_alive(call, resource, patch)));
    else
        json_decref(patch);
    resource_unref(resource);
}

void wsn_destroy(struct call *call, enum resource_kind kind, wsn_answer *answer)
{
    struct resource *resource = wsn_expect_resource(call, kind);
    if (resource)
        broker_destroy(wsn_target(call)->services->wiring->broker, kind, resource->id, END_REQUESTED,
                       &begin_change(call, answer, false)->completion);
    resource_unref(resource);
}
