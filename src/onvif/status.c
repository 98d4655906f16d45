#include "onvif/status.h"

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "frontend/peer_status.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NOTABLE_OFFSET = 5000,
    DEGRADED_TIME = 3600 * 1000,
    LOSS_RECORD_INTERVAL = 1000
};

struct status {
    const struct camera *camera;
    struct peer_status *peer;
    bool pushed;
    int64_t offset;
    char *mode_reason;
    bool awaits_push;
    bool outage_noted;
    struct timer degradation; /* runs from the last loss */
    struct log_gate loss_records;
};

static const struct peer_kind camera_kind = {
    .name = RECORD_CAMERA,
    .up_event = "CameraUp",
    .down_event = "CameraDown",
    .down_words = " is down: ",
    .received = "events",
    .refused = "left_out",
    .logs_each_sentence = true,
};

/* In its largest whole unit; NULL if the clock is about right. */
static json_t *describe_clock(int64_t offset)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"day", 86400000}, {"hour", 3600000}, {"minute", 60000}, {"second", 1000}};
    int64_t distance = llabs(offset);
    if (distance < NOTABLE_OFFSET)
        return NULL;
    size_t unit = 0;
    while (distance < units[unit].size - units[unit].size / 20)
        unit++;
    int64_t count = (distance + units[unit].size / 2) / units[unit].size;
    return json_sprintf("the camera's clock is %" PRId64 " %s%s %s; wsnd allows for that", count,
                        units[unit].name, count == 1 ? "" : "s", offset > 0 ? "ahead" : "behind");
}

static void describe(const struct status *status)
{
    const struct camera *camera = status->camera;
    char *title = text_format("camera %s", camera->name);
    char met[TLS_FINGERPRINT_SIZE];
    json_t *clock = describe_clock(status->offset);
    const char *remarks[] = {camera->port_problem, status->mode_reason,
                             status->pushed && status->awaits_push ? "no push has arrived yet" : NULL,
                             json_string_value(clock)};
    struct buffer note = {0};
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            buffer_printf(&note, "%s%s", note.size ? "; " : "", remarks[i]);
    tls_peer_fingerprint(camera->trust, met);
    peer_status_describe_take(status->peer, title,
                              json_pack("{ss ss ss? ss ss? ss? sb}", "url", camera->address, "mode",
                                        status->pushed ? "push" : "pull", "listen", camera->port_url,
                                        "producer", camera->producer, "note", note.data, "fingerprint",
                                        *met ? met : NULL, "configured", camera->configured));
    buffer_fini(&note);
    json_decref(clock);
    free(title);
}

static bool is_up(const struct status *status)
{
    return peer_status_state(status->peer) == PEER_UP || peer_status_state(status->peer) == PEER_DEGRADED;
}

static void enter(struct status *status, enum peer_state state)
{
    bool was_down = peer_status_state(status->peer) == PEER_DOWN;
    metrics_add(status->camera->wiring->metrics, METRIC_CAMERAS_DOWN, (state == PEER_DOWN) - was_down);
    if (state == PEER_UP && timer_running(&status->degradation))
        state = PEER_DEGRADED;
    describe(status);
    peer_status_enter(status->peer, state, status->pushed ? ", by push" : ", by pull");
}

void status_forgive(struct status *status)
{
    timer_stop(status->camera->loop, &status->degradation);
    if (is_up(status))
        enter(status, PEER_UP);
}

static void on_degradation_over(struct timer *timer)
{
    status_forgive(CONTAINER_OF(timer, struct status, degradation));
}

struct status *status_new(const struct camera *camera)
{
    struct status *status = memory_new(sizeof *status);
    status->camera = camera;
    status->peer = peer_status_new(camera->wiring, &camera_kind, camera->name);
    status->pushed = camera->push;
    status->degradation.fire = on_degradation_over;
    describe(status);
    return status;
}

void status_free(struct status *status)
{
    if (!status)
        return;
    peer_status_free(status->peer);
    free(status->mode_reason);
    free(status);
}

static void note_error(const struct status *status, const char *text)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "%s", text);
    peer_status_note_error(status->peer, &error);
}

void status_connecting(struct status *status)
{
    enter(status, PEER_CONNECTING);
}

void status_withdraw(struct status *status)
{
    timer_stop(status->camera->loop, &status->degradation);
    enter(status, PEER_NOT_DRIVEN);
}

/* For the ports of all nodes. A note that is not yet committed cannot be read back. */
static void note_outage(struct status *status, bool is_down)
{
    const struct camera *camera = status->camera;
    const struct record_change change = {
        .kind = RECORD_CAMERA_OUTAGE, .key = camera->name, .value = is_down ? "{}" : NULL};
    if (is_down != status->outage_noted || is_down != camera_is_down(camera))
        broker_change_records(camera->wiring->broker, &change, 1, NULL);
    status->outage_noted = is_down;
}

void status_up(struct status *status, bool pushed, int64_t offset)
{
    json_t *clock = is_up(status) ? NULL : describe_clock(offset);
    if (clock)
        log_warning("camera %s: %s", status->camera->name, json_string_value(clock));
    json_decref(clock);
    status->pushed = pushed;
    status->offset = offset;
    note_outage(status, false);
    enter(status, PEER_UP);
}

void status_down(struct status *status, const char *cause, int64_t offset)
{
    status->offset = offset;
    note_error(status, cause);
    note_outage(status, true);
    enter(status, PEER_DOWN);
}

void status_explain_mode(struct status *status, const char *reason)
{
    if (text_equal(reason, status->mode_reason))
        return;
    free(status->mode_reason);
    status->mode_reason = text_duplicate(reason);
    if (reason)
        log_info("camera %s: %s", status->camera->name, reason);
    describe(status);
    peer_status_show(status->peer);
}

void status_await_push(struct status *status, bool is_awaited)
{
    status->awaits_push = is_awaited;
    describe(status);
    peer_status_show(status->peer);
}

void status_warn(struct status *status, const char *problem)
{
    note_error(status, problem);
    peer_status_warn(status->peer, ": ", problem);
}

void status_count(struct status *status, size_t events, size_t repeats)
{
    metrics_add(status->camera->wiring->metrics, METRIC_CAMERA_EVENTS, (int64_t)events);
    metrics_add(status->camera->wiring->metrics, METRIC_CAMERA_EVENTS_REPEATED, (int64_t)repeats);
    peer_status_count(status->peer, events, 0);
}

static void degrade(struct status *status, size_t events, const char *problem)
{
    timer_start(status->camera->loop, &status->degradation, DEGRADED_TIME);
    if (is_up(status))
        enter(status, PEER_UP);
    peer_status_count(status->peer, 0, events);
    status_warn(status, problem);
}

void status_lose(struct status *status, size_t events, const struct error *cause)
{
    struct error problem = *cause;
    error_prefix(&problem, "an event was left out: ");
    metrics_add(status->camera->wiring->metrics, METRIC_MESSAGES_REFUSED, (int64_t)events);
    metrics_add(status->camera->wiring->metrics, METRIC_CAMERA_EVENTS_LOST, (int64_t)events);
    if (peer_status_state(status->peer) != PEER_NOT_DRIVEN)
        degrade(status, events, problem.text);
    else if (log_gate_pass(&status->loss_records, LOSS_RECORD_INTERVAL))
        camera_save_take(status->camera, RECORD_CAMERA_LOSS, json_pack("{ss}", "cause", problem.text), NULL);
}

void status_collect_loss(struct status *status)
{
    const struct camera *camera = status->camera;
    json_t *record = camera_record(camera, RECORD_CAMERA_LOSS, NULL);
    const char *problem = json_member_text(record, "cause");
    const struct record_change removal = {.kind = RECORD_CAMERA_LOSS, .key = camera->name};
    if (is_up(status))
        note_outage(status, false); /* in case the store was away when the camera came back */
    if (problem) {
        degrade(status, 1, problem);
        broker_change_records(camera->wiring->broker, &removal, 1, NULL);
    }
    json_decref(record);
}
