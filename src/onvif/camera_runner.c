/* Retiring must leave nothing that points to the camera. First the port closes, so that no client asks for
 * more. Then, on the camera's loop, the subscription and the publisher get some time to finish their work,
 * are stopped, and are watched until their commits have come back. A last commit follows all those that
 * nobody waited for, so whoever comes next reads the records as they were left. */
#include "onvif/camera_runner.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "onvif/camera_login.h"
#include "onvif/camera_subscription.h"
#include "onvif/event_publisher.h"
#include "onvif/port/port.h"
#include "onvif/status.h"

#include <stdlib.h>

enum {
    RETIREMENT_STEP = 10,
    LONGEST_FAREWELL = 5000
};

enum {
    REVIEW = 1,
    RETRY = 2
};

struct camera_runner {
    struct camera *camera;
    struct camera_subscription *driver;
    struct port *port; /* may be NULL */
    struct task start;
    struct task review;
    atomic_uint reviews; /* what `review` is to do; 0 while it is not posted */

    /* Loop 0. */
    bool for_good;
    struct task *retired;
    struct task retire;
    struct task await_port;

    /* The camera's loop. */
    bool leaving;
    bool stopped;
    bool halted;
    int64_t farewell_end;
    struct timer watch;
    struct completion last_commit;
};

static struct loop *first_loop(const struct camera_runner *runner)
{
    return reactor_loop(runner->camera->wiring->reactor, 0);
}

static bool may_listen(const struct camera *camera, struct error *error)
{
    struct roles *roles = auth_current_roles(camera->wiring->auth);
    bool allowed = module_check_listener(camera->listen, roles, error);
    roles_free(roles);
    return allowed;
}

static void bind_port(struct camera_runner *runner)
{
    struct camera *camera = runner->camera;
    struct error error;
    runner->port = may_listen(camera, &error) ? port_new(camera, &error) : NULL;
    if (runner->port) {
        camera->port_url = text_duplicate(camera->public_url ? camera->public_url
                                                             : http_listener_url(runner->port->listener));
    } else {
        camera->port_problem = text_duplicate(error.text);
        camera->can_push = false;
    }
}

struct camera_runner *camera_runner_new(const struct camera *definition, const struct module_wiring *wiring,
                                        struct loop *loop, struct namespaces *assumed)
{
    struct camera_runner *runner = memory_new(sizeof *runner);
    struct camera *camera = runner->camera = camera_copy(definition);
    camera->wiring = wiring;
    camera->loop = loop;
    camera->assumed = assumed;
    camera->trust = tls_peer_new(http_client_tls(wiring->client), camera->pin);
    camera->signer = camera_login_new(camera->user, camera->password, wiring->clock, camera->login_pause);
    if (camera->listen)
        bind_port(runner);
    camera->status = status_new(camera);
    camera->ledger = event_publisher_new(camera);
    runner->driver = camera_subscription_new(camera);
    return runner;
}

void camera_runner_free(struct camera_runner *runner)
{
    port_free(runner->port);
    camera_subscription_free(runner->driver);
    event_publisher_free(runner->camera->ledger);
    status_free(runner->camera->status);
    camera_login_free(runner->camera->signer);
    tls_free(runner->camera->trust);
    camera_free(runner->camera);
    free(runner);
}

const struct camera *camera_runner_camera(const struct camera_runner *runner)
{
    return runner->camera;
}

static void open_port(struct task *task)
{
    http_listener_open(CONTAINER_OF(task, struct camera_runner, start)->port->listener);
}

/* The port opens afterwards, so that no client is given the state of the last run before that is in doubt. */
static void start_driver(struct task *task)
{
    struct camera_runner *runner = CONTAINER_OF(task, struct camera_runner, start);
    camera_subscription_start(runner->driver);
    event_publisher_start(runner->camera->ledger);
    task->run = open_port;
    if (runner->port)
        loop_post(first_loop(runner), task);
}

void camera_runner_start(struct camera_runner *runner)
{
    const struct camera *camera = runner->camera;
    if (runner->port)
        log_info("camera %s is served at %s", camera->name, http_listener_url(runner->port->listener));
    else if (camera->port_problem)
        log_error("camera %s has no port until a reload: %s", camera->name, camera->port_problem);
    runner->start.run = start_driver;
    loop_post(camera->loop, &runner->start);
}

static void on_review(struct task *task)
{
    struct camera_runner *runner = CONTAINER_OF(task, struct camera_runner, review);
    bool retries = atomic_exchange(&runner->reviews, 0) & RETRY;
    camera_subscription_review(runner->driver);
    if (!retries)
        return;
    camera_login_reset(runner->camera->signer, NULL);
    status_forgive(runner->camera->status);
    camera_subscription_retry(runner->driver);
}

void camera_runner_review(struct camera_runner *runner, bool retry)
{
    if (atomic_fetch_or(&runner->reviews, retry ? RETRY : REVIEW))
        return;
    runner->review.run = on_review;
    loop_post(runner->camera->loop, &runner->review);
}

bool camera_runner_port_is_sound(const struct camera_runner *runner)
{
    return !runner->camera->port_problem &&
           (!runner->port || http_listener_is_loopback(runner->port->listener) ||
            may_listen(runner->camera, &(struct error){0}));
}

bool camera_runner_leave(struct camera_runner *runner)
{
    if (!runner->leaving)
        camera_subscription_leave(runner->driver);
    runner->leaving = true;
    return runner->stopped || camera_subscription_has_left(runner->driver);
}

static void stop(struct camera_runner *runner)
{
    if (runner->stopped)
        return;
    runner->stopped = true;
    camera_subscription_stop(runner->driver);
    event_publisher_stop(runner->camera->ledger);
}

void camera_runner_halt(struct camera_runner *runner)
{
    runner->halted = true;
    timer_stop(runner->camera->loop, &runner->watch);
    stop(runner);
}

static void on_last_commit(struct completion *completion)
{
    struct camera_runner *runner = CONTAINER_OF(completion, struct camera_runner, last_commit);
    loop_post(first_loop(runner), runner->retired);
}

static void on_watch(struct timer *timer)
{
    struct camera_runner *runner = CONTAINER_OF(timer, struct camera_runner, watch);
    const struct camera *camera = runner->camera;
    if ((camera_runner_leave(runner) && event_publisher_is_idle(camera->ledger)) ||
        clock_steady(camera->wiring->clock) > runner->farewell_end)
        stop(runner);
    if (!runner->stopped || !event_publisher_is_idle(camera->ledger) ||
        !camera_subscription_is_idle(runner->driver)) {
        timer_start(camera->loop, timer, RETIREMENT_STEP);
        return;
    }
    runner->last_commit = (struct completion){.loop = camera->loop, .done = on_last_commit};
    broker_change_records(camera->wiring->broker,
                          &(struct record_change){.kind = RECORD_CAMERA_LOSS, .key = camera->name}, 1,
                          &runner->last_commit);
}

static void wind_down(struct task *task)
{
    struct camera_runner *runner = CONTAINER_OF(task, struct camera_runner, retire);
    const struct camera *camera = runner->camera;
    if (runner->halted)
        return;
    camera_runner_leave(runner);
    status_withdraw(camera->status);
    if (runner->for_good && broker_drives(camera->wiring->broker, camera->producer)) {
        event_publisher_doubt(camera->ledger);
        event_publisher_withdraw(camera->ledger);
    }
    runner->farewell_end = clock_steady(camera->wiring->clock) + LONGEST_FAREWELL;
    runner->watch.fire = on_watch;
    timer_start(camera->loop, &runner->watch, 0);
}

/* A request that waits for the publisher, behind a queue that stays full, would keep the port from closing.
 */
static void on_port_overdue(struct timer *timer)
{
    event_publisher_stop(CONTAINER_OF(timer, struct camera_runner, watch)->camera->ledger);
}

static void await_port(struct task *task)
{
    struct camera_runner *runner = CONTAINER_OF(task, struct camera_runner, await_port);
    runner->watch.fire = on_port_overdue;
    if (!runner->halted)
        timer_start(runner->camera->loop, &runner->watch, LONGEST_FAREWELL);
}

static void on_port_closed(struct task *task)
{
    task->run = wind_down;
    loop_post(CONTAINER_OF(task, struct camera_runner, retire)->camera->loop, task);
}

void camera_runner_retire(struct camera_runner *runner, bool for_good, struct task *retired)
{
    runner->for_good = for_good;
    runner->retired = retired;
    runner->retire.run = on_port_closed;
    runner->await_port.run = await_port;
    loop_post(runner->camera->loop, &runner->await_port);
    if (runner->port)
        http_listener_close(runner->port->listener, &runner->retire);
    else
        on_port_closed(&runner->retire);
}
