#include "onvif/camera_subscription.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_lease.h"
#include "onvif/camera_login.h"
#include "onvif/camera_profile.h"
#include "onvif/camera_pull.h"
#include "onvif/camera_state.h"
#include "onvif/event_publisher.h"
#include "onvif/names.h"
#include "onvif/status.h"
#include "soapH.h"

enum {
    MOST_DEAD_PULL_POINTS = 2, /* in a row; one alone may have met a reboot */
    CHECKS_PER_PROBE = 30      /* of a camera that has pushed nothing, and has refused a pull point before */
};

typedef void step(struct camera_subscription *driver);

struct camera_subscription {
    const struct camera *camera;
    bool started;
    bool driving;
    bool leaving;
    bool has_left;
    unsigned waits;    /* for commits */
    unsigned failures; /* of sessions, in a row */
    struct timer pause;
    step *after_pause;
    struct timer doubt;
    bool pushed;
    bool pushes_arrive;
    bool pull_refused;
    unsigned dead_pull_points;
    bool doubted; /* and the camera has not been subscribed to since */

    /* Of one session. */
    unsigned session;
    struct camera_profile discovery;
    struct camera_call call;
    struct reference subscription;
    char key[RANDOM_ID_SIZE]; /* the secret of the address for pushes */
    bool switched;            /* the other mode is being tried, after a refusal */
    bool subscribing;
    struct error refusal;    /* the first: of the first mode, and the first form of lease */
    struct error unreleased; /* why the subscription before could not be ended */
    struct camera_pull pull;
    unsigned checks; /* for a first push */
    struct camera_lease lease;
};

/* For a commit, which may outlast the session. */
struct wait {
    struct completion completion;
    struct camera_subscription *driver;
    unsigned session;
    step *then;
};

static step begin_session, subscribe, check_pushes;

static struct camera_subscription *driver_of(struct camera_call *call)
{
    return CONTAINER_OF(call, struct camera_subscription, call);
}

static void ask(struct camera_subscription *driver, const struct reference *to,
                struct client_call *(*send)(struct camera_call *, const struct client_request *),
                void (*done)(struct camera_call *, struct client_reply *))
{
    const struct camera *camera = driver->camera;
    driver->call = (struct camera_call){.camera = camera,
                                        .loop = camera->loop,
                                        .to = to,
                                        .offset = driver->discovery.offset,
                                        .send = send,
                                        .done = done};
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
    driver->pushed = driver->pushed != driver->switched;
    driver->switched = false;
    camera_profile_cancel(&driver->discovery);
    camera_call_cancel(&driver->call);
    camera_lease_cancel(&driver->lease);
    camera_pull_cancel(&driver->pull);
    timer_stop(driver->camera->loop, &driver->pause);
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
        error_set(&error, cause->code, "%s; the camera would not tell its time, so its clock may be off",
                  cause->text);
    end_session(driver);
    doubt(driver);
    status_down(driver->camera->status, error.text, driver->discovery.offset);
    int64_t pause = camera_login_pause(driver->camera->signer, NULL);
    int64_t backoff =
        random_backoff(++driver->failures, settings->delivery_first_retry, settings->delivery_longest_retry);
    pause_before(driver, begin_session, pause > backoff ? pause : backoff);
}

static void on_waited(struct completion *completion)
{
    struct wait *wait = CONTAINER_OF(completion, struct wait, completion);
    wait->driver->waits--;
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
    driver->waits++;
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
    if (driver->leaving)
        driver->has_left = true;
    else
        subscribe(driver);
}

static void release(struct camera_subscription *driver)
{
    driver->unreleased.code = ERROR_NONE;
    if (driver->subscription.address)
        ask(driver, &driver->subscription, send_unsubscribe, on_released);
    else if (driver->leaving)
        driver->has_left = true;
    else
        subscribe(driver);
}

static void on_renewed(struct camera_lease *lease)
{
    struct camera_subscription *driver = CONTAINER_OF(lease, struct camera_subscription, lease);
    driver->failures = 0;
    status_collect_loss(driver->camera->status);
}

static void on_not_renewed(struct camera_lease *lease, const struct error *error)
{
    fail(CONTAINER_OF(lease, struct camera_subscription, lease), error);
}

static void explain_mode(const struct camera_subscription *driver, const char *why)
{
    struct error note;
    error_set(&note, ERROR_UNAVAILABLE, "wsnd %s, since %s", driver->pushed ? "has the camera push" : "pulls",
              why);
    status_explain_mode(driver->camera->status, driver->pushed == driver->camera->push ? NULL : note.text);
}

static void on_pull_answered(struct camera_pull *pull)
{
    struct camera_subscription *driver = CONTAINER_OF(pull, struct camera_subscription, pull);
    driver->failures = driver->dead_pull_points = 0;
}

static void on_pull_failed(struct camera_pull *pull, const struct error *error, bool is_dead)
{
    struct camera_subscription *driver = CONTAINER_OF(pull, struct camera_subscription, pull);
    driver->dead_pull_points += is_dead;
    if (is_dead && driver->dead_pull_points >= MOST_DEAD_PULL_POINTS && driver->camera->can_push) {
        driver->pushed = true;
        explain_mode(driver, error->text);
    }
    fail(driver, error);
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
    driver->checks = 0;
    if (!driver->pushed)
        camera_pull_start(&driver->pull, driver->camera, &driver->subscription, driver->discovery.offset);
    else if (!driver->pushes_arrive)
        pause_before(driver, check_pushes, driver->camera->patience);
}

static void synchronize(struct camera_subscription *driver)
{
    ask(driver, &driver->subscription, send_synchronize, on_synchronized);
}

static struct client_call *send_create(struct camera_call *call, const struct client_request *request)
{
    char lease[XSD_TIME_SIZE];
    CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, CreatePullPointSubscription, CreatePullPointSubscription,
                       .InitialTerminationTime = camera_lease_text(&driver_of(call)->lease, lease));
}

static struct client_call *send_subscribe(struct camera_call *call, const struct client_request *request)
{
    struct camera_subscription *driver = driver_of(call);
    char lease[XSD_TIME_SIZE];
    camera_lease_text(&driver->lease, lease);
    struct reference consumer = {
        .address = text_format("%s" CAMERA_PUSH_PATH "/%s", driver->camera->port_url, driver->key)};
    struct client_call *sent =
        client_subscribe(request, &(struct client_subscription){.consumer = &consumer, .termination = lease});
    reference_fini(&consumer);
    return sent;
}

/* The Address may stand alone, or be the reference's own text. With none, the event service will have to do.
 */
static void adopt(struct camera_subscription *driver, const struct client_reply *reply)
{
    const struct xml_element *response = reply->envelope.operation;
    const struct xml_element *holder = xml_child(response, NULL, "SubscriptionReference");
    reference_fini(&driver->subscription);
    if (!reference_read(&driver->subscription, holder ? holder : response, NULL, &(struct error){0}))
        driver->subscription = (struct reference){
            .address =
                text_duplicate(holder && *holder->text ? holder->text : driver->discovery.events.address)};
    driver->doubted = false;
    camera_login_accepted(driver->camera->signer);
}

static void use_subscription(struct camera_subscription *driver, const struct client_reply *reply)
{
    camera_lease_start(&driver->lease, reply, driver->pushed);
    save_subscription(driver, then(driver, synchronize));
}

/* Cameras have no one fault for being full. */
static bool says_full(const struct error *error)
{
    static const char *const words[] = {"CapabilityViolated", "maximum", "too many", "limit", "exceed"};
    bool is_full = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_full = is_full || strcasestr(error->text, words[i]);
    return is_full;
}

static void explain_refusal(const struct camera_subscription *driver, struct error *error)
{
    if (driver->unreleased.code != ERROR_NONE)
        *error = driver->unreleased;
    else if (says_full(error))
        error_prefix(error, "the camera has no free subscription; point its other clients at wsnd: ");
    else if (!driver->camera->can_push)
        error_prefix(error, "the camera refused a pull point; for it to push, give a listen address that it "
                            "can be told, or public_url: ");
    else
        error_prefix(error, "the camera refused to subscribe, and may have no free subscription: ");
}

static void on_not_subscribed(struct camera_subscription *driver, struct client_reply *reply)
{
    bool is_refused = camera_client_refused(reply);
    if (!driver->lease.tried_both && (!driver->switched || says_full(&reply->error)))
        driver->refusal = reply->error;
    if (camera_lease_try_other_form(&driver->lease, reply)) {
        driver->subscribing = true;
        camera_call_start(&driver->call);
    } else if (is_refused && !driver->switched && driver->camera->can_push &&
               (driver->pushed || !says_full(&driver->refusal))) {
        driver->switched = true;
        driver->pushed = !driver->pushed;
        subscribe(driver);
    } else {
        explain_refusal(driver, &driver->refusal);
        fail(driver, is_refused ? &driver->refusal : &reply->error);
    }
}

static void on_subscribed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    bool subscribed = reply->outcome == CLIENT_SUCCESS;
    driver->subscribing = false;
    if (subscribed)
        adopt(driver, reply);
    if (subscribed && driver->switched) {
        driver->switched = false;
        driver->pull_refused = driver->pushed;
        error_prefix(&driver->refusal, "it refused %s: ", driver->pushed ? "a pull point" : "to push");
        explain_mode(driver, driver->refusal.text);
    }
    if (driver->leaving)
        release(driver);
    else if (subscribed)
        use_subscription(driver, reply);
    else
        on_not_subscribed(driver, reply);
}

static void give_up_pushes(struct camera_subscription *driver)
{
    struct error problem;
    error_set(&problem, ERROR_UNAVAILABLE,
              "no push arrived at %s; if the camera had events, check public_url and the firewall",
              driver->camera->port_url);
    status_warn(driver->camera->status, problem.text);
    end_session(driver);
    driver->pushed = false;
    *driver->key = '\0';
    explain_mode(driver, problem.text);
}

/* A pull point that is granted takes over, and the other subscription lapses: on some cameras an Unsubscribe
 * ends them all. A refusal may only mean that we hold the camera's one slot, so once that is given up. */
static void on_probed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    driver->pull_refused = driver->pull_refused || camera_client_unsupported(reply);
    if (reply->outcome == CLIENT_SUCCESS) {
        give_up_pushes(driver);
        adopt(driver, reply);
        use_subscription(driver, reply);
    } else if (camera_client_refused(reply) && !driver->pull_refused) {
        give_up_pushes(driver);
        release(driver);
    } else {
        pause_before(driver, check_pushes, driver->camera->patience);
    }
}

/* A quiet camera and one whose pushes are lost look alike. Pulling is safe with both, if the camera can. */
static void check_pushes(struct camera_subscription *driver)
{
    driver->pushes_arrive = camera_state_has_heard(driver->camera);
    status_await_push(driver->camera->status, !driver->pushes_arrive);
    if (driver->pushes_arrive)
        return;
    bool is_due = ++driver->checks % CHECKS_PER_PROBE == 0 ||
                  (!driver->pull_refused && driver->dead_pull_points < MOST_DEAD_PULL_POINTS);
    if (is_due)
        ask(driver, &driver->discovery.events, send_create, on_probed);
    else
        pause_before(driver, check_pushes, driver->camera->patience);
}

static void ask_to_subscribe(struct camera_subscription *driver)
{
    driver->subscribing = true;
    driver->lease.tried_both = false;
    ask(driver, &driver->discovery.events, driver->pushed ? send_subscribe : send_create, on_subscribed);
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

void camera_subscription_review(struct camera_subscription *driver)
{
    if (!driver->started ||
        driver->driving == broker_drives(driver->camera->wiring->broker, driver->camera->producer))
        return;
    driver->driving = !driver->driving;
    (driver->driving ? take_over : let_go)(driver);
}

struct camera_subscription *camera_subscription_new(const struct camera *camera)
{
    struct camera_subscription *driver = memory_new(sizeof *driver);
    driver->camera = camera;
    driver->pause.fire = on_pause;
    driver->doubt.fire = on_doubt;
    driver->lease = (struct camera_lease){.camera = camera,
                                          .subscription = &driver->subscription,
                                          .offset = &driver->discovery.offset,
                                          .renewed = on_renewed,
                                          .failed = on_not_renewed};
    driver->discovery.done = on_discovered;
    driver->pull.answered = on_pull_answered;
    driver->pull.failed = on_pull_failed;
    driver->pushed = camera->push && camera->can_push;
    return driver;
}

void camera_subscription_start(struct camera_subscription *driver)
{
    driver->started = true;
    camera_subscription_review(driver);
}

void camera_subscription_retry(struct camera_subscription *driver)
{
    if (timer_running(&driver->pause) && driver->after_pause == begin_session)
        pause_before(driver, begin_session, 0);
}

void camera_subscription_leave(struct camera_subscription *driver)
{
    driver->started = false;
    driver->leaving = true;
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

bool camera_subscription_has_left(const struct camera_subscription *driver)
{
    return driver->has_left;
}

bool camera_subscription_is_idle(const struct camera_subscription *driver)
{
    return !driver->waits;
}

void camera_subscription_free(struct camera_subscription *driver)
{
    if (driver)
        camera_profile_fini(&driver->discovery);
    free(driver);
}
