/* The calls that an upstream makes, and what it learns from each answer. */
#include "link/upstream_private.h"

#include "base/text.h"
#include "link/demand.h"
#include "link/push_receiver.h"
#include "wsn/consumer_form.h"
#include "xml/times.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SHORTEST_RENEWAL = 10
};

static void set_told(struct upstream *upstream, const char *chain)
{
    free(upstream->told);
    upstream->told = text_duplicate(chain);
}

static void on_reply(struct client_reply *reply, void *context)
{
    struct upstream *upstream = context;

    upstream->call = NULL;
    permit_end(&upstream->permit);
    upstream->handle(upstream, reply);
    upstream_step(upstream);
}

static struct client_request request_to(struct upstream *upstream, const struct reference *to,
                                        reply_handler *handle)
{
    struct client_request request =
        upstream_client_request(upstream->wiring->daemon, upstream->wiring->loop, upstream->source, to);

    request.done = on_reply;
    request.context = upstream;
    upstream->handle = handle;
    source_unref(upstream->caller);
    upstream->caller = source_ref(upstream->source);
    return request;
}

static void call(struct upstream *upstream,
                 struct client_call *operation(const struct client_request *request),
                 const struct reference *to, reply_handler *handle)
{
    const struct client_request request = request_to(upstream, to, handle);
    upstream->call = operation(&request);
}

static void forget_subscription(struct upstream *upstream)
{
    struct upstream_record *stored = &upstream->stored;

    reference_fini(&stored->subscription);
    stored->secret[0] = '\0';
    stored->paused = stored->renewed = upstream->surely_paused = false;
    upstream->unsaved = true;
    timer_stop(upstream->wiring->loop, &upstream->renewal);
}

static void forget_pull_point(struct upstream *upstream)
{
    upstream_stop_pulling(upstream);
    reference_fini(&upstream->stored.pull_point);
    upstream->stored.unsure = upstream->prepared = false;
    upstream->replacing = upstream->unsaved = true;
}

static void fail_as_forgotten(struct upstream *upstream)
{
    static const struct error forgotten = {
        ERROR_NOT_FOUND, "the far side has forgotten the subscription; what it published since is not sent"};
    upstream_fail(upstream, &forgotten, NULL);
}

/* Deals with the answers that mean the same for every call to the subscription. */
static enum upstream_client_answer judge(struct upstream *upstream, const struct client_reply *reply)
{
    enum upstream_client_answer answer = upstream_client_classify(reply, &upstream->stored.subscription);

    if (answer == ANSWER_FAILED)
        upstream_fail(upstream, &reply->error, reply);
    if (answer == ANSWER_GONE) {
        forget_subscription(upstream);
        fail_as_forgotten(upstream);
    }
    return answer;
}

static void on_unsubscribed(struct upstream *upstream, const struct client_reply *reply)
{
    enum upstream_client_answer answer = upstream_client_classify(reply, &upstream->stored.subscription);

    if (answer == ANSWER_FAILED) {
        upstream_fail(upstream, &reply->error, reply);
        return;
    }
    forget_subscription(upstream);
    upstream->stored.unsure = answer == ANSWER_DECLINED;
}

void upstream_unsubscribe(struct upstream *upstream)
{
    call(upstream, client_unsubscribe, &upstream->stored.subscription, on_unsubscribed);
}

void upstream_lose_pull_point(struct upstream *upstream)
{
    forget_pull_point(upstream);
    fail_as_forgotten(upstream);
}

static void on_pull_point_destroyed(struct upstream *upstream, const struct client_reply *reply)
{
    if (upstream_client_classify(reply, &upstream->stored.pull_point) == ANSWER_FAILED)
        upstream_fail(upstream, &reply->error, reply);
    else
        forget_pull_point(upstream);
}

void upstream_destroy_pull_point(struct upstream *upstream)
{
    upstream_stop_pulling(upstream);
    call(upstream, client_destroy_pull_point, &upstream->stored.pull_point, on_pull_point_destroyed);
}

static bool read_made(struct upstream *upstream, const struct client_reply *reply, struct reference *made)
{
    struct error error = reply->error;

    if (reply->http->status == 404 && text_equal(upstream->source->url->target, "/"))
        error_set(&error, error.code, "%s; the url of a link to a wsnd ends in " WSN_PATH, reply->error.text);
    if (reply->outcome != CLIENT_SUCCESS ||
        !upstream_client_read_reference(upstream->source, reply, made, &error)) {
        upstream_fail(upstream, &error, reply);
        return false;
    }
    upstream->unsaved = true;
    return true;
}

static void on_pull_point_made(struct upstream *upstream, const struct client_reply *reply)
{
    read_made(upstream, reply, &upstream->stored.pull_point);
}

void upstream_create_pull_point(struct upstream *upstream)
{
    const struct client_request request =
        request_to(upstream, &upstream->source->pull_point_factory, on_pull_point_made);
    upstream->call = client_create_pull_point(&request, NULL);
}

static int64_t lease_to_ask(const struct upstream *upstream)
{
    return upstream->on_first_lease
               ? MIN(upstream->lease, upstream_settings(upstream)->federation_first_lease)
               : upstream->lease;
}

static void plan_renewal(struct upstream *upstream)
{
    int64_t delay = MIN(upstream_settings(upstream)->federation_check_interval, upstream->granted / 4);
    timer_start(upstream->wiring->loop, &upstream->renewal, MAX(delay, SHORTEST_RENEWAL));
}

static void note_lease(struct upstream *upstream, const struct client_reply *reply)
{
    int64_t time = upstream_now(upstream);

    upstream->granted = client_read_lease(reply, time, lease_to_ask(upstream));
    upstream->stored.ends = upstream->granted == TIME_NEVER ? TIME_NEVER : time + upstream->granted;
    if (!upstream->on_first_lease)
        plan_renewal(upstream);
}

static bool shorten_lease(struct upstream *upstream, const struct client_reply *reply)
{
    if (!upstream_client_refuses_lease(reply))
        return false;

    /* If no lease is short enough, the first one may have been too short. */
    int64_t shorter = upstream_client_shorter_lease(reply, lease_to_ask(upstream));
    upstream->lease = shorter ? shorter : upstream_settings(upstream)->federation_lease;
    upstream->skip_first_lease = upstream->skip_first_lease || !shorter;
    return shorter != 0;
}

static bool may_split(const struct upstream *upstream, const struct client_reply *reply)
{
    return upstream->feed == &upstream->source->whole && upstream->source->part_count > 0 &&
           (text_equal(reply->fault_name, "TopicExpressionDialectUnknownFault") ||
            text_equal(reply->fault_name, "InvalidTopicExpressionFault"));
}

static void on_subscribed(struct upstream *upstream, const struct client_reply *reply)
{
    /* Only these show that the far side has made nothing. */
    if (reply->outcome != CLIENT_FAULT && reply->outcome != CLIENT_UNREACHABLE)
        upstream->prepared = false;

    if (may_split(upstream, reply)) {
        upstream->splitting = true;
    } else if (!shorten_lease(upstream, reply) &&
               read_made(upstream, reply, &upstream->stored.subscription)) {
        upstream->stored.unsure = false;
        note_lease(upstream, reply);
    }
}

void upstream_subscribe(struct upstream *upstream)
{
    const struct source *source = upstream->source;
    const struct upstream_record *stored = &upstream->stored;
    struct reference own = {.version = source->endpoint.version};
    char *demand = source->on_demand && !source->version->draft ? demand_element(upstream->chain) : NULL;
    char lease[XSD_TIME_SIZE];

    if (!source->pull)
        own.address = text_format("%s" LINK_ADDRESS_PATH "/%s", source->callback, stored->secret);
    /* Brokers can renew; many publishers cannot. */
    upstream->on_first_lease = !source->registration && !upstream->skip_first_lease;
    set_told(upstream, upstream->chain);

    const struct client_request request = request_to(upstream, &source->endpoint, on_subscribed);
    const struct client_subscription terms = {
        .consumer = source->pull ? &stored->pull_point : &own,
        .filter = upstream->feed->filter,
        .policy = &source->policy,
        .termination = xsd_format_duration(lease, lease_to_ask(upstream)),
        .own_bytes_room =
            source->pull || source->registration ? 0 : upstream_settings(upstream)->limits_max_body_size,
        .extensions = demand,
    };
    upstream->call = client_subscribe(&request, &terms);
    reference_fini(&own);
    free(demand);
}

/* A far side that cannot renew is asked for the whole lease at once, and subscribed to anew before that ends.
 * One that could before may have no better way to say that the subscription is gone. */
static void do_without_renewal(struct upstream *upstream, bool was_on_first_lease)
{
    const struct upstream_record *stored = &upstream->stored;
    int64_t margin = MIN(2 * upstream_settings(upstream)->federation_check_interval, upstream->granted / 2);

    upstream->skip_first_lease = upstream->skip_first_lease || was_on_first_lease;
    if (was_on_first_lease || stored->renewed || stored->ends <= upstream_now(upstream) + margin)
        upstream->replacing = true;
    else
        plan_renewal(upstream);
}

static void on_renewed(struct upstream *upstream, const struct client_reply *reply)
{
    bool was_on_first_lease = upstream->on_first_lease;

    upstream->on_first_lease = false;
    enum upstream_client_answer answer =
        shorten_lease(upstream, reply) ? ANSWER_FAILED : judge(upstream, reply);
    if (answer == ANSWER_DONE) {
        upstream->unsaved = upstream->unsaved || !upstream->stored.renewed;
        upstream->stored.renewed = true;
        note_lease(upstream, reply);
    } else if (answer == ANSWER_DECLINED) {
        do_without_renewal(upstream, was_on_first_lease);
    }
}

void upstream_renew(struct upstream *upstream)
{
    const struct client_request request = request_to(upstream, &upstream->stored.subscription, on_renewed);
    char lease[XSD_TIME_SIZE];

    upstream->call = client_renew(&request, xsd_format_duration(lease, upstream->lease));
}

static void on_paused(struct upstream *upstream, const struct client_reply *reply)
{
    enum upstream_client_answer answer = judge(upstream, reply);

    upstream->surely_paused = answer == ANSWER_DONE;
    if (answer == ANSWER_DECLINED)
        upstream->stored.cannot_pause = upstream->replacing = upstream->unsaved = true;
}

void upstream_pause(struct upstream *upstream)
{
    call(upstream, client_pause, &upstream->stored.subscription, on_paused);
}

static void on_resumed(struct upstream *upstream, const struct client_reply *reply)
{
    enum upstream_client_answer answer = judge(upstream, reply);

    if (answer != ANSWER_DONE) {
        set_told(upstream, NULL);
        upstream->replacing = upstream->replacing || answer == ANSWER_DECLINED;
    } else if (upstream->stored.paused) {
        upstream->stored.paused = false;
        upstream->unsaved = true;
    }
}

void upstream_resume(struct upstream *upstream)
{
    const struct reference *subscription = &upstream->stored.subscription;
    const struct client_request request = request_to(upstream, subscription, on_resumed);
    char *demand = upstream_client_is_wsnd(subscription) ? demand_element(upstream->chain) : NULL;

    upstream->surely_paused = false;
    set_told(upstream, upstream->chain);
    upstream->call = client_resume_with(&request, demand);
    free(demand);
}
