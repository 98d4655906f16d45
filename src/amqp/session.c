/* The connection logs in by SASL and opens. The broker's answer says how it spells a topic's or a queue's
 * address; only then are the links attached, one for each direction. Once the broker has attached them too,
 * the bridge is up. Whatever ends a link or the AMQP session ends the connection, and the bridge dials again.
 */
#include "amqp/session.h"

#include "amqp/condition.h"
#include "amqp/guard.h"
#include "amqp/jms.h"
#include "amqp/options.h"
#include "amqp/receiver.h"
#include "amqp/sender.h"
#include "base/memory.h"
#include "base/text.h"

#include <proton/connection_driver.h>
#include <proton/sasl.h>
#include <stdlib.h>
#include <string.h>

enum {
    IDLE_TIMEOUT = 30000, /* Proton asks the broker for a frame in half that time */
    SHORTEST_TICK = 10
};

struct amqp_session {
    struct bridge *bridge;
    const struct bridge_definition *definition;
    const struct amqp_options *options;
    char *id_start;
    struct amqp_guard guard;
    pn_connection_driver_t driver;
    struct timer tick;

    /* NULL until the connection is open, and for a direction that the bridge does not have. */
    pn_session_t *links;
    pn_link_t *outward;
    pn_link_t *inward;
    struct amqp_receiver *receiver;
    unsigned attaching;
};

static void put_symbols(pn_data_t *data, const char *const *symbols, size_t count)
{
    pn_data_put_array(data, false, PN_SYMBOL);
    pn_data_enter(data);
    for (size_t i = 0; i < count; i++)
        pn_data_put_symbol(data, pn_bytes(strlen(symbols[i]), symbols[i]));
    pn_data_exit(data);
}

/* ActiveMQ Classic goes by a prefix, which it announces; Artemis and others go by the capability. */
static void name_destination(const struct amqp_session *session, pn_terminus_t *terminus)
{
    const char *capability = session->options->is_topic ? "topic" : "queue";
    pn_data_t *properties = pn_connection_remote_properties(session->driver.connection);
    pn_bytes_t prefix = {0};

    pn_data_rewind(properties);
    if (pn_data_next(properties) && pn_data_enter(properties) &&
        pn_data_lookup(properties, session->options->is_topic ? "topic-prefix" : "queue-prefix"))
        prefix = pn_data_get_bytes(properties);

    char *address =
        text_format("%.*s%s", (int)prefix.size, prefix.start ? prefix.start : "", session->options->name);
    pn_terminus_set_address(terminus, address);
    put_symbols(pn_terminus_capabilities(terminus), &capability, 1);
    free(address);
}

static pn_link_t *prepare_link(struct amqp_session *session, pn_link_t *link)
{
    static const char *const outcomes[] = {"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list",
                                           "amqp:modified:list"};

    name_destination(session, pn_link_is_sender(link) ? pn_link_target(link) : pn_link_source(link));
    put_symbols(pn_terminus_outcomes(pn_link_source(link)), outcomes, COUNT_OF(outcomes));
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    session->attaching++;
    return link;
}

/* To JMS, the name of the inward link is that of the durable subscription. */
static void attach_links(struct amqp_session *session)
{
    session->links = pn_session(session->driver.connection);
    pn_session_open(session->links);
    if (session->options->receives) {
        session->inward = prepare_link(session, pn_receiver(session->links, session->definition->name));
        session->receiver = amqp_receiver_new(session->bridge, session->inward, session->id_start);
    }
    if (session->definition->send) {
        char *name = text_format("%s/send", session->definition->name);

        session->outward = prepare_link(session, pn_sender(session->links, name));
        pn_link_open(session->outward);
        free(name);
    }
}

/* A broker refuses a link by attaching it with no terminus, and says why in the detach that follows. */
static void on_attached(struct amqp_session *session, pn_link_t *link)
{
    pn_terminus_t *far = link == session->inward ? pn_link_remote_source(link) : pn_link_remote_target(link);

    if (pn_terminus_get_type(far) == PN_UNSPECIFIED || !session->attaching || --session->attaching)
        return;
    if (session->receiver)
        amqp_receiver_start(session->receiver);
    if (!bridge_has_failed(session->bridge))
        bridge_up(session->bridge);
}

static void on_detached(const struct amqp_session *session, pn_link_t *link)
{
    char *words =
        text_format("the broker %s %s %.100s", session->attaching ? "refused" : "ended",
                    link == session->inward ? "receiving from" : "sending to", session->options->address);
    struct error error;

    if (link == session->inward)
        bridge_fail(session->bridge, "%s",
                    amqp_condition_describe(pn_link_remote_condition(link), words, &error));
    else
        amqp_condition_fail(session->bridge, pn_link_remote_condition(link), words);
    free(words);
}

/* SASL can refuse a login, and so can the broker's answer to the open that follows it. */
static bool has_refused_login(const struct amqp_session *session, pn_condition_t *condition)
{
    const char *user = session->definition->user;
    bool is_up = session->links && !session->attaching;

    if (is_up || !text_equal(pn_condition_get_name(condition), "amqp:unauthorized-access"))
        return false;
    if (user)
        bridge_fail(session->bridge, "the broker refused the login of %.100s; check user and password_file",
                    user);
    else
        bridge_fail(session->bridge, "the broker refused the login; give the bridge user and password_file");
    return true;
}

static void on_closed(const struct amqp_session *session)
{
    pn_condition_t *condition = pn_connection_remote_condition(session->driver.connection);

    if (!has_refused_login(session, condition))
        amqp_condition_fail(session->bridge, condition, "the broker closed the connection");
}

static void on_transport_error(const struct amqp_session *session)
{
    pn_condition_t *condition = pn_transport_condition(session->driver.transport);
    struct error error;

    if (!has_refused_login(session, condition))
        bridge_fail(session->bridge, "%s",
                    amqp_condition_describe(condition, "the connection failed", &error));
}

static bool is_ours(const struct amqp_session *session, pn_event_t *event)
{
    pn_session_t *links = pn_event_session(event);
    pn_link_t *link = pn_event_link(event);

    return (!links || links == session->links) &&
           (!link || link == session->inward || link == session->outward);
}

static void on_event(struct amqp_session *session, pn_event_t *event)
{
    if (!is_ours(session, event)) {
        bridge_fail(session->bridge, "the broker opened a session or a link that was not asked for");
        return;
    }
    switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_OPEN:
        if (!session->links)
            attach_links(session);
        break;
    case PN_LINK_REMOTE_OPEN:
        on_attached(session, pn_event_link(event));
        break;
    case PN_DELIVERY:
        if (pn_event_link(event) == session->inward)
            amqp_receiver_read(session->receiver);
        else
            amqp_sender_update(session->bridge, pn_event_delivery(event));
        break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
        on_detached(session, pn_event_link(event));
        break;
    case PN_SESSION_REMOTE_CLOSE:
        amqp_condition_fail(session->bridge, pn_session_remote_condition(session->links),
                            "the broker ended the session");
        break;
    case PN_CONNECTION_REMOTE_CLOSE:
        on_closed(session);
        break;
    case PN_TRANSPORT_ERROR:
        on_transport_error(session);
        break;
    default:
        break;
    }
}

static void handle_events(struct amqp_session *session)
{
    pn_event_t *event;

    while (!bridge_has_failed(session->bridge) && (event = pn_connection_driver_next_event(&session->driver)))
        on_event(session, event);
}

static void feed(struct amqp_session *session, const char *frame, size_t size)
{
    while (size > 0 && !bridge_has_failed(session->bridge)) {
        ssize_t taken = pn_transport_push(session->driver.transport, frame, size);

        handle_events(session);
        if (taken <= 0) {
            bridge_fail(session->bridge, "the broker sent a frame out of turn");
            return;
        }
        frame += taken;
        size -= (size_t)taken;
    }
}

void amqp_session_received(void *state, const char *data, size_t size)
{
    struct amqp_session *session = state;
    struct error error;

    while (size > 0 && !bridge_has_failed(session->bridge)) {
        const char *frame = NULL;
        size_t frame_size;

        if (amqp_guard_next_frame(&session->guard, &data, &size, &frame, &frame_size, &error))
            feed(session, frame, frame_size);
        else
            bridge_fail(session->bridge, "%s", error.text);
    }
    amqp_session_send(session);
}

void amqp_session_send(void *state)
{
    struct amqp_session *session = state;

    if (session->outward && !bridge_has_failed(session->bridge))
        amqp_sender_send(session->bridge, session->outward, session->id_start);
}

void amqp_session_acknowledge(void *state, uint64_t tag, const struct error *refusal)
{
    struct amqp_session *session = state;

    amqp_receiver_settle(session->receiver, tag, refusal);
}

static void write_output(struct amqp_session *session)
{
    pn_bytes_t output = pn_connection_driver_write_buffer(&session->driver);

    for (; output.size > 0; output = pn_connection_driver_write_done(&session->driver, output.size))
        bridge_write(session->bridge, output.start, output.size);
}

void amqp_session_flush(void *state)
{
    struct amqp_session *session = state;
    int64_t now = clock_steady(bridge_wiring(session->bridge)->clock);

    handle_events(session);
    int64_t due = pn_transport_tick(session->driver.transport, now);
    write_output(session);
    handle_events(session);
    if (due)
        timer_start(bridge_loop(session->bridge), &session->tick,
                    due - now > SHORTEST_TICK ? due - now : SHORTEST_TICK);
}

/* While the bridge does not read, Proton is given the heartbeats that it would miss. */
static void on_tick(struct timer *timer)
{
    static const char empty_frame[] = {0, 0, 0, 8, 2, 0, 0, 0};
    struct amqp_session *session = CONTAINER_OF(timer, struct amqp_session, tick);

    if (bridge_is_paused(session->bridge))
        feed(session, empty_frame, sizeof empty_frame);
    bridge_wake(session->bridge);
}

/* TLS is the stream's, so Proton takes every connection for a plain one. */
static void set_login(const struct amqp_session *session)
{
    const struct bridge_definition *definition = session->definition;
    pn_sasl_t *sasl = pn_sasl(session->driver.transport);

    pn_sasl_set_allow_insecure_mechs(sasl, true);
    pn_sasl_allowed_mechs(sasl, definition->user          ? "PLAIN"
                                : definition->url->secure ? "EXTERNAL ANONYMOUS"
                                                          : "ANONYMOUS");
    if (definition->user) {
        pn_connection_set_user(session->driver.connection, definition->user);
        pn_connection_set_password(session->driver.connection,
                                   definition->password ? definition->password : "");
    }
}

void *amqp_session_open(struct bridge *bridge)
{
    struct amqp_session *session = memory_new(sizeof *session);

    session->bridge = bridge;
    session->definition = bridge_definition(bridge);
    session->options = session->definition->options;
    session->tick.fire = on_tick;
    if (pn_connection_driver_init(&session->driver, NULL, NULL) != 0)
        abort(); /* out of memory */

    pn_connection_t *connection = session->driver.connection;
    const char *client_id =
        session->options->client_id ? session->options->client_id : bridge_client_id(bridge);
    session->id_start = jms_id_start(client_id);
    pn_transport_set_max_frame(session->driver.transport, AMQP_MAX_FRAME_SIZE);
    pn_transport_set_idle_timeout(session->driver.transport, IDLE_TIMEOUT);
    pn_connection_set_container(connection, client_id);
    pn_connection_set_hostname(connection, session->definition->url->host);
    set_login(session);
    pn_connection_open(connection);
    amqp_session_flush(session);
    return session;
}

/* Closing the inward link, and not only the connection, is what ends a durable subscription. */
void amqp_session_close(void *state, enum bridge_ending ending)
{
    struct amqp_session *session = state;

    if (ending == BRIDGE_REMOVED && session->inward) {
        write_output(session);
        pn_link_close(session->inward);
    }
    if (ending != BRIDGE_LOST) {
        write_output(session);
        pn_connection_close(session->driver.connection);
        write_output(session);
    }
    timer_stop(bridge_loop(session->bridge), &session->tick);
    amqp_receiver_free(session->receiver);
    pn_connection_driver_destroy(&session->driver);
    amqp_guard_fini(&session->guard);
    free(session->id_start);
    free(session);
}
