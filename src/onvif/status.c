#include "onvif/status.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/peer_status.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NOTABLE_OFFSET = 5000
};

struct status {
    const struct camera *camera;
    struct peer_status *peer;
    bool pushed;
    int64_t offset;
};

static const struct peer_kind camera_kind = {
    .name = "camera",
    .up_event = "CameraUp",
    .down_event = "CameraDown",
    .down_words = " is down: ",
    .received = "events",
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
    peer_status_describe_take(status->peer, title,
                              json_pack("{ss ss ss? ss so?}", "url", camera->address, "mode",
                                        status->pushed ? "push" : "pull", "listen", camera->port_url,
                                        "producer", camera->producer, "note",
                                        describe_clock(status->offset)));
    free(title);
}

struct status *status_new(const struct camera *camera)
{
    struct status *status = memory_new(sizeof *status);
    status->camera = camera;
    status->peer = peer_status_new(camera->wiring, &camera_kind, camera->name);
    status->pushed = camera->push;
    describe(status);
    return status;
}

void status_free(struct status *status)
{
    if (status)
        peer_status_free(status->peer);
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
    describe(status);
    peer_status_enter(status->peer, PEER_CONNECTING, NULL);
}

void status_withdraw(struct status *status)
{
    peer_status_enter(status->peer, PEER_NOT_DRIVEN, NULL);
}

void status_up(struct status *status, bool pushed, int64_t offset)
{
    json_t *clock = peer_status_state(status->peer) == PEER_UP ? NULL : describe_clock(offset);
    if (clock)
        log_warning("camera %s: %s", status->camera->name, json_string_value(clock));
    json_decref(clock);
    status->pushed = pushed;
    status->offset = offset;
    describe(status);
    peer_status_enter(status->peer, PEER_UP, pushed ? ", by push" : ", by pull");
}

void status_down(struct status *status, const char *cause, int64_t offset)
{
    status->offset = offset;
    describe(status);
    note_error(status, cause);
    peer_status_enter(status->peer, PEER_DOWN, NULL);
}

void status_warn(struct status *status, const char *problem)
{
    note_error(status, problem);
    peer_status_warn(status->peer, ": ", problem);
}

void status_count(struct status *status, size_t events)
{
    peer_status_count(status->peer, events, 0);
}
