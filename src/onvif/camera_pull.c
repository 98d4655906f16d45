#include "onvif/camera_pull.h"

#include "base/memory.h"
#include "onvif/event_publisher.h"
#include "onvif/names.h"
#include "soapH.h"
#include "xml/times.h"
#include "xml/values.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LONGEST_WAIT = 30 * 1000,
    MOST_MESSAGES = 100,
    MODEST_WAIT = 5000,
    MODEST_MESSAGES = 10,
    SHORTEST_POLL = 250, /* a camera that answers with nothing, or cuts, at once is not asked more often */
    MOST_STRIKES = 6,    /* a pull that is cut at once counts one, and one that times out three */
};

/* For a commit, which may outlast the run. */
struct commit {
    struct completion completion;
    struct camera_pull *pull;
    unsigned run;
};

static int64_t within(int64_t wanted, int64_t limit)
{
    return limit && limit < wanted ? limit : wanted;
}

static int64_t wait_of(const struct camera_pull *pull)
{
    int64_t wait =
        within(pull->call.camera->lease / 2000 * 1000, pull->is_modest ? MODEST_WAIT : LONGEST_WAIT);
    return within(wait, pull->longest_wait);
}

static int64_t limit_of(const struct camera_pull *pull)
{
    return within(pull->is_modest ? MODEST_MESSAGES : MOST_MESSAGES, pull->most_messages);
}

static void ask(struct camera_pull *pull)
{
    pull->asked_at = clock_steady(pull->call.camera->wiring->clock);
    pull->call.wait = wait_of(pull);
    camera_call_start(&pull->call);
}

static void on_pause(struct timer *timer)
{
    ask(CONTAINER_OF(timer, struct camera_pull, pause));
}

static void on_committed(struct completion *completion)
{
    struct commit *commit = CONTAINER_OF(completion, struct commit, completion);
    if (commit->run == commit->pull->run && completion_failed(completion))
        commit->pull->failed(commit->pull, &completion->error, false);
    else if (commit->run == commit->pull->run)
        ask(commit->pull);
    free(commit);
}

static struct client_call *send_pull(struct camera_call *call, const struct client_request *request)
{
    char limit[24];
    char timeout[XSD_TIME_SIZE];
    (void)snprintf(limit, sizeof limit, "%" PRId64, limit_of(CONTAINER_OF(call, struct camera_pull, call)));
    CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, PullMessages, PullMessages,
                       xsd_format_duration(timeout, call->wait), limit);
}

/* Returns whether the fault names a limit below what was asked. */
static bool obey_limits(struct camera_pull *pull, const struct xml_element *detail)
{
    const char *timeout = xml_child_text(detail, NULL, "MaxTimeout");
    const char *limit = xml_child_text(detail, NULL, "MaxMessageLimit");
    int64_t wait = 0;
    int64_t most = 0;
    bool is_shorter = timeout && xsd_parse_duration(timeout, &wait, NULL) && wait > 0 && wait < wait_of(pull);
    bool is_fewer = limit && xsd_parse_integer(limit, 1, limit_of(pull) - 1, &most, NULL);
    if (is_shorter)
        pull->longest_wait = wait;
    if (is_fewer)
        pull->most_messages = most;
    return is_shorter || is_fewer;
}

/* Returns whether to pull again. */
static bool ask_for_less(struct camera_pull *pull, const struct client_reply *reply)
{
    if (reply->outcome != CLIENT_FAULT || !camera_client_refused(reply))
        return false;
    if (obey_limits(pull, reply->fault.detail))
        return true;
    if (pull->has_succeeded)
        return false;
    pull->is_modest = !pull->is_modest;
    return pull->is_modest;
}

static void take_events(struct camera_pull *pull, struct camera_events *events)
{
    struct commit *commit = memory_new(sizeof *commit);
    *commit = (struct commit){{.loop = pull->call.loop, .done = on_committed}, pull, pull->run};
    event_publisher_publish_take(pull->call.camera->ledger, events, &commit->completion);
}

static void give_up(struct camera_pull *pull, struct client_reply *reply)
{
    bool is_dead = !pull->has_succeeded && reply->outcome != CLIENT_UNREACHABLE &&
                   reply->error.code != ERROR_UNAUTHENTICATED;
    if (camera_client_refused(reply))
        error_prefix(&reply->error, is_dead
                                        ? "the camera refused a pull: "
                                        : "the camera has lost the subscription, as it does at a reboot: ");
    pull->failed(pull, &reply->error, is_dead);
}

static void on_pulled(struct camera_call *call, struct client_reply *reply)
{
    struct camera_pull *pull = CONTAINER_OF(call, struct camera_pull, call);
    int64_t elapsed = clock_steady(call->camera->wiring->clock) - pull->asked_at;
    bool is_unreadable = reply->outcome == CLIENT_BAD_REPLY && reply->http->status / 100 == 2;
    bool held_events =
        reply->http->broke_off ||
        (is_unreadable && (reply->too_large || strstr(reply->http->body, "NotificationMessage")));
    struct camera_events events = {0};

    if (reply->outcome == CLIENT_SUCCESS || held_events) {
        pull->strikes = 0;
        pull->has_succeeded = true;
        pull->answered(pull);
    } else if (reply->http->timed_out) {
        pull->strikes += MOST_STRIKES / 2;
    } else {
        pull->strikes = elapsed < SHORTEST_POLL ? pull->strikes + 1 : 0;
        /* One that is held for a while and then cut is all that a quiet camera of some makes gives. */
        pull->has_succeeded = pull->has_succeeded || (!pull->strikes && reply->outcome == CLIENT_FAILED);
    }
    if (reply->outcome == CLIENT_SUCCESS)
        event_reader_read(&events, reply->envelope.operation, call->camera->wiring->prefixes);
    else if (held_events)
        camera_events_lose(&events, &reply->error);

    if (events.count) {
        take_events(pull, &events);
        return;
    }
    if (events.lost)
        event_publisher_publish_take(call->camera->ledger, &events, NULL);
    bool may_go_on = reply->outcome == CLIENT_SUCCESS || reply->outcome == CLIENT_FAILED || is_unreadable;
    if ((may_go_on || ask_for_less(pull, reply)) && pull->strikes < MOST_STRIKES)
        timer_start(call->loop, &pull->pause, elapsed < SHORTEST_POLL ? SHORTEST_POLL - elapsed : 0);
    else
        give_up(pull, reply);
}

void camera_pull_start(struct camera_pull *pull, const struct camera *camera,
                       const struct reference *subscription, int64_t offset)
{
    pull->call = (struct camera_call){camera,           camera->loop,       subscription,
                                      .offset = offset, .subscribed = true, .send = send_pull,
                                      .done = on_pulled};
    pull->pause.fire = on_pause;
    pull->strikes = 0;
    pull->has_succeeded = pull->is_modest = false;
    ask(pull);
}

void camera_pull_cancel(struct camera_pull *pull)
{
    pull->run++;
    camera_call_cancel(&pull->call);
    if (timer_running(&pull->pause))
        timer_stop(pull->call.loop, &pull->pause);
}
