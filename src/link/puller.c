#include "link/puller.h"

#include "base/memory.h"
#include "base/text.h"
#include "link/republish.h"
#include "link/upstream_client.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LONG_POLL = 25000, /* below the patience of most proxies */
    MOST_MESSAGES = 1000,
    FAILURES_TO_REPORT = 2, /* one cut connection is no outage */
    ENVELOPE_ROOM = 64 * 1024
};

struct puller {
    struct puller_wiring wiring;
    const struct feed *feed;
    const struct reference *pull_point;
    struct client_call *call;
    struct timer timer;
    int64_t asked_at;
    char *stored;           /* the batch to acknowledge */
    char *in_hand;          /* the batch that is being stored; NULL while none is */
    struct republish *held; /* of that batch, while this broker cannot take it */
    size_t most;            /* messages to ask for: fewer while replies are too large to read */
    bool discarding;
    bool stopped;
    unsigned failures;
};

static void puller_free(struct puller *puller)
{
    if (puller->held)
        republish_free(puller->held);
    source_unref(puller->feed->source);
    free(puller->stored);
    free(puller->in_hand);
    free(puller);
}

static size_t most_messages(const struct puller *puller)
{
    return (size_t)MIN(MOST_MESSAGES, puller->wiring.daemon->settings->limits_max_messages_per_notify);
}

static void fail(struct puller *puller, const struct error *cause, const struct client_reply *reply)
{
    puller->failures++;
    timer_start(puller->wiring.loop, &puller->timer,
                upstream_client_retry_delay(puller->wiring.daemon->settings, puller->failures, reply));
    if (puller->failures >= FAILURES_TO_REPORT)
        puller->wiring.troubled(puller->wiring.context, cause);
}

static void go_on(struct puller *puller, int64_t delay)
{
    bool was_troubled = puller->failures >= FAILURES_TO_REPORT;

    puller->failures = 0;
    timer_start(puller->wiring.loop, &puller->timer, delay);
    if (was_troubled)
        puller->wiring.troubled(puller->wiring.context, NULL);
}

/* Pulling again would lose the batch, if the far side is another make of broker. */
static void on_held(void *context, struct republish *republish, const struct error *error)
{
    struct puller *puller = context;
    const struct error cause = *error; /* it belongs to `republish`, and fail() may stop the puller */

    puller->held = republish;
    if (puller->stopped)
        puller_free(puller);
    else
        fail(puller, &cause, NULL);
}

static void on_stored(void *context, const struct error *error)
{
    struct puller *puller = context;

    (void)error;
    if (puller->stopped) {
        puller_free(puller);
        return;
    }
    free(puller->stored);
    puller->stored = puller->in_hand;
    puller->in_hand = NULL;
    puller->most = MIN(2 * puller->most, most_messages(puller));
    go_on(puller, 0);
}

/* Asks for fewer, down to the one message that is beyond this broker's limits. A reply that cannot be read
 * cannot be acknowledged, so that one is then taken by a plain pull. */
static void narrow(struct puller *puller, bool discarded, const struct error *cause)
{
    if (discarded || (puller->most == 1 && !upstream_client_is_wsnd(puller->pull_point)))
        feed_table_count_refused(puller->wiring.feed_table, puller->feed->source, cause);
    else if (puller->most == 1)
        puller->discarding = true;
    else if (upstream_client_is_wsnd(puller->pull_point))
        puller->most /= 2;
    else {
        /* Another broker has let go of the whole reply, so the safe size is found at once. */
        puller->most = 1;
        feed_table_count_refused(puller->wiring.feed_table, puller->feed->source, cause);
    }
    go_on(puller, 0);
}

static bool take(struct puller *puller, const struct client_reply *reply, struct error *error)
{
    const struct republish_request request = {puller->wiring.daemon,
                                              puller->wiring.feed_table,
                                              puller->wiring.loop,
                                              puller->feed,
                                              on_stored,
                                              puller,
                                              on_held};

    if (!republish_start(&request, &reply->envelope, error))
        return false;
    puller->in_hand = text_duplicate(client_read_batch(reply));
    return true;
}

static void on_reply(struct client_reply *reply, void *context)
{
    struct puller *puller = context;
    const struct module_wiring *daemon = puller->wiring.daemon;
    enum upstream_client_answer answer = upstream_client_classify(reply, puller->pull_point);
    struct error error = reply->error;
    bool discarded = puller->discarding;

    puller->call = NULL;
    puller->discarding = false;
    if (answer == ANSWER_GONE) {
        puller->wiring.gone(puller->wiring.context);
    } else if (answer == ANSWER_DONE && !xml_child(reply->envelope.operation, NULL, "NotificationMessage")) {
        int64_t waited = clock_steady(daemon->clock) - puller->asked_at;
        bool probed = puller->failures > 0;
        go_on(puller, probed ? 0 : MAX(0, daemon->settings->federation_poll_interval - waited));
    } else if (answer != ANSWER_DONE || !take(puller, reply, &error)) {
        if (reply->too_large || error.code == ERROR_TOO_LARGE)
            narrow(puller, discarded, &error);
        else
            fail(puller, &error, reply);
    }
}

static void pull(struct puller *puller)
{
    const struct module_wiring *daemon = puller->wiring.daemon;
    const struct settings *settings = daemon->settings;
    struct client_request request =
        upstream_client_request(daemon, puller->wiring.loop, puller->feed->source, puller->pull_point);

    request.done = on_reply;
    request.context = puller;
    request.max_reply_size = (size_t)settings->limits_max_body_size + ENVELOPE_ROOM;
    request.scan = xml_scan_limits(settings);
    puller->asked_at = clock_steady(daemon->clock);

    /* After a failure it does not wait, so that the recovery shows at once. */
    const struct client_pull terms = {
        .maximum = puller->most,
        .wait = puller->failures || puller->discarding ? 0 : LONG_POLL,
        .acknowledge = puller->discarding ? NULL : puller->stored,
        .own_bytes_room = settings->limits_max_body_size,
    };
    puller->call = client_get_messages(&request, &terms);
}

static void on_timer(struct timer *timer)
{
    struct puller *puller = CONTAINER_OF(timer, struct puller, timer);
    struct republish *held = puller->held;

    puller->held = NULL;
    if (held)
        republish_resume(held);
    else
        pull(puller);
}

struct puller *puller_start(const struct puller_wiring *wiring, const struct feed *feed,
                            const struct reference *pull_point)
{
    struct puller *puller = memory_new(sizeof *puller);

    source_ref(feed->source);
    *puller =
        (struct puller){*wiring, feed, pull_point, .timer.fire = on_timer, .stored = text_duplicate("")};
    puller->most = most_messages(puller);
    timer_start(wiring->loop, &puller->timer, 0);
    return puller;
}

void puller_stop(struct puller *puller)
{
    if (!puller)
        return;
    client_cancel(puller->call);
    timer_stop(puller->wiring.loop, &puller->timer);
    puller->stopped = true;
    if (!puller->in_hand || puller->held)
        puller_free(puller);
}
