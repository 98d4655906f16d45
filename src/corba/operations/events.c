/* A supplier's pushes and a consumer's pulls. */
#include "corba/operations/handlers.h"

#include "base/memory.h"
#include "corba/dead_letters.h"
#include "corba/intake.h"
#include "corba/model/subscription.h"
#include "core/pull.h"

#include <stdlib.h>

#define DISCONNECTED "CosEventComm/Disconnected"

enum {
    LARGE_PUSH = 16 * 1024 /* is read on the pool */
};

struct pushing {
    struct corba_call *call;
    struct corba_intake intake;
    struct job job;
    struct completion published;
};

static void free_pushing(void *state)
{
    corba_intake_fini(&((struct pushing *)state)->intake);
    free(state);
}

static void on_published(struct completion *completion)
{
    struct corba_call *call = CONTAINER_OF(completion, struct pushing, published)->call;

    call->error = completion->error;
    corba_call_end(call, !completion_failed(completion) || corba_fail(call));
}

static void read_events(struct job *job)
{
    struct pushing *pushing = CONTAINER_OF(job, struct pushing, job);
    struct corba_call *call = pushing->call;

    corba_intake_read(&pushing->intake, call->in, call->facet ? call->request->operation : NULL, true);
}

static void publish_events(struct job *job)
{
    struct pushing *pushing = CONTAINER_OF(job, struct pushing, job);

    if (pushing->call->in->failure)
        completion_post(&pushing->published, NULL);
    else
        corba_intake_publish(&pushing->intake, &pushing->published);
}

/* The application's own interface cannot raise Disconnected. */
bool corba_push(struct corba_call *call)
{
    const struct corba_object *proxy = call->object;

    if (!proxy->connected)
        return call->facet ? corba_refuse(call, GIOP_BAD_INV_ORDER, "connect the supplier to its proxy first")
                           : corba_raise(call, DISCONNECTED);
    struct pushing *pushing = memory_new(sizeof *pushing);
    struct identity *publisher = corba_text(proxy, "chain")
                                     ? identity_new(call->service->wiring->auth, proxy->owner, NULL)
                                     : identity_ref(call->caller);
    bool exists = corba_intake_init(&pushing->intake, call->service, proxy, publisher);

    identity_unref(publisher);
    pushing->intake.paths = call->request->paths;
    pushing->call = call;
    pushing->job = (struct job){.work = read_events, .done = publish_events};
    pushing->published = (struct completion){.loop = call->request->loop, .done = on_published};
    call->state = pushing;
    call->free_state = free_pushing;
    if (!exists)
        return corba_refuse(call, GIOP_OBJECT_NOT_EXIST, "the channel has been destroyed");
    if (cdr_remaining(call->in) >= LARGE_PUSH) {
        pool_submit(call->service->wiring->pool, call->request->loop, &pushing->job);
    } else {
        read_events(&pushing->job);
        publish_events(&pushing->job);
    }
    return corba_call_wait(call);
}

struct pulling {
    struct corba_call *call;
    struct resource *pull_point;
    struct pull pull;
    size_t limit;
    bool cancelled;
    bool pulled;
    bool written;
    const char **problems; /* for each event that the reply cannot hold, why; NULL if it holds all */
    struct job job;
};

static void free_pulling(void *state)
{
    struct pulling *pulling = state;

    pull_fini(&pulling->pull);
    free(pulling->problems);
    resource_unref(pulling->pull_point);
    free(pulling);
}

/* A reply may have either byte order, so it takes that of its first event, which may be unable to change. */
static bool write_events(struct pulling *pulling)
{
    struct corba_call *call = pulling->call;
    const struct pull *pull = &pulling->pull;
    struct cdr_writer *out = call->out;
    enum corba_form form = call->object->form;
    struct cdr_format first;
    uint32_t count = 0;

    if (pull->count && corba_event_format(pull->items[0].message, &first))
        out->format.little_endian = first.little_endian;
    size_t place = form == CORBA_SEQUENCE ? cdr_reserve_ulong(out) : 0;
    for (size_t i = 0; i < pull->count; i++) {
        size_t start = out->bytes.size;

        if (corba_event_write(out, pull->items[i].message, form,
                              call->variant == PULL_WAITS && i + 1 == pull->count)) {
            count++;
            continue;
        }
        corba_refuse(call, giop_exception_of_failure(out->failure), "%s", out->problem);
        if (!pulling->problems)
            pulling->problems = memory_array(pull->count, sizeof *pulling->problems);
        pulling->problems[i] = out->problem;
        out->failure = CDR_SOUND;
        buffer_truncate(&out->bytes, start);
    }
    if (form == CORBA_SEQUENCE)
        cdr_patch_ulong(out, place, count);
    else if (!pull->count)
        corba_event_write_none(out, form);
    if (call->variant != PULL_WAITS)
        cdr_write_boolean(out, count > 0);
    return count || !pull->count;
}

static void write_reply(struct job *job)
{
    struct pulling *pulling = CONTAINER_OF(job, struct pulling, job);

    pulling->written = write_events(pulling);
}

static void send_reply(struct job *job)
{
    struct pulling *pulling = CONTAINER_OF(job, struct pulling, job);
    struct corba_call *call = pulling->call;

    for (size_t i = 0; pulling->problems && i < pulling->pull.count; i++)
        if (pulling->problems[i])
            corba_keep_unsent(call->service, call->request->loop, call->object->key,
                              pulling->pull.items[i].message, pulling->problems[i]);
    corba_call_end(call, pulling->written);
}

static void reply(struct pulling *pulling)
{
    size_t bytes = 0;

    for (size_t i = 0; i < pulling->pull.count; i++)
        bytes += message_size(pulling->pull.items[i].message);
    pulling->pulled = true;
    pulling->job = (struct job){.work = write_reply, .done = send_reply};
    if (bytes >= CORBA_LARGE_EVENTS) {
        pool_submit(pulling->call->service->wiring->pool, pulling->call->request->loop, &pulling->job);
    } else {
        write_reply(&pulling->job);
        send_reply(&pulling->job);
    }
}

static void start_pull(struct pulling *pulling);

static void on_pulled(struct completion *completion)
{
    struct pulling *pulling = CONTAINER_OF(completion, struct pulling, pull.completion);
    struct corba_call *call = pulling->call;

    call->error = completion->error;
    if (completion->error.code == ERROR_NOT_FOUND) {
        corba_call_end(call, corba_raise(call, DISCONNECTED));
    } else if (completion_failed(completion)) {
        corba_call_end(call, corba_fail(call));
    } else if (pulling->pull.count || call->variant != PULL_WAITS) {
        reply(pulling);
    } else if (pulling->cancelled || broker_is_draining(call->service->broker) ||
               !call->service->settings->delivery_longest_wait) {
        corba_call_end(call,
                       corba_refuse(call, GIOP_TRANSIENT, "the wait for an event was ended; pull again"));
    } else {
        pull_fini(&pulling->pull);
        start_pull(pulling);
    }
}

static void start_pull(struct pulling *pulling)
{
    struct corba_call *call = pulling->call;

    pulling->pull = (struct pull){
        .completion = {.loop = call->request->loop, .done = on_pulled},
        .limit = pulling->limit,
        .wait = call->variant == PULL_WAITS ? call->service->settings->delivery_longest_wait : 0};
    broker_pull(call->service->broker, pulling->pull_point, &pulling->pull);
}

static void on_cancelled(void *context)
{
    struct pulling *pulling = context;

    pulling->cancelled = true;
    if (!pulling->pulled)
        pull_cancel(&pulling->pull);
}

bool corba_pull(struct corba_call *call)
{
    int32_t limit = call->object->form == CORBA_SEQUENCE ? (int32_t)cdr_read_ulong(call->in) : 1;

    if (limit < 1)
        return corba_refuse(call, GIOP_BAD_PARAM, "max_number must be 1 or more");
    struct resource *pull_point =
        broker_find(call->service->broker, RESOURCE_PULL_POINT,
                    corba_resource_id(call->object->key, RESOURCE_PULL_POINT).text, NULL);
    if (!pull_point)
        return corba_raise(call, DISCONNECTED);
    struct pulling *pulling = memory_new(sizeof *pulling);
    *pulling = (struct pulling){.call = call, .pull_point = pull_point, .limit = (size_t)limit};
    call->state = pulling;
    call->free_state = free_pulling;
    if (call->variant == PULL_WAITS && !giop_park(call->request, on_cancelled, pulling))
        return corba_refuse(call, GIOP_TRANSIENT, "too many pulls are waiting on this connection");
    start_pull(pulling);
    return corba_call_wait(call);
}
