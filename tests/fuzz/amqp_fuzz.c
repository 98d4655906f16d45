/* What an AMQP broker sends, through the guard and Proton to the bridge, which is played here. The first byte
 * says how the rest is cut into reads; if it is 0, the rest is one message. */
#include "amqp/message_reader.h"
#include "amqp/options.h"
#include "amqp/session.h"

#include <assert.h>

struct bridge {
    struct module_wiring wiring;
    struct bridge_definition definition;
    struct loop *loop;
    struct namespaces *prefixes;
    struct message *message;
    uint64_t taken, acknowledged, tickets;
    bool up, failed;
};

const struct bridge_definition *bridge_definition(const struct bridge *bridge)
{
    return &bridge->definition;
}

const struct module_wiring *bridge_wiring(const struct bridge *bridge)
{
    return &bridge->wiring;
}

struct loop *bridge_loop(const struct bridge *bridge)
{
    return bridge->loop;
}

const struct namespaces *bridge_prefixes(struct bridge *bridge)
{
    return bridge->prefixes;
}

const char *bridge_client_id(const struct bridge *bridge)
{
    (void)bridge;
    return "wsnd";
}

void bridge_write(struct bridge *bridge, const void *data, size_t size)
{
    (void)bridge;
    assert(data && size);
}

void bridge_wake(struct bridge *bridge)
{
    (void)bridge;
}

void bridge_up(struct bridge *bridge)
{
    bridge->up = true;
}

void bridge_fail(struct bridge *bridge, const char *format, ...)
{
    (void)format;
    bridge->failed = true;
}

void bridge_dropped(struct bridge *bridge, const char *format, ...)
{
    (void)format;
    bridge->failed = true;
}

bool bridge_has_failed(const struct bridge *bridge)
{
    return bridge->failed;
}

bool bridge_is_paused(const struct bridge *bridge)
{
    (void)bridge;
    return false;
}

void bridge_take(struct bridge *bridge, const struct bridge_arrival *arrival)
{
    assert(arrival->tag == bridge->taken);
    bridge->taken++;
}

void bridge_refuse(struct bridge *bridge, const struct bridge_arrival *arrival, const struct error *cause)
{
    assert(cause->code != ERROR_NONE);
    bridge_take(bridge, arrival);
}

bool bridge_next(struct bridge *bridge, struct bridge_departure *departure)
{
    if (!bridge->up || bridge->tickets == 3)
        return false;
    *departure =
        (struct bridge_departure){.ticket = ++bridge->tickets, .message = bridge->message, .path = "a"};
    return true;
}

void bridge_settle(struct bridge *bridge, uint64_t ticket, const char *refusal)
{
    (void)refusal;
    assert(ticket >= 1 && ticket <= bridge->tickets);
}

static void run_session(struct bridge *bridge, const char *data, size_t size, size_t piece)
{
    const struct error refusal = {ERROR_INVALID, "refused"};
    void *session = amqp_session_open(bridge);

    for (size_t at = 0; at < size && !bridge->failed; at += piece) {
        amqp_session_received(session, data + at, size - at < piece ? size - at : piece);
        for (; !bridge->failed && bridge->acknowledged < bridge->taken; bridge->acknowledged++)
            amqp_session_acknowledge(session, bridge->acknowledged,
                                     bridge->acknowledged % 2 ? &refusal : NULL);
        if (!bridge->failed)
            amqp_session_flush(session);
    }
    amqp_session_close(session, bridge->failed ? BRIDGE_LOST : BRIDGE_REMOVED);
}

static void connect_to(const char *data, size_t size, size_t piece)
{
    struct settings settings = {.limits_max_body_size = 1024};
    struct amqp_options options = {
        .address = "topic://news", .name = "news", .is_topic = true, .receives = true, .into = "Other"};
    struct url url = {.host = "broker.example"};
    struct bridge bridge = {
        .wiring = {.settings = &settings, .clock = &system_clock},
        .definition = {.name = "office", .url = &url, .options = &options},
        .loop = loop_new(&system_clock, 0),
        .prefixes = namespaces_new(NULL, 0),
        .message = message_new(&(struct message_parts){.payload = "<a/>", .payload_size = 4}, NULL, "id"),
    };

    bridge.definition.send = topic_expression_parse_configured("News//.", bridge.prefixes, NULL);
    assert(bridge.definition.send);
    run_session(&bridge, data, size, piece);
    topic_expression_unref(bridge.definition.send);
    message_unref(bridge.message);
    namespaces_unref(bridge.prefixes);
    loop_free(bridge.loop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct amqp_message message = {0};
    struct error error;

    if (size && data[0])
        connect_to((const char *)data + 1, size - 1, data[0]);
    else if (size)
        (void)amqp_message_read(&message, (const char *)data + 1, size - 1, "topic://news", &error);
    amqp_message_fini(&message);
    return 0;
}
