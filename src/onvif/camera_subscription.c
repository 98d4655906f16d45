#include "onvif/camera_subscription.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_lease.h"
#include "onvif/camera_login.h"
#include "onvif/camera_mode.h"
#include "onvif/camera_profile.h"
#include "onvif/camera_pull.h"
#include "onvif/event_publisher.h"
#include "onvif/names.h"
#include "onvif/status.h"
#include "soapH.h"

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
    struct camera_mode mode;
    bool doubted; /* and the camera has not been subscribed to since */

    /* Of one session. */
    unsigned session;
    struct camera_profile discovery;
    struct camera_call call;
    struct reference subscription;
    char key[RANDOM_ID_SIZE]; /* the secret of the address for pushes */
    bool subscribing;
    struct error refusal;    /* the first: of the first mode, and the first form of lease */
    struct error unreleased; /* why the subscription before could not be ended */
    struct camera_pull pull;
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
    camera_mode_end_trial(&driver->mode);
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

static void on_pull_answered(struct camera_pull *pull)
{
    struct camera_subscription *driver = CONTAINER_OF(pull, struct camera_subscription, pull);
    driver->failures = driver->mode.dead_pull_points = 0;
}

static void on_pull_failed(struct camera_pull *pull, const struct error *error, bool is_dead)
{
    struct camera_subscription *driver = CONTAINER_OF(pull, struct camera_subscription, pull);
    if (is_dead)
        camera_mode_note_dead_pull_point(&driver->mode, error);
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
    status_up(driver->camera->status, driver->mode.pushed, driver->discovery.offset);
    driver->mode.checks = 0;
    if (!driver->mode.pushed)
        camera_pull_start(&driver->pull, driver->camera, &driver->subscription, driver->discovery.offset);
    else if (!driver->mode.pushes_arrive)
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
    camera_lease_start(&driver->lease, reply, driver->mode.pushed);
    save_subscription(driver, then(driver, synchronize));
}

static void on_not_subscribed(struct camera_subscription *driver, struct client_reply *reply)
{
    bool is_refused = camera_client_refused(reply);
    if (!driver->lease.tried_both && (!driver->mode.on_trial || camera_mode_says_full(&reply->error)))
        driver->refusal = reply->error;
    if (camera_lease_try_other_form(&driver->lease, reply)) {
        driver->subscribing = true;
        camera_call_start(&driver->call);
    } else if (is_refused && camera_mode_try_other(&driver->mode, &driver->refusal)) {
        subscribe(driver);
    } else {
        camera_mode_explain_refusal(&driver->mode, &driver->refusal);
        if (driver->unreleased.code != ERROR_NONE)
            driver->refusal = driver->unreleased;
        fail(driver, is_refused ? &driver->refusal : &reply->error);
    }
}

static void on_subscribed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    bool subscribed = reply->outcome == CLIENT_SUCCESS;
    driver->subscribing = false;
    if (subscribed) {
        adopt(driver, reply);
        camera_mode_keep(&driver->mode, &driver->refusal);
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
    end_session(driver);
    *driver->key = '\0';
    camera_mode_give_up_pushes(&driver->mode);
}

/* A pull point that is granted takes over, and the other subscription lapses: on some cameras an Unsubscribe
 * ends them all. A refusal may only mean that we hold the camera's one slot, so once that is given up. */
static void on_probed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_subscription *driver = driver_of(call);
    driver->mode.pull_refused = driver->mode.pull_refused || camera_client_unsupported(reply);
    if (reply->outcome == CLIENT_SUCCESS) {
        give_up_pushes(driver);
        adopt(driver, reply);
        use_subscription(driver, reply);
    } else if (camera_client_refused(reply) && !driver->mode.pull_refused) {
        give_up_pushes(driver);
        release(driver);
    } else {
        pause_before(driver, check_pushes, driver->camera->patience);
    }
}

static void check_pushes(struct camera_subscription *driver)
{
    if (camera_mode_check_pushes(&driver->mode))
        return;
    if (camera_mode_should_probe(&driver->mode))
        ask(driver, &driver->discovery.events, send_create, on_probed);
    else
        pause_before(driver, check_pushes, driver->camera->patience);
}

static void ask_to_subscribe(struct camera_subscription *driver)
{
    driver->subscribing = true;
    driver->lease.tried_both = false;
    ask(driver, &driver->discovery.events, driver->mode.pushed ? send_subscribe : send_create, on_subscribed);
}

/* The first push may come before the reply does, and to any node. */
static void subscribe(struct camera_subscription *driver)
{
    *driver->key = '\0';
    if (!driver->mode.pushed) {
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
    driver->mode = (struct camera_mode){.camera = camera, .pushed = camera->push && camera->can_push};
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
