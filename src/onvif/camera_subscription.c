#include "onvif/camera_subscription.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_profile.h"
#include "onvif/event_publisher.h"
#include "onvif/names.h"
#include "onvif/status.h"
#include "soapH.h"
#include "xml/times.h"

#include <stdio.h>

enum {
    LONGEST_POLL = 30 * 1000,
    SHORTEST_POLL = 250, /* a camera that answers with nothing, or cuts, at once is not asked more often */
    SHORTEST_RENEWAL = 500,
    MOST_PULLED = 100,
    MOST_STRIKES = 6, /* a pull that is cut at once counts one, and one that times out three */
};

typedef void step(struct camera_subscription *driver);

struct camera_subscription {
    const struct camera *camera;
    struct observer observer;
    bool started;
    bool driving;
    sem_t *left;       /* set while it is leaving */
    unsigned failures; /* of sessions, in a row */
    struct timer pause;
    step *after_pause;
    struct timer doubt;
    bool doubted; /* and the camera has not been subscribed to since */

    /* Of one session. */
    unsigned session;
    struct camera_profile discovery;
    struct camera_call call;
    struct reference subscription;
    char key[RANDOM_ID_SIZE]; /* the secret of the address for pushes */
    bool pushed;
    bool subscribing;
    struct error refusal;    /* of the first form of lease */
    struct error unreleased; /* why the subscription before could not be ended */
    int64_t asked_at;
    unsigned strikes;

    struct camera_call renewal;
    struct timer renewal_timer;
    int64_t renewal_interval;
    bool renewed;  /* at least once in this session */
    bool absolute; /* leases are asked for as times, not as durations */
    bool tried_both;
};

/* For a commit, which may outlast the session. */
struct wait {
    struct completion completion;
    struct camera_subscription *driver;
    unsigned session;
    step *then;
};

static step begin_session, subscribe, pull;

static struct camera_subscription *driver_of(struct camera_call *call)
{
    return CONTAINER_OF(call, struct camera_subscription, call);
}

static int64_t camera_time(const struct camera_subscription *driver)
{
    return clock_wall(driver->camera->wiring->clock) + driver->discovery.offset;
}

static void prepare(struct camera_subscription *driver, struct camera_call *call, const struct reference *to,
                    struct client_call *(*send)(struct camera_call *, const struct client_request *),
                    void (*done)(struct camera_call *, struct client_reply *))
{
    const struct camera *camera = driver->camera;
    *call = (struct camera_call){camera,       camera->loop, to, .offset = driver->discovery.offset,
                                 .send = send, .done = done};
}

static void ask(struct camera_subscription *driver, const struct reference *to,
                struct client_call *(*send)(struct camera_call *, const struct client_request *),
                void (*done)(struct camera_call *, struct client_reply *))
{
    prepare(driver, &driver->call, to, send, done);
    camera_call_start(&driver->call);
}

static void on_pause(struct timer *timer)
{
    struct camera_subscription *driver = CONTAINER_OF(timer, struct camera_subscription, pause);
    driver->after_pause(driver);
}

static void pause_before(struct camera_subscription *driver, step *next, int64_t delay)
{
    driver->after_pause = next;
    timer_start(driver->camera->loop, &driver->pause, delay > 0 ? delay : 0);
}

static void end_session(struct camera_subscription *driver)
{
    driver->session++;
    driver->subscribing = false;
    camera_profile_cancel(&driver->discovery);
    camera_call_cancel(&driver->call);
    camera_call_cancel(&driver->renewal);
    timer_stop(driver->camera->loop, &driver->pause);
    timer_stop(driver->camera->loop, &driver->renewal_timer);
}

static void on_doubt(struct timer *timer)
{
    event_publisher_withdraw(CONTAINER_OF(timer, struct camera_subscription, doubt)->camera->ledger);
}

static void doubt(struct camera_subscription *driver)
{
    if (driver->doubted)
        return;
    driver->doubted = true;
    event_publisher_doubt(driver->camera->ledger);
    if (!timer_running(&driver->doubt))
        timer_start(driver->camera->loop, &driver->doubt, driver->camera->patience);
}

static void fail(struct camera_subscription *driver, const struct error *cause)
{
    const struct settings *settings = driver->camera->wiring->settings;
    struct error error = *cause;
    if (cause->code == ERROR_UNAUTHENTICATED && driver->camera->user && !driver->discovery.clock_known)
        error_set(&error, cause->code, "%s; or its clock, which it would not tell, is off", cause->text);
    end_session(driver);
    doubt(driver);
    status_down(driver->camera->status, error.text, driver->discovery.offset);
    pause_before(
        driver, begin_session,
        random_backoff(++driver->failures, settings->delivery_first_retry, settings->delivery_longest_retry));
}

static void on_waited(struct completion *completion)
{
    struct wait *wait = CONTAINER_OF(completion, struct wait, completion);
    if (wait->session == wait->driver->session && completion_failed(completion))
        fail(wait->driver, &completion->error);
    else if (wait->session == wait->driver->session)
        wait->then(wait->driver);
    free(wait);
}

static struct completion *then(struct camera_subscription *driver, step *next)
{
    struct wait *wait = memory_new(sizeof *wait);
    *wait = (struct wait){{.loop = driver->camera->loop, .done = on_waited}, driver, driver->session, next};
    return &wait->completion;
}

/* So that the next process, or node, can free the camera's slot; and any node can take a push. */
static void save_subscription(struct camera_subscription *driver, struct completion *completion)
{
    json_t *reference = driver->subscription.address ? reference_to_json(&driver->subscription) : NULL;
    json_t *record = json_pack("{so* ss*}", "reference", reference, "key", *driver->key ? driver->key : NULL);
    camera_save_take(driver->camera, RECORD_CAMERA_SUBSCRIPTION, record, completion);
}

static struct client_call *send_unsubscribe(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    return client_unsubscribe(request);
}

/* Any answer will do, but for a refused login: after a reboot it is a fault. */
static void on_released(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    if (reply->http->outcome == HTTP_ANSWERED && reply->error.code != ERROR_UNAUTHENTICATED) {
        reference_fini(&driver->subscription);
        *driver->key = '\0';
        save_subscription(driver, NULL);
    } else {
        driver->unreleased = reply->error;
    }
    if (driver->left)
        sem_post(driver->left);
    else
        subscribe(driver);
}

static void release(struct camera_subscription *driver)
{
    driver->unreleased.code = ERROR_NONE;
    if (driver->subscription.address)
        ask(driver, &driver->subscription, send_unsubscribe, on_released);
    else if (driver->left)
        sem_post(driver->left);
    else
        subscribe(driver);
}

/* In whole seconds, since not every camera reads a fraction. */
static char *lease_text(const struct camera_subscription *driver, char text[XSD_TIME_SIZE])
{
    int64_t end = camera_time(driver) + driver->camera->lease + 999;
    return driver->absolute ? xsd_format_time(text, end - end % 1000)
                            : xsd_format_duration(text, driver->camera->lease / 1000 * 1000);
}

/* After a refusal. Returns false, with the first form again, if both have been tried. */
static bool try_other_form(struct camera_subscription *driver, const struct client_reply *reply)
{
    bool again = !driver->tried_both && camera_client_refused(reply);
    if (again || driver->tried_both)
        driver->absolute = !driver->absolute;
    driver->tried_both = again;
    return again;
}

static void note_lease(struct camera_subscription *driver, const struct client_reply *reply)
{
    int64_t asked = driver->camera->lease;
    int64_t granted = client_read_lease(reply, camera_time(driver), asked);
    if (granted <= 0 || granted > asked)
        granted = asked;
    if (granted < asked / 2)
        driver->absolute = true;
    driver->tried_both = false;
    driver->renewal_interval = granted / 2 > SHORTEST_RENEWAL ? granted / 2 : SHORTEST_RENEWAL;
    timer_start(driver->camera->loop, &driver->renewal_timer, driver->renewal_interval);
}

static struct client_call *send_renew(struct camera_call *call, const struct client_request *request)
{
    char lease[XSD_TIME_SIZE];
    return client_renew(request, lease_text(CONTAINER_OF(call, struct camera_subscription, renewal), lease));
}

/* A pull point may have no Renew, and live by its pulls. Where it has one, a failure tells of a power cut
 * sooner than the pull does, which then just hangs. */
static void on_renewed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = CONTAINER_OF(call, struct camera_subscription, renewal);
    if (reply->outcome == CLIENT_SUCCESS) {
        driver->failures = 0;
        driver->renewed = true;
        note_lease(driver, reply);
    } else if (try_other_form(driver, reply)) {
        camera_call_start(call);
    } else if (driver->pushed || (driver->renewed && reply->outcome != CLIENT_FAILED)) {
        error_prefix(&reply->error, "the subscription could not be renewed: ");
        fail(driver, &reply->error);
    } else {
        timer_start(call->loop, &driver->renewal_timer, driver->renewal_interval / 2);
    }
}

static void on_renewal_due(struct timer *timer)
{
    struct camera_subscription *driver = CONTAINER_OF(timer, struct camera_subscription, renewal_timer);
    prepare(driver, &driver->renewal, &driver->subscription, send_renew, on_renewed);
    camera_call_start(&driver->renewal);
}

static struct client_call *send_pull(struct camera_call *call, const struct client_request *request)
{
    /* A reply with more than the limit would be dropped whole. */
    int64_t most = call->camera->wiring->settings->limits_max_messages_per_notify;
    char limit[16];
    (void)snprintf(limit, sizeof limit, "%d", most < MOST_PULLED ? (int)most : MOST_PULLED);
    char timeout[XSD_TIME_SIZE];
    CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, PullMessages, PullMessages,
                       xsd_format_duration(timeout, call->wait), limit);
}

static void on_pulled(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    int64_t elapsed = clock_steady(driver->camera->wiring->clock) - driver->asked_at;
    if (reply->outcome == CLIENT_SUCCESS)
        driver->failures = driver->strikes = 0;
    else if (reply->http->timed_out)
        driver->strikes += MOST_STRIKES / 2;
    else
        driver->strikes = elapsed < SHORTEST_POLL ? driver->strikes + 1 : 0;

    if (reply->outcome == CLIENT_SUCCESS &&
        xml_child(reply->envelope.operation, NULL, "NotificationMessage")) {
        event_publisher_publish(driver->camera->ledger, &reply->envelope, then(driver, pull));
    } else if (reply->outcome == CLIENT_SUCCESS ||
               (reply->outcome == CLIENT_FAILED && driver->strikes < MOST_STRIKES)) {
        pause_before(driver, pull, SHORTEST_POLL - elapsed);
    } else {
        if (camera_client_refused(reply))
            error_prefix(&reply->error, "the camera has lost the subscription, as it does at a reboot: ");
        fail(driver, &reply->error);
    }
}

static void pull(struct camera_subscription *driver)
{
    int64_t wait = driver->camera->lease / 2000 * 1000;
    driver->asked_at = clock_steady(driver->camera->wiring->clock);
    prepare(driver, &driver->call, &driver->subscription, send_pull, on_pulled);
    driver->call.wait = wait < LONGEST_POLL ? wait : LONGEST_POLL;
    camera_call_start(&driver->call);
}

/* A camera with one slot cannot be pulled from while it is asked to push, so the one replaces the other. */
static void check_pushes(struct camera_subscription *driver)
{
    if (event_publisher_has_heard(driver->camera->ledger))
        return;
    struct error problem;
    error_set(&problem, ERROR_UNAVAILABLE,
              "no push arrived at %s, so wsnd pulls instead; check public_url and the firewall",
              driver->camera->port_url);
    status_warn(driver->camera->status, problem.text);
    end_session(driver);
    driver->pushed = false;
    release(driver);
}

static struct client_call *send_synchronize(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, SetSynchronizationPoint, SetSynchronizationPoint, );
}

static void on_synchronized(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    if (reply->outcome == CLIENT_UNREACHABLE) {
        fail(driver, &reply->error);
        return;
    }
    status_up(driver->camera->status, driver->pushed, driver->discovery.offset);
    if (driver->pushed)
        pause_before(driver, check_pushes, driver->camera->patience);
    else
        pull(driver);
}

static void synchronize(struct camera_subscription *driver)
{
    ask(driver, &driver->subscription, send_synchronize, on_synchronized);
}

static struct client_call *send_subscribe(struct camera_call *call, const struct client_request *request)
{
    struct camera_subscription *driver = driver_of(call);
    char lease[XSD_TIME_SIZE];
    lease_text(driver, lease);
    if (!driver->pushed)
        CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, CreatePullPointSubscription,
                           CreatePullPointSubscription, .InitialTerminationTime = lease);
    struct reference consumer = {
        .address = text_format("%s" CAMERA_PUSH_PATH "/%s", driver->camera->port_url, driver->key)};
    struct client_call *sent =
        client_subscribe(request, &(struct client_subscription){.consumer = &consumer, .termination = lease});
    reference_fini(&consumer);
    return sent;
}

/* Cameras have no one fault for being full. */
static void explain_refusal(struct camera_subscription *driver, struct error *error)
{
    static const char *const words[] = {"CapabilityViolated", "maximum", "too many", "limit", "exceed"};
    bool is_full = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_full = is_full || strcasestr(error->text, words[i]);
    if (driver->unreleased.code != ERROR_NONE)
        *error = driver->unreleased;
    else if (is_full)
        error_prefix(error, "the camera has no free subscription; point its other clients at wsnd: ");
    else
        error_prefix(error, "the camera refused to subscribe, and may have no free subscription: ");
}

static void on_not_subscribed(struct camera_subscription *driver, struct client_reply *reply)
{
    if (!driver->tried_both)
        driver->refusal = reply->error;
    if (try_other_form(driver, reply)) {
        driver->subscribing = true;
        camera_call_start(&driver->call);
    } else if (!camera_client_refused(reply)) {
        fail(driver, &reply->error);
    } else if (driver->pushed) {
        driver->pushed = false;
        subscribe(driver);
    } else {
        explain_refusal(driver, &driver->refusal);
        fail(driver, &driver->refusal);
    }
}

static void on_subscribed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    struct reference made;
    bool subscribed = reply->outcome == CLIENT_SUCCESS && client_read_reference(reply, &made, &reply->error);
    driver->subscribing = false;
    if (subscribed) {
        reference_fini(&driver->subscription);
        driver->subscription = made;
        driver->doubted = false;
        driver->renewed = false;
        driver->strikes = 0;
    }
    if (driver->left) {
        release(driver);
    } else if (subscribed) {
        note_lease(driver, reply);
        save_subscription(driver, then(driver, synchronize));
    } else {
        on_not_subscribed(driver, reply);
    }
}

static void ask_to_subscribe(struct camera_subscription *driver)
{
    driver->subscribing = true;
    driver->tried_both = false;
    ask(driver, &driver->discovery.events, send_subscribe, on_subscribed);
}

/* The first push may come before the reply does, and to any node. */
static void subscribe(struct camera_subscription *driver)
{
    *driver->key = '\0';
    if (!driver->pushed) {
        ask_to_subscribe(driver);
        return;
    }
    random_id(driver->key);
    driver->doubted = false;
    save_subscription(driver, then(driver, ask_to_subscribe));
}

static void on_discovered(struct camera_profile *discovery, const struct error *error)
{
    struct camera_subscription *driver = CONTAINER_OF(discovery, struct camera_subscription, discovery);
    if (error)
        fail(driver, error);
    else
        release(driver);
}

static void begin_session(struct camera_subscription *driver)
{
    driver->pushed = driver->camera->push;
    camera_profile_start(&driver->discovery, driver->camera);
}

static void take_over(struct camera_subscription *driver)
{
    json_t *record = camera_record(driver->camera, RECORD_CAMERA_SUBSCRIPTION, NULL);
    reference_from_json(&driver->subscription, json_object_get(record, "reference"), NULL);
    json_decref(record);
    driver->failures = 0;
    driver->doubted = false;
    doubt(driver);
    status_connecting(driver->camera->status);
    begin_session(driver);
}

/* The node that takes over ends the subscription. */
static void let_go(struct camera_subscription *driver)
{
    end_session(driver);
    timer_stop(driver->camera->loop, &driver->doubt);
    reference_fini(&driver->subscription);
    status_withdraw(driver->camera->status);
}

static void on_changed(struct observer *observer, unsigned changes)
{
    struct camera_subscription *driver = CONTAINER_OF(observer, struct camera_subscription, observer);
    if (!(changes & CHANGED_DRIVING) || !driver->started ||
        driver->driving == broker_drives(driver->camera->wiring->broker, driver->camera->producer))
        return;
    driver->driving = !driver->driving;
    (driver->driving ? take_over : let_go)(driver);
}

struct camera_subscription *camera_subscription_new(const struct camera *camera)
{
    struct camera_subscription *driver = memory_new(sizeof *driver);
    driver->camera = camera;
    driver->observer.loop = camera->loop;
    driver->observer.changed = on_changed;
    driver->pause.fire = on_pause;
    driver->doubt.fire = on_doubt;
    driver->renewal_timer.fire = on_renewal_due;
    driver->discovery.done = on_discovered;
    return driver;
}

void camera_subscription_start(struct camera_subscription *driver)
{
    driver->started = true;
    broker_observe(driver->camera->wiring->broker, &driver->observer);
    on_changed(&driver->observer, CHANGED_DRIVING);
}

void camera_subscription_leave(struct camera_subscription *driver, sem_t *left)
{
    driver->started = false;
    driver->left = left;
    timer_stop(driver->camera->loop, &driver->doubt);
    if (driver->subscribing)
        return;
    end_session(driver);
    release(driver);
}

void camera_subscription_stop(struct camera_subscription *driver)
{
    let_go(driver);
}

void camera_subscription_free(struct camera_subscription *driver)
{
    if (driver)
        camera_profile_fini(&driver->discovery);
    free(driver);
}
