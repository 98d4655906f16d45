#include "frontend/peer_status.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

enum {
    WARNING_INTERVAL = 60 * 1000
};

struct peer_status {
    const struct module_wiring *wiring;
    const struct peer_kind *kind;
    char *name;
    char *title;
    json_t *details;

    enum peer_state state;
    int64_t since;
    struct error last_error;
    int64_t last_error_time; /* 0 before the first */
    struct error logged_cause;
    size_t received;
    size_t refused;
    struct log_gate warnings;
};

struct peer_status *peer_status_new(const struct module_wiring *wiring, const struct peer_kind *kind,
                                    const char *name)
{
    struct peer_status *status = memory_new(sizeof *status);

    status->wiring = wiring;
    status->kind = kind;
    status->name = text_duplicate(name);
    return status;
}

void peer_status_free(struct peer_status *status)
{
    if (!status)
        return;
    json_decref(status->details);
    free(status->title);
    free(status->name);
    free(status);
}

void peer_status_describe_take(struct peer_status *status, const char *title, json_t *details)
{
    free(status->title);
    json_decref(status->details);
    status->title = text_duplicate(title);
    status->details = details;
}

void peer_status_note_error(struct peer_status *status, const struct error *error)
{
    status->last_error = *error;
    status->last_error_time = clock_wall(status->wiring->clock);
}

enum peer_state peer_status_state(const struct peer_status *status)
{
    return status->state;
}

static json_t *to_json(const struct peer_status *status)
{
    static const char *const state_names[] = {[PEER_IDLE] = "idle",
                                              [PEER_UP] = "up",
                                              [PEER_DEGRADED] = "degraded",
                                              [PEER_CONNECTING] = "connecting",
                                              [PEER_DOWN] = "down"};
    bool failed = status->last_error_time != 0;
    struct buffer error = {0};

    if (failed)
        xml_sanitize(&error, status->last_error.text, strlen(status->last_error.text));
    json_t *json = json_pack("{ss sI ss? so? sI}", "state", state_names[status->state], "since",
                             (json_int_t)status->since, "last_error", failed ? buffer_text(&error) : NULL,
                             "last_error_time", failed ? json_integer(status->last_error_time) : NULL,
                             status->kind->received, (json_int_t)status->received);
    if (status->kind->refused)
        json_object_set_new(json, status->kind->refused, json_integer((json_int_t)status->refused));
    json_object_update(json, status->details);
    buffer_fini(&error);
    return json;
}

void peer_status_show(const struct peer_status *status)
{
    broker_set_status_take(status->wiring->broker, status->kind->name, status->name,
                           status->state == PEER_NOT_DRIVEN ? NULL : to_json(status));
}

static void announce(const struct peer_status *status, const char *event, const char *reason)
{
    const char *url = json_string_value(json_object_get(status->details, "url"));

    if (event)
        broker_announce(status->wiring->broker, event,
                        (const char *[]){"name", status->name, "url", url, "reason", reason, NULL});
}

static bool has_new_cause(const struct peer_status *status)
{
    if (status->kind->logs_each_sentence)
        return !text_equal(status->logged_cause.text, status->last_error.text);
    return status->logged_cause.code != status->last_error.code;
}

static bool is_working(enum peer_state state)
{
    return state == PEER_UP || state == PEER_DEGRADED || state == PEER_IDLE;
}

void peer_status_enter(struct peer_status *status, enum peer_state state, const char *remark)
{
    enum peer_state before = status->state;

    if (state != before)
        status->since = clock_wall(status->wiring->clock);
    status->state = state;
    peer_status_show(status);

    if (state == PEER_DOWN && (before != PEER_DOWN || has_new_cause(status))) {
        log_warning("%s%s%s", status->title, status->kind->down_words, status->last_error.text);
        status->logged_cause = status->last_error;
    }
    if (state == PEER_DOWN && before != PEER_DOWN)
        announce(status, status->kind->down_event, status->last_error.text);
    if (is_working(state) && !is_working(before)) {
        log_info("%s is up%s", status->title, remark ? remark : "");
        announce(status, status->kind->up_event, NULL);
    }
}

void peer_status_count(struct peer_status *status, size_t received, size_t refused)
{
    status->received += received;
    status->refused += refused;
    peer_status_show(status);
}

void peer_status_warn(struct peer_status *status, const char *words, const char *problem)
{
    peer_status_show(status);
    if (log_gate_pass(&status->warnings, WARNING_INTERVAL))
        log_warning("%s%s%s", status->title, words, problem);
}
