/* Which step an upstream takes next. */
#include "link/upstream_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/demand.h"

#include <stdlib.h>
#include <string.h>

static void report(const struct upstream *upstream, enum peer_state state, const struct error *cause)
{
    feed_table_report(upstream->wiring->feed_table, upstream->key, upstream->feed ? state : PEER_NOT_DRIVEN,
                      cause);
}

static bool lacks_own_ca(const struct upstream *upstream, const struct error *cause)
{
    const struct source *source = upstream->source;
    return source && source->tls && !json_object_get(source->record, "ca") &&
           strstr(cause->text, TLS_NOT_ACCEPTED);
}

void upstream_fail(struct upstream *upstream, const struct error *cause, const struct client_reply *reply)
{
    struct error explained;
    if (lacks_own_ca(upstream, cause)) {
        error_set(&explained, cause->code,
                  "%s; a link with a certificate needs its own ca, since [tls] ca does not apply to it",
                  cause->text);
        cause = &explained;
    }
    upstream->failures++;
    timer_start(upstream->wiring->loop, &upstream->retry,
                upstream_client_retry_delay(upstream_settings(upstream), upstream->failures, reply));
    report(upstream, PEER_DOWN, cause);
}

void upstream_stop_pulling(struct upstream *upstream)
{
    puller_stop(upstream->puller);
    upstream->puller = NULL;
    upstream->pulls_fail = false;
}

static void upstream_free(struct upstream *upstream)
{
    upstream_record_fini(&upstream->stored);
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
        upstream_fail(upstream, &completion->error, NULL);
    } else {
        upstream_record_saved(&upstream->stored, upstream->wiring->daemon->broker, upstream->key);
        upstream_step(upstream);
    }
}

static void write_standing(struct upstream *upstream, bool removing)
{
    upstream->write = (struct completion){.loop = upstream->wiring->loop, .done = on_written};
    upstream->writing = true;
    upstream->removing = removing;
    upstream->unsaved = false;
    (removing ? upstream_record_remove : upstream_record_save)(
        &upstream->stored, upstream->wiring->daemon->broker, upstream->key, &upstream->write);
}

static void prepare(struct upstream *upstream)
{
    if (!upstream->source->pull)
        random_id(upstream->stored.secret);
    upstream->stored.unsure = upstream->prepared = true;
    upstream->replacing = false;
    write_standing(upstream, false);
}

static void pause_subscription(struct upstream *upstream)
{
    if (upstream->stored.paused) {
        upstream_pause(upstream);
    } else {
        upstream->stored.paused = true;
        write_standing(upstream, false);
    }
}

static void on_pulls_troubled(void *context, const struct error *cause)
{
    struct upstream *upstream = context;

    upstream->pulls_fail = cause != NULL;
    if (cause)
        report(upstream, PEER_DOWN, cause);
    else
        upstream_step(upstream);
}

static void on_pull_point_gone(void *context)
{
    upstream_lose_pull_point(context);
}

static void start_pulling(struct upstream *upstream)
{
    const struct upstream_wiring *wiring = upstream->wiring;
    const struct puller_wiring puller = {wiring->daemon,    wiring->feed_table, wiring->loop,
                                         on_pulls_troubled, on_pull_point_gone, upstream};

    upstream->puller = puller_start(&puller, upstream->feed, &upstream->stored.pull_point);
}

static void rest(struct upstream *upstream)
{
    upstream->failures = 0;
    if (!upstream->pulls_fail)
        report(upstream, upstream->source->on_demand && !upstream->chain ? PEER_IDLE : PEER_UP, NULL);
}

static void tend_subscription(struct upstream *upstream)
{
    const struct upstream_record *stored = &upstream->stored;
    bool misinformed =
        upstream_client_is_wsnd(&stored->subscription) && !text_equal(upstream->told, upstream->chain);

    if (!timer_running(&upstream->renewal))
        upstream_renew(upstream);
    else if (upstream->source->on_demand && !upstream->chain && !upstream->surely_paused)
        pause_subscription(upstream);
    else if (upstream->chain && (stored->paused || misinformed))
        upstream_resume(upstream);
    else
        rest(upstream);
}

static void build_up(struct upstream *upstream)
{
    const struct upstream_record *stored = &upstream->stored;
    bool wanted = upstream->chain || !stored->cannot_pause;

    if (stored->pull_point.address && !upstream->puller)
        start_pulling(upstream);
    if (stored->subscription.address && (upstream->replacing || !wanted))
        upstream_unsubscribe(upstream);
    else if (stored->subscription.address)
        tend_subscription(upstream);
    else if (stored->pull_point.address && stored->unsure && !upstream->prepared)
        upstream_destroy_pull_point(upstream);
    else if (!wanted)
        rest(upstream);
    else if (upstream->source->pull && !stored->pull_point.address)
        upstream_create_pull_point(upstream);
    else if (!upstream->prepared)
        prepare(upstream);
    else
        upstream_subscribe(upstream);
}

/* Once a whole lease has passed, the subscription has ended by itself. */
static void wind_down(struct upstream *upstream)
{
    struct upstream_record *stored = &upstream->stored;
    bool worth_calling =
        upstream->source && (upstream->feed || upstream_now(upstream) - stored->retired <
                                                   upstream_settings(upstream)->federation_lease);

    if (worth_calling && stored->subscription.address) {
        upstream_unsubscribe(upstream);
    } else if (worth_calling && stored->pull_point.address) {
        upstream_destroy_pull_point(upstream);
    } else if (!upstream->feed) {
        write_standing(upstream, true);
    } else if (!stored->split) {
        stored->split = true;
        stored->secret[0] = '\0';
        write_standing(upstream, false);
    }
}

static void on_permitted(struct permit *permit)
{
    struct upstream *upstream = CONTAINER_OF(permit, struct upstream, permit);

    timer_start(upstream->wiring->loop, &upstream->retry, 0);
}

static bool is_permitted(struct upstream *upstream)
{
    static const struct permit_calls calls = {.granted = on_permitted};
    const struct source *source = upstream->source;

    if (!upstream->flow && source && source->url && text_equal(source->kind, SOURCE_PUBLISHER))
        upstream->flow = permit_flow_acquire(&upstream->wiring->permits,
                                             source->registration ? source->registration->owner : NULL,
                                             source->url->origin);
    return !upstream->flow || permit_ask(&upstream->permit, upstream->flow, &calls);
}

void upstream_step(struct upstream *upstream)
{
    if (upstream->call || upstream->writing || timer_running(&upstream->retry) || !is_permitted(upstream))
        return;
    if (upstream->unsaved)
        write_standing(upstream, false);
    else if (!upstream->feed || upstream->splitting)
        wind_down(upstream);
    else if (upstream->source->problem.code != ERROR_NONE)
        upstream_fail(upstream, &upstream->source->problem, NULL);
    else
        build_up(upstream);
    if (!upstream->call)
        permit_end(&upstream->permit);
}

static void on_retry(struct timer *timer)
{
    upstream_step(CONTAINER_OF(timer, struct upstream, retry));
}

static void on_renewal(struct timer *timer)
{
    upstream_step(CONTAINER_OF(timer, struct upstream, renewal));
}

void upstream_review_demand(struct upstream *upstream)
{
    if (!upstream->feed || !upstream->source->on_demand)
        return;
    char *before = upstream->chain;
    upstream->chain = demand_chain(upstream->wiring->daemon->broker, upstream->feed);
    if (!text_equal(before, upstream->chain))
        upstream_step(upstream);
    free(before);
}

static void adopt(struct upstream *upstream, const struct feed *feed)
{
    struct upstream_record *stored = &upstream->stored;
    bool was_wanted = upstream->feed != NULL;

    upstream_stop_pulling(upstream);
    upstream->feed = feed;
    if (!was_wanted || !feed)
        report(upstream, PEER_CONNECTING, NULL);
    if (!feed) {
        upstream->unsaved = upstream->unsaved || !stored->retired;
        stored->retired = stored->retired ? stored->retired : upstream_now(upstream);
    } else {
        source_unref(upstream->source);
        upstream->source = source_ref(feed->source);
        upstream->unsaved =
            upstream->unsaved || stored->retired || !json_equal(stored->source, feed->source->record);
        json_decref(stored->source);
        stored->source = json_deep_copy(feed->source->record);
        stored->retired = 0;
    }
    timer_stop(upstream->wiring->loop, &upstream->retry);
    timer_stop(upstream->wiring->loop, &upstream->renewal);
    upstream_review_demand(upstream);
    upstream_step(upstream);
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
    upstream->lease = upstream->granted = upstream_settings(upstream)->federation_lease;
    upstream_record_load(&upstream->stored, wiring->daemon->broker, key);
    if (!feed)
        upstream->source = source_restore(feed_key_title(key), upstream->stored.source);
    adopt(upstream, feed);
    return upstream;
}

void upstream_stop(struct upstream *upstream)
{
    report(upstream, PEER_NOT_DRIVEN, NULL);
    upstream_stop_pulling(upstream);
    client_cancel(upstream->call);
    permit_end(&upstream->permit);
    permit_flow_release(upstream->flow);
    timer_stop(upstream->wiring->loop, &upstream->retry);
    timer_stop(upstream->wiring->loop, &upstream->renewal);
    upstream->stopped = true;
    if (!upstream->writing)
        upstream_free(upstream);
}
