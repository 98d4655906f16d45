#include "onvif/status.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    NOTABLE_OFFSET = 5000,
    WARNING_INTERVAL = 60 * 1000
};

struct status {
    const struct camera *camera;
    const char *state; /* NULL while another node drives the camera */
    int64_t since;
    bool pushed;
    int64_t offset;
    size_t events;
    struct buffer last_error;
    int64_t last_error_time;
    struct log_gate warnings;
};

struct status *status_new(const struct camera *camera)
{
    struct status *status = memory_new(sizeof *status);
    status->camera = camera;
    status->pushed = camera->push;
    return status;
}

void status_free(struct status *status)
{
    if (status)
        buffer_fini(&status->last_error);
    free(status);
}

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

static void show(const struct status *status)
{
    const struct camera *camera = status->camera;
    char since[XSD_TIME_SIZE];
    char failed[XSD_TIME_SIZE];
    if (!status->state)
        return;
    json_t *json =
        json_pack("{ss ss ss ss ss? ss sI ss? ss? so?}", "url", camera->address, "state", status->state,
                  "since", xsd_format_time(since, status->since), "mode", status->pushed ? "push" : "pull",
                  "listen", camera->port_url, "producer", camera->producer, "events",
                  (json_int_t)status->events, "last_error", status->last_error.data, "last_error_time",
                  status->last_error.data ? xsd_format_time(failed, status->last_error_time) : NULL, "note",
                  describe_clock(status->offset));
    broker_set_status_take(camera->wiring->broker, "camera", camera->name, json);
}

/* Returns whether that is a change. */
static bool enter(struct status *status, const char *state)
{
    if (text_equal(status->state, state))
        return false;
    status->state = state;
    status->since = clock_wall(status->camera->wiring->clock);
    return true;
}

static void keep_error(struct status *status, const char *text)
{
    buffer_truncate(&status->last_error, 0);
    xml_sanitize(&status->last_error, text, strlen(text));
    status->last_error_time = clock_wall(status->camera->wiring->clock);
}

void status_connecting(struct status *status)
{
    enter(status, "connecting");
    show(status);
}

void status_withdraw(struct status *status)
{
    status->state = NULL;
    broker_set_status_take(status->camera->wiring->broker, "camera", status->camera->name, NULL);
}

void status_up(struct status *status, bool pushed, int64_t offset)
{
    const struct camera *camera = status->camera;
    bool is_new = enter(status, "up");
    status->pushed = pushed;
    status->offset = offset;
    show(status);
    if (!is_new)
        return;
    json_t *clock = describe_clock(offset);
    if (clock)
        log_warning("camera %s: %s", camera->name, json_string_value(clock));
    json_decref(clock);
    log_info("camera %s is up, by %s", camera->name, pushed ? "push" : "pull");
    broker_announce(camera->wiring->broker, "CameraUp",
                    (const char *const[]){"name", camera->name, "url", camera->address, NULL});
}

void status_down(struct status *status, const char *cause, int64_t offset)
{
    const struct camera *camera = status->camera;
    bool is_new = enter(status, "down");
    bool is_news = is_new || !text_equal(status->last_error.data, cause);
    status->offset = offset;
    keep_error(status, cause);
    show(status);
    if (is_news)
        log_warning("camera %s is down: %s", camera->name, cause);
    if (is_new)
        broker_announce(
            camera->wiring->broker, "CameraDown",
            (const char *const[]){"name", camera->name, "url", camera->address, "reason", cause, NULL});
}

void status_warn(struct status *status, const char *problem)
{
    keep_error(status, problem);
    show(status);
    if (log_gate_pass(&status->warnings, WARNING_INTERVAL))
        log_warning("camera %s: %s", status->camera->name, problem);
}

void status_count(struct status *status, size_t events)
{
    status->events += events;
    show(status);
}
