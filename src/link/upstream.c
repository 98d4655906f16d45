#include "link/upstream.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/address.h"
#include "link/demand.h"
#include "link/puller.h"
#include "link/remote.h"
#include "link/standing.h"
#include "xml/times.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SHORTEST_RENEWAL = 10
};

typedef void reply_handler(struct upstream *upstream, const struct client_reply *reply);

struct upstream {
    struct upstream_wiring *wiring;
    char *key;
    const struct feed *feed; /* NULL once it is no longer wanted */
    struct source *source;   /* NULL only if the record is damaged */
    struct standing standing;
    bool unsaved;

    /* The step in hand: a call, a write, or a wait after a failure. */
    struct client_call *call;
    struct source *caller; /* the source that the call was made with */
    reply_handler *handle;
    struct completion write;
    bool writing;
    bool removing;
    struct timer retry;
    bool stopped;

    bool prepared;  /* the stored consumer has been offered to nobody */
    bool replacing; /* the subscription is of no more use */
    bool splitting;

    int64_t lease;     /* to ask for */
    int64_t granted;   /* the last lease that was */
    bool on_probation; /* it still has its short first lease */
    bool skip_probation;
    struct timer renewal; /* the lease is to be renewed whenever this is not running */

    char *chain; /* of the demand here; NULL for none */
    char *told;  /* the chain that the far side has, or is being sent */
    bool surely_paused;

    struct puller *puller;
    bool pulls_fail;
    unsigned failures;
};

static void step(struct upstream *upstream);

static const struct settings *settings_of(const struct upstream *upstream)
{
    return upstream->wiring->daemon->settings;
}

static int64_t now(const struct upstream *upstream)
{
    return clock_wall(upstream->wiring->daemon->clock);
}

static void report(const struct upstream *upstream, enum condition condition, const struct error *cause)
{
    board_report(upstream->wiring->board, upstream->key, upstream->feed ? condition : CONDITION_NONE, cause);
}

/* `reply` may be NULL. */
static void fail(struct upstream *upstream, const struct error *cause, const struct client_reply *reply)
{
    upstream->failures++;
    timer_start(upstream->wiring->loop, &upstream->retry,
                remote_retry_delay(settings_of(upstream), upstream->failures, reply));
    report(upstream, CONDITION_DOWN, cause);
}

static void set_told(struct upstream *upstream, const char *chain)
{
    free(upstream->told);
    upstream->told = text_duplicate(chain);
}

static void stop_pulling(struct upstream *upstream)
{
    puller_stop(upstream->puller);
    upstream->puller = NULL;
    upstream->pulls_fail = false;
}

static void upstream_free(struct upstream *upstream)
{
    standing_fini(&upstream->standing);
    source_unref(upstream->source);
    source_unref(upstream->caller);
    free(upstream->chain);
    free(upstream->told);
    free(upstream->key);
    free(upstream);
}

static void on_written(struct completion *completion)
{
    struct upstream *upstream = CONTAINER_OF(completion, struct upstream, write);
    bool failed = completion_failed(completion);

    upstream->writing = false;
    if (upstream->stopped) {
        upstream_free(upstream);
    } else if (failed ? completion->error.code == ERROR_CONFLICT : upstream->removing) {
        upstream->wiring->finished(upstream->wiring, upstream->key);
    } else if (failed) {
        upstream->unsaved = true;
        fail(upstream, &completion->error, NULL);
    } else {
        standing_saved(&upstream->standing, upstream->wiring->daemon->broker, upstream->key);
        step(upstream);
    }
}

static void write_standing(struct upstream *upstream, bool removing)
{
    upstream->write = (struct completion){.loop = upstream->wiring->loop, .done = on_written};
    upstream->writing = true;
    upstream->removing = removing;
    upstream->unsaved = false;
    (removing ? standing_remove : standing_save)(&upstream->standing, upstream->wiring->daemon->broker,
                                                 upstream->key, &upstream->write);
}

static void on_reply(struct client_reply *reply, void *context)
{
    struct upstream *upstream = context;

    upstream->call = NULL;
    upstream->handle(upstream, reply);
    step(upstream);
}

static struct client_request request_to(struct upstream *upstream, const struct reference *to,
                                        reply_handler *handle)
{
    struct client_request request =
        remote_request(upstream->wiring->daemon, upstream->wiring->loop, upstream->source, to);

    request.done = on_reply;
    request.context = upstream;
    upstream->handle = handle;
    source_unref(upstream->caller);
    upstream->caller = source_ref(upstream->source);
    return request;
}

static void call(struct upstream *upstream, struct client_call *operation(const struct client_request *request),
                 const struct reference *to, reply_handler *handle)
{
    const struct client_request request = request_to(upstream, to, handle);
    upstream->call = operation(&request);
}

static void forget_subscription(struct upstream *upstream)
{
    struct standing *standing = &upstream->standing;

    reference_fini(&standing->subscription);
    standing->secret[0] = '\0';
    standing->paused = standing->renewed = upstream->surely_paused = false;
    upstream->unsaved = true;
    timer_stop(upstream->wiring->loop, &upstream->renewal);
}

static void forget_pull_point(struct upstream *upstream)
{
    stop_pulling(upstream);
    reference_fini(&upstream->standing.pull_point);
    upstream->standing.unsure = upstream->prepared = false;
    upstream->replacing = upstream->unsaved = true;
}

static void fail_as_forgotten(struct upstream *upstream)
{
    static const struct error forgotten = {
        ERROR_NOT_FOUND, "the far side has forgotten the subscription; what it published since is not sent"};
    fail(upstream, &forgotten, NULL);
}

/* Deals with the answers that mean the same for every call to the subscription. */
static enum remote_answer judge(struct upstream *upstream, const struct client_reply *reply)
{
    enum remote_answer answer = remote_judge(reply, &upstream->standing.subscription);

    if (answer == REMOTE_FAILED)
        fail(upstream, &reply->error, reply);
    if (answer == REMOTE_GONE) {
        forget_subscription(upstream);
        fail_as_forgotten(upstream);
    }
    return answer;
}

static void on_unsubscribed(struct upstream *upstream, const struct client_reply *reply)
{
    enum remote_answer answer = remote_judge(reply, &upstream->standing.subscription);

    if (answer == REMOTE_FAILED) {
        fail(upstream, &reply->error, reply);
        return;
    }
    forget_subscription(upstream);
    upstream->standing.unsure = answer == REMOTE_DECLINED;
}

static void on_pull_point_destroyed(struct upstream *upstream, const struct client_reply *reply)
{
    if (remote_judge(reply, &upstream->standing.pull_point) == REMOTE_FAILED)
        fail(upstream, &reply->error, reply);
    else
        forget_pull_point(upstream);
}

static bool read_made(struct upstream *upstream, const struct client_reply *reply, struct reference *made)
{
    struct error error = reply->error;

    if (reply->outcome != CLIENT_SUCCESS || !remote_read_reference(upstream->source, reply, made, &error)) {
        fail(upstream, &error, reply);
        return false;
    }
    upstream->unsaved = true;
    return true;
}

static void on_pull_point_made(struct upstream *upstream, const struct client_reply *reply)
{
    read_made(upstream, reply, &upstream->standing.pull_point);
}

static int64_t lease_to_ask(const struct upstream *upstream)
{
    return upstream->on_probation ? MIN(upstream->lease, settings_of(upstream)->federation_first_lease)
                                  : upstream->lease;
}

static void plan_renewal(struct upstream *upstream)
{
    int64_t delay = MIN(settings_of(upstream)->federation_check_interval, upstream->granted / 4);
    timer_start(upstream->wiring->loop, &upstream->renewal, MAX(delay, SHORTEST_RENEWAL));
}

static void note_lease(struct upstream *upstream, const struct client_reply *reply)
{
    int64_t time = now(upstream);

    upstream->granted = client_read_lease(reply, time, lease_to_ask(upstream));
    upstream->standing.ends = upstream->granted == TIME_NEVER ? TIME_NEVER : time + upstream->granted;
    if (!upstream->on_probation)
        plan_renewal(upstream);
}

static bool shorten_lease(struct upstream *upstream, const struct client_reply *reply)
{
    int64_t shorter = remote_shorter_lease(reply, lease_to_ask(upstream));

    if (shorter)
        upstream->lease = shorter;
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
    } else if (!shorten_lease(upstream, reply) && read_made(upstream, reply, &upstream->standing.subscription)) {
        upstream->standing.unsure = false;
        note_lease(upstream, reply);
    }
}

static void subscribe(struct upstream *upstream)
{
    const struct source *source = upstream->source;
    const struct standing *standing = &upstream->standing;
    struct reference own = {.version = source->endpoint.version};
    char *demand = source->on_demand && !source->version->draft ? demand_element(upstream->chain) : NULL;
    char lease[XSD_TIME_SIZE];

    if (!source->pull)
        own.address = text_format("%s" LINK_ADDRESS_PATH "/%s", source->callback, standing->secret);
    /* Brokers can renew; many publishers cannot. */
    upstream->on_probation = !source->registration && !upstream->skip_probation;
    set_told(upstream, upstream->chain);

    const struct client_request request = request_to(upstream, &source->endpoint, on_subscribed);
    const struct client_subscription terms = {
        .consumer = source->pull ? &standing->pull_point : &own,
        .filter = upstream->feed->filter,
        .policy = &source->policy,
        .termination = xsd_format_duration(lease, lease_to_ask(upstream)),
        .extensions = demand,
    };
    upstream->call = client_subscribe(&request, &terms);
    reference_fini(&own);
    free(demand);
}

static void prepare(struct upstream *upstream)
{
    if (!upstream->source->pull)
        random_id(upstream->standing.secret);
    upstream->standing.unsure = upstream->prepared = true;
    upstream->replacing = false;
    write_standing(upstream, false);
}

/* A far side that cannot renew is asked for the whole lease at once, and subscribed to anew before that ends.
 * One that could before may have no better way to say that the subscription is gone. */
static void do_without_renewal(struct upstream *upstream, bool was_on_probation)
{
    const struct standing *standing = &upstream->standing;
    int64_t margin = MIN(2 * settings_of(upstream)->federation_check_interval, upstream->granted / 2);

    upstream->skip_probation = upstream->skip_probation || was_on_probation;
    if (was_on_probation || standing->renewed || standing->ends <= now(upstream) + margin)
        upstream->replacing = true;
    else
        plan_renewal(upstream);
}

static void on_renewed(struct upstream *upstream, const struct client_reply *reply)
{
    bool was_on_probation = upstream->on_probation;

    upstream->on_probation = false;
    enum remote_answer answer = shorten_lease(upstream, reply) ? REMOTE_FAILED : judge(upstream, reply);
    if (answer == REMOTE_DONE) {
        upstream->unsaved = upstream->unsaved || !upstream->standing.renewed;
        upstream->standing.renewed = true;
        note_lease(upstream, reply);
    } else if (answer == REMOTE_DECLINED) {
        do_without_renewal(upstream, was_on_probation);
    }
}

static void renew(struct upstream *upstream)
{
    const struct client_request request = request_to(upstream, &upstream->standing.subscription, on_renewed);
    char lease[XSD_TIME_SIZE];

    upstream->call = client_renew(&request, xsd_format_duration(lease, upstream->lease));
}

static void on_paused(struct upstream *upstream, const struct client_reply *reply)
{
    enum remote_answer answer = judge(upstream, reply);

    upstream->surely_paused = answer == REMOTE_DONE;
    if (answer == REMOTE_DECLINED)
        upstream->standing.cannot_pause = upstream->replacing = upstream->unsaved = true;
}

static void pause_subscription(struct upstream *upstream)
{
    if (upstream->standing.paused) {
        call(upstream, client_pause, &upstream->standing.subscription, on_paused);
    } else {
        upstream->standing.paused = true;
        write_standing(upstream, false);
    }
}

static void on_resumed(struct upstream *upstream, const struct client_reply *reply)
{
    enum remote_answer answer = judge(upstream, reply);

    if (answer != REMOTE_DONE) {
        set_told(upstream, NULL);
        upstream->replacing = upstream->replacing || answer == REMOTE_DECLINED;
    } else if (upstream->standing.paused) {
        upstream->standing.paused = false;
        upstream->unsaved = true;
    }
}

static void resume_subscription(struct upstream *upstream)
{
    const struct reference *subscription = &upstream->standing.subscription;
    const struct client_request request = request_to(upstream, subscription, on_resumed);
    char *demand = remote_is_wsnd(subscription) ? demand_element(upstream->chain) : NULL;

    upstream->surely_paused = false;
    set_told(upstream, upstream->chain);
    upstream->call = client_resume_with(&request, demand);
    free(demand);
}

static void on_pulls_troubled(void *context, const struct error *cause)
{
    struct upstream *upstream = context;

    upstream->pulls_fail = cause != NULL;
    if (cause)
        report(upstream, CONDITION_DOWN, cause);
    else
        step(upstream);
}

static void on_pull_point_gone(void *context)
{
    forget_pull_point(context);
    fail_as_forgotten(context);
}

static void start_pulling(struct upstream *upstream)
{
    const struct upstream_wiring *wiring = upstream->wiring;
    const struct puller_wiring puller = {wiring->daemon,    wiring->board,      wiring->loop,
                                         on_pulls_troubled, on_pull_point_gone, upstream};

    upstream->puller = puller_start(&puller, upstream->feed, &upstream->standing.pull_point);
}

static void rest(struct upstream *upstream)
{
    upstream->failures = 0;
    if (!upstream->pulls_fail)
        report(upstream, upstream->source->on_demand && !upstream->chain ? CONDITION_IDLE : CONDITION_UP, NULL);
}

static void tend_subscription(struct upstream *upstream)
{
    const struct standing *standing = &upstream->standing;
    bool misinformed = remote_is_wsnd(&standing->subscription) && !text_equal(upstream->told, upstream->chain);

    if (!timer_running(&upstream->renewal))
        renew(upstream);
    else if (upstream->source->on_demand && !upstream->chain && !upstream->surely_paused)
        pause_subscription(upstream);
    else if (upstream->chain && (standing->paused || misinformed))
        resume_subscription(upstream);
    else
        rest(upstream);
}

static void create_pull_point(struct upstream *upstream)
{
    const struct client_request request = request_to(upstream, &upstream->source->endpoint, on_pull_point_made);
    upstream->call = client_create_pull_point(&request, NULL);
}

static void destroy_pull_point(struct upstream *upstream)
{
    stop_pulling(upstream);
    call(upstream, client_destroy_pull_point, &upstream->standing.pull_point, on_pull_point_destroyed);
}

static void build_up(struct upstream *upstream)
{
    const struct standing *standing = &upstream->standing;
    bool wanted = upstream->chain || !standing->cannot_pause;

    if (standing->pull_point.address && !upstream->puller)
        start_pulling(upstream);
    if (standing->subscription.address && (upstream->replacing || !wanted))
        call(upstream, client_unsubscribe, &standing->subscription, on_unsubscribed);
    else if (standing->subscription.address)
        tend_subscription(upstream);
    else if (standing->pull_point.address && standing->unsure && !upstream->prepared)
        destroy_pull_point(upstream);
    else if (!wanted)
        rest(upstream);
    else if (upstream->source->pull && !standing->pull_point.address)
        create_pull_point(upstream);
    else if (!upstream->prepared)
        prepare(upstream);
    else
        subscribe(upstream);
}

/* Once a whole lease has passed, the subscription has ended by itself. */
static void wind_down(struct upstream *upstream)
{
    struct standing *standing = &upstream->standing;
    bool worth_calling = upstream->source && (upstream->feed || now(upstream) - standing->retired <
                                                                    settings_of(upstream)->federation_lease);

    if (worth_calling && standing->subscription.address) {
        call(upstream, client_unsubscribe, &standing->subscription, on_unsubscribed);
    } else if (worth_calling && standing->pull_point.address) {
        destroy_pull_point(upstream);
    } else if (!upstream->feed) {
        write_standing(upstream, true);
    } else if (!standing->split) {
        standing->split = true;
        standing->secret[0] = '\0';
        write_standing(upstream, false);
    }
}

static void step(struct upstream *upstream)
{
    if (upstream->call || upstream->writing || timer_running(&upstream->retry))
        return;
    if (upstream->unsaved)
        write_standing(upstream, false);
    else if (!upstream->feed || upstream->splitting)
        wind_down(upstream);
    else if (upstream->source->problem.code != ERROR_NONE)
        fail(upstream, &upstream->source->problem, NULL);
    else
        build_up(upstream);
}

static void on_retry(struct timer *timer)
{
    step(CONTAINER_OF(timer, struct upstream, retry));
}

static void on_renewal(struct timer *timer)
{
    step(CONTAINER_OF(timer, struct upstream, renewal));
}

void upstream_review_demand(struct upstream *upstream)
{
    if (!upstream->feed || !upstream->source->on_demand)
        return;
    char *before = upstream->chain;
    upstream->chain = demand_chain(upstream->wiring->daemon->broker, upstream->feed);
    if (!text_equal(before, upstream->chain))
        step(upstream);
    free(before);
}

static void adopt(struct upstream *upstream, const struct feed *feed)
{
    struct standing *standing = &upstream->standing;
    bool was_wanted = upstream->feed != NULL;

    stop_pulling(upstream);
    upstream->feed = feed;
    if (!was_wanted || !feed)
        report(upstream, CONDITION_CONNECTING, NULL);
    if (!feed) {
        upstream->unsaved = upstream->unsaved || !standing->retired;
        standing->retired = standing->retired ? standing->retired : now(upstream);
    } else {
        source_unref(upstream->source);
        upstream->source = source_ref(feed->source);
        upstream->unsaved =
            upstream->unsaved || standing->retired || !json_equal(standing->source, feed->source->record);
        json_decref(standing->source);
        standing->source = json_deep_copy(feed->source->record);
        standing->retired = 0;
    }
    timer_stop(upstream->wiring->loop, &upstream->retry);
    timer_stop(upstream->wiring->loop, &upstream->renewal);
    upstream_review_demand(upstream);
    step(upstream);
}

void upstream_set_feed(struct upstream *upstream, const struct feed *feed)
{
    if (feed != upstream->feed)
        adopt(upstream, feed);
}

struct upstream *upstream_start(struct upstream_wiring *wiring, const char *key, const struct feed *feed)
{
    struct upstream *upstream = memory_new(sizeof *upstream);

    upstream->wiring = wiring;
    upstream->key = text_duplicate(key);
    upstream->retry.fire = on_retry;
    upstream->renewal.fire = on_renewal;
    upstream->lease = upstream->granted = settings_of(upstream)->federation_lease;
    standing_load(&upstream->standing, wiring->daemon->broker, key);
    if (!feed)
        upstream->source = source_restore(feed_key_title(key), upstream->standing.source);
    adopt(upstream, feed);
    return upstream;
}

void upstream_stop(struct upstream *upstream)
{
    report(upstream, CONDITION_NONE, NULL);
    stop_pulling(upstream);
    client_cancel(upstream->call);
    timer_stop(upstream->wiring->loop, &upstream->retry);
    timer_stop(upstream->wiring->loop, &upstream->renewal);
    upstream->stopped = true;
    if (!upstream->writing)
        upstream_free(upstream);
}
