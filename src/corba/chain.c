/* The far channel is asked for structured events. One that has only the Event Service's operations gives
 * Anys, and our proxy then changes its form before it connects. */
#include "corba/chain.h"

#include "base/memory.h"
#include "base/text.h"
#include "corba/model/change.h"
#include "corba/operations/interfaces.h"

#include <stdlib.h>

enum {
    TIMEOUT = 5000
};

enum step {
    STEP_CHECK,
    STEP_ADMIN,
    STEP_PROXY,
    STEP_CONNECT
};

struct joining {
    const struct corba_service *service;
    struct corba_object *proxy;
    struct completion *completion;
    struct completion stored;
    enum step step;
    bool plain;
    struct ior *target;
};

static const char *operation_of(const struct joining *joining)
{
    static const char *const operations[][2] = {
        {"_non_existent", "_non_existent"},
        {"_get_default_consumer_admin", "for_consumers"},
        {"obtain_notification_push_supplier", "obtain_push_supplier"},
        {"connect_structured_push_consumer", "connect_push_consumer"},
    };

    return operations[joining->step][joining->plain];
}

static void finish(struct joining *joining, const struct error *error)
{
    completion_post(joining->completion, error);
    atomic_fetch_sub(joining->service->busy, 1);
    corba_object_unref(joining->proxy);
    ior_free(joining->target);
    free(joining);
}

static void fail(struct joining *joining, const char *cause)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "%s at the far channel failed: %s", operation_of(joining), cause);
    finish(joining, &error);
}

static void on_answered(struct giop_response *response, void *context);

static void call_take(struct joining *joining, enum step step, struct ior *target)
{
    if (target != joining->target)
        ior_free(joining->target);
    joining->target = target;
    if (!target || !ior_check(target, NULL)) {
        fail(joining, "it gave no reference with an IIOP address");
        return;
    }
    struct cdr_writer arguments = {.format = ior_format(target)};
    joining->step = step;
    if (step == STEP_PROXY && !joining->plain)
        cdr_write_ulong(&arguments, CORBA_STRUCTURED);
    if (step == STEP_CONNECT) {
        struct ior *own = corba_reference_new(joining->service, joining->proxy->record, NULL, false);

        ior_write(&arguments, own);
        ior_free(own);
    }
    giop_client_call(joining->service->client, joining->completion->loop,
                     &(struct giop_call){.target = target,
                                         .operation = operation_of(joining),
                                         .arguments = cdr_written(&arguments),
                                         .trusted = step == STEP_ADMIN,
                                         .timeout = TIMEOUT,
                                         .is_poll = true,
                                         .done = on_answered,
                                         .context = joining});
    buffer_fini(&arguments.bytes);
}

static void build_update(struct corba_change *change, const struct corba_object *proxy, const json_t *members)
{
    json_object_update_new(corba_change_edit(change, proxy), json_deep_copy(members));
}

static void on_stored(struct completion *completion)
{
    struct joining *joining = CONTAINER_OF(completion, struct joining, stored);
    struct corba_object *proxy = corba_directory_find(joining->service->directory, joining->proxy->key);

    corba_object_unref(joining->proxy);
    joining->proxy = proxy;
    if (completion_failed(completion) || joining->step == STEP_CONNECT || !proxy)
        finish(joining, &completion->error);
    else
        call_take(joining, STEP_CONNECT, joining->target);
}

static void store_take(struct joining *joining, json_t *members)
{
    joining->stored = (struct completion){.loop = joining->completion->loop, .done = on_stored};
    corba_change_object_take(joining->service, joining->stored.loop, joining->proxy->key, build_update,
                             members, &joining->stored);
}

static void on_answered(struct giop_response *response, void *context)
{
    struct joining *joining = context;
    bool returned = response->outcome == GIOP_RETURNED;
    enum giop_exception exception =
        response->outcome == GIOP_SYSTEM_EXCEPTION ? response->exception : GIOP_UNKNOWN;

    if (joining->step == STEP_CHECK &&
        (returned ? cdr_read_boolean(&response->results)
                  : exception == GIOP_OBJECT_NOT_EXIST || exception == GIOP_OBJ_ADAPTER)) {
        call_take(joining, STEP_ADMIN, corba_object_reference(joining->proxy, "chain"));
    } else if (joining->step == STEP_ADMIN && exception == GIOP_BAD_OPERATION && !joining->plain) {
        joining->plain = true;
        call_take(joining, STEP_ADMIN, joining->target);
    } else if (!returned) {
        fail(joining, response->problem);
    } else if (joining->step == STEP_CHECK) {
        finish(joining, NULL);
    } else if (joining->step == STEP_ADMIN) {
        call_take(joining, STEP_PROXY, ior_read(&response->results));
    } else if (joining->step == STEP_PROXY) {
        ior_free(joining->target);
        joining->target = ior_read(&response->results);
        store_take(joining, json_pack("{ss sb}", "form",
                                      corba_form_names[joining->plain ? CORBA_ANY : CORBA_STRUCTURED],
                                      "plain", joining->plain));
    } else {
        json_t *members = json_object();

        corba_record_set_reference(members, "peer", joining->target);
        store_take(joining, members);
    }
}

void corba_chain_join(const struct corba_service *service, const struct corba_object *proxy,
                      struct completion *completion)
{
    struct joining *joining = memory_new(sizeof *joining);
    bool has_peer = corba_text(proxy, "peer") != NULL;

    *joining =
        (struct joining){.service = service, .proxy = corba_object_ref(proxy), .completion = completion};
    atomic_fetch_add(service->busy, 1);
    call_take(joining, has_peer ? STEP_CHECK : STEP_ADMIN,
              corba_object_reference(proxy, has_peer ? "peer" : "chain"));
}
