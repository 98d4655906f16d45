/* The life of a bridge's connection.
 *
 * Calls from the protocol only note what is to be done. The work follows in a round, which runs after each
 * read and otherwise from a timer: the session sends, its output is written in one piece, settled deliveries
 * go back to the core, and what has come in goes to the store. So the protocol is never called from inside
 * itself. A bridge that is to end its connection first finishes the batch and the commit that it has begun,
 * which spares the far side any repeats. */
#include "bridge/bridge_private.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAVING_TIME = 1000,
    CLOSING_TIME = 500,
    STEADY_TIME = 5000, /* a connection that lasts this long ends the back-off */
    KEPT_OUTPUT = 1024 * 1024
};

const struct bridge_definition *bridge_definition(const struct bridge *bridge)
{
    return bridge->definition;
}

const struct module_wiring *bridge_wiring(const struct bridge *bridge)
{
    return bridge->wiring;
}

struct loop *bridge_loop(const struct bridge *bridge)
{
    return bridge->loop;
}

const struct namespaces *bridge_prefixes(struct bridge *bridge)
{
    return prefixes_hold(bridge->wiring->prefixes, &bridge->prefixes);
}

const char *bridge_client_id(const struct bridge *bridge)
{
    return bridge->client_id;
}

static void name_client(struct bridge *bridge)
{
    char *whole = text_format("%s %s", strrchr(broker_identity(bridge->wiring->broker), '/'), bridge->title);

    (void)snprintf(bridge->client_id, sizeof bridge->client_id, "wsnd%016" PRIx64,
                   stable_hash(whole, strlen(whole)));
    free(whole);
}

static void describe(struct bridge *bridge)
{
    json_t *details = json_pack("{sI sI ss}", "sent", (json_int_t)bridge->sent, "unsent",
                                (json_int_t)bridge->unsent, "client_id", bridge->client_id);
    char *title = text_format("bridge %s", bridge->title);

    json_object_update(details, bridge->definition ? bridge->definition->details : NULL);
    peer_status_describe_take(bridge->status, title, details);
    bridge->counts_changed = false;
    free(title);
}

static void show(struct bridge *bridge, enum peer_state state)
{
    bool was_down = peer_status_state(bridge->status) == PEER_DOWN;

    metrics_add(bridge->wiring->metrics, METRIC_BRIDGES_DOWN, (state == PEER_DOWN) - was_down);
    describe(bridge);
    peer_status_enter(bridge->status, state, NULL);
}

void bridge_warn(struct bridge *bridge, const char *words, const struct error *problem)
{
    peer_status_note_error(bridge->status, problem);
    peer_status_warn(bridge->status, words, problem->text);
}

void bridge_wake(struct bridge *bridge)
{
    if (!timer_running(&bridge->round))
        timer_start(bridge->loop, &bridge->round, 0);
}

void bridge_write(struct bridge *bridge, const void *data, size_t size)
{
    buffer_append(&bridge->output, data, size);
    if (!bridge->serving)
        bridge_wake(bridge);
}

static void write_output(struct bridge *bridge)
{
    if (bridge->output.size)
        stream_write_bytes(bridge->stream, bridge->output.data, bridge->output.size);
    if (bridge->output.capacity > KEPT_OUTPUT)
        buffer_fini(&bridge->output);
    buffer_truncate(&bridge->output, 0);
}

void bridge_up(struct bridge *bridge)
{
    if (bridge->up || bridge->phase != PHASE_OPEN || bridge_has_failed(bridge))
        return;
    bridge->up = true;
    bridge->up_since = clock_steady(bridge->wiring->clock);
    bridge->outbox.outage_told = false;
    timer_stop(bridge->loop, &bridge->deadline);
    show(bridge, PEER_UP);
    bridge_wake(bridge);
}

bool bridge_has_failed(const struct bridge *bridge)
{
    return bridge->failure.code != ERROR_NONE;
}

bool bridge_is_paused(const struct bridge *bridge)
{
    return bridge->paused;
}

size_t bridge_undelivered(const struct bridge *bridge)
{
    return stream_undelivered(bridge->stream);
}

__attribute__((format(printf, 3, 0))) static void note_failure(struct bridge *bridge, bool dropped,
                                                               const char *format, va_list arguments)
{
    struct buffer cause = {0};

    if (bridge_has_failed(bridge))
        return;
    buffer_vprintf(&cause, format, arguments);
    error_set(&bridge->failure, ERROR_UNAVAILABLE, "%s", buffer_text(&cause));
    buffer_fini(&cause);
    bridge->dropped = dropped;
    bridge_wake(bridge);
}

void bridge_fail(struct bridge *bridge, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    note_failure(bridge, false, format, arguments);
    va_end(arguments);
}

void bridge_dropped(struct bridge *bridge, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    note_failure(bridge, true, format, arguments);
    va_end(arguments);
}

static void enter(struct bridge *bridge, enum bridge_phase phase, int64_t time)
{
    bridge->phase = phase;
    if (time == TIME_NEVER)
        timer_stop(bridge->loop, &bridge->deadline);
    else
        timer_start(bridge->loop, &bridge->deadline, time);
}

static void end_session(struct bridge *bridge, enum bridge_ending ending)
{
    if (bridge->session)
        bridge->protocol->close(bridge->session, ending);
    bridge->session = NULL;
    bridge->session_number++;
    bridge->up = false;
    outbox_rewind(bridge);
}

static void hang_up(struct bridge *bridge)
{
    end_session(bridge, BRIDGE_LOST);
    dial_cancel(bridge->dial);
    stream_close(bridge->stream);
    bridge->dial = NULL;
    bridge->stream = NULL;
    bridge->paused = bridge->dropped = false;
    bridge->failure.code = ERROR_NONE;
    buffer_fini(&bridge->output);
}

static bool is_driven(const struct bridge *bridge)
{
    return !bridge->stopping && broker_drives(bridge->wiring->broker, bridge->title);
}

static void on_dialled(struct stream *stream, const struct error *error, void *context);

static void dial(struct bridge *bridge)
{
    const struct bridge_definition *definition = bridge->definition;
    struct tls *tls = definition->tls ? definition->tls : http_client_tls(bridge->wiring->client);
    const struct dial_target target = {.host = definition->url->host,
                                       .port = definition->url->port,
                                       .tls = definition->url->secure ? tls : NULL,
                                       .egress = bridge->wiring->egress};

    enter(bridge, PHASE_DIALLING, bridge->wiring->settings->delivery_timeout);
    bridge->dial = dial_start(bridge->dialer, &target, on_dialled, bridge);
}

/* Ends whatever is left of the connection, and starts anew if there is cause to. */
static void restart(struct bridge *bridge)
{
    hang_up(bridge);
    enter(bridge, PHASE_IDLE, TIME_NEVER);
    if (bridge->superseded) {
        bridge_definition_free(bridge->definition);
        bridge->definition = bridge->successor;
        bridge->successor = NULL;
        bridge->superseded = false;
    }
    bridge->failures = 0;
    if (bridge->definition && is_driven(bridge)) {
        name_client(bridge);
        show(bridge, PEER_CONNECTING);
        dial(bridge);
    } else {
        show(bridge, PEER_NOT_DRIVEN);
    }
    bridge_wake(bridge);
}

static void go_down(struct bridge *bridge)
{
    const struct settings *settings = bridge->wiring->settings;

    if (bridge->up && clock_steady(bridge->wiring->clock) - bridge->up_since >= STEADY_TIME)
        bridge->failures = 0;
    struct error cause = bridge->failure;
    hang_up(bridge);
    peer_status_note_error(bridge->status, &cause);
    show(bridge, PEER_DOWN);
    bridge->last_cause = cause;
    enter(bridge, PHASE_WAITING,
          random_backoff(++bridge->failures, settings->delivery_first_retry,
                         settings->federation_longest_retry));
}

static enum bridge_ending ending_of(const struct bridge *bridge)
{
    if (bridge->superseded && !bridge->successor)
        return BRIDGE_REMOVED;
    return bridge->stopping ? BRIDGE_STOPPING : BRIDGE_MOVING;
}

/* Closing a socket that has unread input would reset it, and could cut off the goodbye. */
static void say_goodbye(struct bridge *bridge)
{
    end_session(bridge, ending_of(bridge));
    write_output(bridge);
    stream_pause_reading(bridge->stream, false);
    enter(bridge, PHASE_CLOSING, CLOSING_TIME);
}

static void serve_session(struct bridge *bridge)
{
    bridge->serving = true;
    bridge->protocol->send(bridge->session);
    if (bridge->protocol->flush)
        bridge->protocol->flush(bridge->session);
    bridge->serving = false;
    write_output(bridge);
    if (bridge->paused != inbox_is_full(&bridge->inbox)) {
        bridge->paused = !bridge->paused;
        stream_pause_reading(bridge->stream, bridge->paused);
    }
}

static void run_round(struct bridge *bridge)
{
    timer_stop(bridge->loop, &bridge->round);
    if (bridge->session && !bridge_has_failed(bridge))
        serve_session(bridge);
    if (bridge_has_failed(bridge) && bridge->phase >= PHASE_LEAVING)
        restart(bridge);
    else if (bridge_has_failed(bridge))
        go_down(bridge);
    inbox_serve(bridge);
    outbox_serve(bridge);
    if (bridge->phase == PHASE_LEAVING && !bridge->inbox.count && !outbox_is_sending(&bridge->outbox))
        say_goodbye(bridge);
    if (bridge->phase == PHASE_WAITING || (!bridge->definition && !bridge->awaits_section))
        outbox_tell_outage(bridge, bridge->definition ? bridge->last_cause.text : DECLARED_ELSEWHERE);
    if (bridge->counts_changed) {
        describe(bridge);
        peer_status_show(bridge->status);
    }
}

static void on_round(struct timer *timer)
{
    run_round(CONTAINER_OF(timer, struct bridge, round));
}

static void on_received(void *owner, const char *data, size_t size)
{
    struct bridge *bridge = owner;

    if (!bridge->session || bridge_has_failed(bridge))
        return;
    stream_acknowledge(bridge->stream);
    bridge->protocol->received(bridge->session, data, size);
    run_round(bridge);
}

static void on_ended(void *owner, const char *problem)
{
    struct bridge *bridge = owner;

    if (problem)
        bridge_dropped(bridge, "the connection was lost: %s", problem);
    else if (bridge->up)
        bridge_dropped(bridge, "the far broker closed the connection");
    else
        bridge_dropped(bridge,
                       "the far side closed the connection during the login; is it a broker for %s://?",
                       bridge->definition->url->scheme);
    run_round(bridge);
}

static void on_dialled(struct stream *stream, const struct error *error, void *context)
{
    static const struct stream_handler handler = {.received = on_received, .ended = on_ended};
    struct bridge *bridge = context;

    bridge->dial = NULL;
    if (!stream) {
        bridge_fail(bridge, "%s", error->text);
        run_round(bridge);
        return;
    }
    bridge->stream = stream;
    bridge->phase = PHASE_OPEN; /* the deadline stays, for the login */
    stream_set_handler(stream, &handler, bridge);
    bridge->session = bridge->protocol->open(bridge);
    run_round(bridge);
}

static void on_deadline(struct timer *timer)
{
    struct bridge *bridge = CONTAINER_OF(timer, struct bridge, deadline);

    switch (bridge->phase) {
    case PHASE_WAITING:
        dial(bridge);
        break;
    case PHASE_DIALLING:
        bridge_fail(bridge, "cannot connect to %s: delivery.timeout passed while %s",
                    bridge->definition->url->origin, dial_activity(bridge->dial));
        run_round(bridge);
        break;
    case PHASE_OPEN:
        bridge_fail(bridge, bridge->paused
                                ? "it cannot log in until what it received earlier has been stored"
                                : "the far side did not complete the login within delivery.timeout");
        break;
    case PHASE_LEAVING:
        say_goodbye(bridge);
        break;
    default:
        restart(bridge);
    }
}

void bridge_review(struct bridge *bridge)
{
    bool should_run = bridge->definition && is_driven(bridge);

    if (bridge->phase >= PHASE_LEAVING ||
        (!bridge->superseded && should_run == (bridge->phase != PHASE_IDLE)))
        return;
    if (bridge->phase != PHASE_OPEN) {
        restart(bridge);
        return;
    }
    enter(bridge, PHASE_LEAVING, LEAVING_TIME);
    bridge_wake(bridge);
}

/* An unchanged bridge keeps its connection. One that is down tries at once. */
void bridge_define_take(struct bridge *bridge, struct bridge_definition *definition)
{
    struct bridge_definition *present = bridge->definition;

    bridge->awaits_section = false;
    if (bridge->phase == PHASE_OPEN && !bridge->superseded && definition &&
        text_equal(present->summary, definition->summary)) {
        if (present->tls) {
            tls_replace_take(present->tls, definition->tls);
            definition->tls = NULL;
        }
        bridge_definition_free(definition);
        return;
    }
    bridge_definition_free(bridge->successor);
    bridge->successor = definition;
    bridge->superseded = true;
    bridge_review(bridge);
}

void bridge_stop(struct bridge *bridge)
{
    bridge->stopping = true;
    bridge_review(bridge);
}

void bridge_halt(struct bridge *bridge)
{
    restart(bridge);
    outbox_give_back(bridge);
}

struct bridge *bridge_new(const struct module_wiring *wiring, const struct bridge_protocol *protocol,
                          struct dialer *dialer, const char *title)
{
    struct bridge *bridge = memory_new(sizeof *bridge);

    bridge->wiring = wiring;
    bridge->protocol = protocol;
    bridge->loop = dialer->loop;
    bridge->dialer = dialer;
    bridge->title = text_duplicate(title);
    bridge->deadline.fire = on_deadline;
    bridge->round.fire = on_round;
    bridge->kind = (struct peer_kind){.name = protocol->name,
                                      .up_event = "BridgeUp",
                                      .down_event = "BridgeDown",
                                      .down_words = " is down: ",
                                      .received = "received",
                                      .refused = "refused",
                                      .logs_each_sentence = true};
    bridge->status = peer_status_new(wiring, &bridge->kind, title + strlen(protocol->name) + 1);
    describe(bridge);
    inbox_init(bridge);
    list_init(&bridge->outbox.batches);
    return bridge;
}

void bridge_free(struct bridge *bridge)
{
    timer_stop(bridge->loop, &bridge->round);
    inbox_fini(bridge);
    buffer_fini(&bridge->outbox.path);
    peer_status_free(bridge->status);
    bridge_definition_free(bridge->definition);
    namespaces_unref(bridge->prefixes);
    free(bridge->title);
    free(bridge);
}
