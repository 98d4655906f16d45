/* A session logs in, subscribes and says "online". Once the server has answered all three the bridge is up.
 *
 * The server keeps the subscriptions between connections, and no packet asks which it has. So the filters are
 * stored here too: that tells which to give up after a change of the section, and, in 3.1.1, which retained
 * messages come only because they were subscribed to again. */
#include "mqtt/session.h"

#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "mqtt/cameras.h"
#include "mqtt/home_assistant.h"
#include "mqtt/names.h"
#include "mqtt/options.h"
#include "topic/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_MQTT_FILTERS "mqtt_filters" /* by the bridge's name: an array */

enum {
    FILTERS_ID = 60000, /* beyond the sender's packet ids */
    OLD_FILTERS_ID,
    REASON_SHUTTING_DOWN = 0x8B,
    REASON_TAKEN_OVER = 0x8E
};

struct session {
    struct bridge *bridge;
    const struct mqtt_options *options;
    struct mqtt_reader reader;
    struct buffer packet;
    struct mqtt_sender *sender;   /* NULL until CONNACK */
    struct mqtt_cameras *cameras; /* NULL until the bridge is up */

    json_t *filters;      /* all that it subscribes to */
    json_t *kept_filters; /* those that the server had already */
    unsigned unanswered;  /* SUBSCRIBE and UNSUBSCRIBE */

    struct timer ping;
    int64_t ping_interval;
    unsigned silent_pings;
    size_t undelivered; /* at the last ping */
};

static void write_packet(struct session *session)
{
    bridge_write(session->bridge, session->packet.data, session->packet.size);
    buffer_truncate(&session->packet, 0);
}

/* A ping waits behind a large message, so it is enough that the server goes on reading. */
static void on_ping(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, ping);
    size_t undelivered = bridge_undelivered(session->bridge);

    if (bridge_is_paused(session->bridge) || undelivered < session->undelivered)
        session->silent_pings = 0;
    session->undelivered = undelivered;
    if (session->silent_pings++ == 2) {
        bridge_fail(session->bridge, "the MQTT broker has not answered for %" PRId64 " s (keep_alive)",
                    session->ping_interval / 500);
        return;
    }
    mqtt_write_ping(&session->packet);
    write_packet(session);
    timer_start(bridge_loop(session->bridge), timer, session->ping_interval);
}

void *mqtt_session_open(struct bridge *bridge)
{
    const struct bridge_definition *definition = bridge_definition(bridge);
    const struct mqtt_options *options = mqtt_options_of(bridge);
    const char *identity = broker_identity(bridge_wiring(bridge)->broker);
    const struct message_header path = {BRIDGE_PATH_PROPERTY, identity, strlen(identity), HEADER_TEXT, false};
    const struct mqtt_publish will = {.topic = options->status_topic,
                                      .body = MQTT_OFFLINE,
                                      .size = strlen(MQTT_OFFLINE),
                                      .retain = true,
                                      .headers = &path,
                                      .header_count = 1};
    struct session *session = memory_new(sizeof *session);

    session->bridge = bridge;
    session->options = options;
    session->reader.version = options->version;
    session->reader.largest_body = (size_t)bridge_wiring(bridge)->settings->limits_max_body_size;
    session->ping.fire = on_ping;
    mqtt_write_connect(&session->packet, options->version,
                       &(struct mqtt_connect){.client_id = options->client_id ? options->client_id
                                                                              : bridge_client_id(bridge),
                                              .user = definition->user,
                                              .password = definition->password,
                                              .keep_alive = options->keep_alive,
                                              .receive_maximum = BRIDGE_WINDOW,
                                              .will = &will});
    write_packet(session);
    return session;
}

static json_t *stored_filters(const struct session *session)
{
    char *text = broker_record(bridge_wiring(session->bridge)->broker, RECORD_MQTT_FILTERS,
                               bridge_definition(session->bridge)->name, NULL);
    json_t *filters = text ? json_loads(text, 0, NULL) : json_array();

    free(text);
    return filters;
}

/* `filters` may be NULL. */
static void store_filters(const struct session *session, const json_t *filters)
{
    char *text = json_array_size(filters) ? json_dumps(filters, JSON_COMPACT) : NULL;
    const struct record_change change = {
        .kind = RECORD_MQTT_FILTERS, .key = bridge_definition(session->bridge)->name, .value = text};
    json_t *stored = stored_filters(session);

    if (text ? !json_equal(stored, filters) : json_array_size(stored) > 0)
        broker_change_records(bridge_wiring(session->bridge)->broker, &change, 1, NULL);
    json_decref(stored);
    free(text);
}

/* Those of `filters` that are not in `except`, which may be NULL. */
static void write_filters(struct session *session, enum mqtt_type type, const json_t *filters,
                          const json_t *except)
{
    const char **texts = memory_array(json_array_size(filters) + 1, sizeof *texts);
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(filters); i++)
        if (!mqtt_list_has(except, json_string_value(json_array_get(filters, i))))
            texts[count++] = json_string_value(json_array_get(filters, i));
    if (count) {
        mqtt_write_filters(&session->packet, session->options->version, type,
                           type == MQTT_SUBSCRIBE ? FILTERS_ID : OLD_FILTERS_ID, texts);
        write_packet(session);
        session->unanswered++;
    }
    free((void *)texts);
}

static void subscribe(struct session *session, bool session_present)
{
    const char *birth = session->options->birth_topic;

    session->filters = json_deep_copy(session->options->filters);
    if (birth && !mqtt_options_receives(session->options, birth))
        json_array_append_new(session->filters, json_string(birth));
    session->kept_filters = session_present ? stored_filters(session) : NULL;
    write_filters(session, MQTT_SUBSCRIBE, session->filters, NULL);
    write_filters(session, MQTT_UNSUBSCRIBE, session->kept_filters, session->filters);
}

static void refuse_login(struct session *session, const struct mqtt_packet *connack)
{
    const char *user = bridge_definition(session->bridge)->user;
    char *reason = mqtt_describe_reason(connack->reason, NULL); /* its own text could repeat the password */

    if (user)
        bridge_fail(session->bridge, "the MQTT broker refused the login of \"%.100s\": %s", user, reason);
    else
        bridge_fail(session->bridge, "the MQTT broker refused a login with no user: %s", reason);
    free(reason);
}

static void on_connack(struct session *session, const struct mqtt_packet *connack)
{
    if (connack->reason) {
        refuse_login(session, connack);
        return;
    }
    if (!connack->maximum_qos) {
        bridge_fail(session->bridge, "the MQTT broker does not offer QoS 1");
        return;
    }
    session->ping_interval =
        500 * (int64_t)(connack->keep_alive > 0 ? connack->keep_alive : session->options->keep_alive);
    timer_start(bridge_loop(session->bridge), &session->ping, session->ping_interval);
    session->sender = mqtt_sender_new(session->bridge, connack);
    subscribe(session, connack->session_present);
    mqtt_sender_notify(session->sender, session->options->status_topic, MQTT_ONLINE, true);
}

static void on_suback(struct session *session, const struct mqtt_packet *suback)
{
    session->unanswered -= session->unanswered > 0;
    for (size_t i = 0; suback->type == MQTT_SUBACK && i < json_array_size(session->filters); i++) {
        uint8_t code = i < suback->reason_count ? suback->reasons[i] : MQTT_FIRST_FAILURE;

        if (code < MQTT_FIRST_FAILURE)
            continue;
        char *reason = mqtt_describe_reason(code, suback->reason_text);
        bridge_fail(session->bridge, "the MQTT broker refused the subscription to %.200s: %s",
                    json_string_value(json_array_get(session->filters, i)), reason);
        free(reason);
    }
}

static bool is_retained_again(const struct session *session, const struct mqtt_publish *publish)
{
    for (size_t i = 0; publish->retain && !publish->duplicate && i < json_array_size(session->kept_filters);
         i++)
        if (mqtt_filters_overlap(json_string_value(json_array_get(session->kept_filters, i)), publish->topic))
            return true;
    return false;
}

/* Version 3.1.1 has neither the stamps nor the options of a subscription that keep these away in version 5.
 */
static bool is_wanted(const struct session *session, const struct mqtt_publish *publish)
{
    const struct mqtt_options *options = session->options;

    if (*publish->topic && !mqtt_options_receives(options, publish->topic))
        return false;
    return options->version == MQTT_5 ||
           !(mqtt_name_is_under(publish->topic, options->prefix) ||
             home_assistant_is_own_topic(options, publish->topic) || is_retained_again(session, publish));
}

/* An interval of 0 has run out already, and a Timeout of 0 would mean none. */
static struct message_qos qos_of(const struct mqtt_publish *publish)
{
    struct message_qos qos = {0};
    char timeout[32];

    if (publish->expires) {
        (void)snprintf(timeout, sizeof timeout, "PT%" PRIu32 "%sS", publish->expiry,
                       publish->expiry ? "" : ".001");
        message_qos_set(&qos, "Timeout", timeout, NULL);
    }
    return qos;
}

static void on_publish(struct session *session, const struct mqtt_packet *packet)
{
    const struct mqtt_publish *publish = &packet->publish;
    struct bridge_arrival arrival = {
        .tag = publish->id,
        .origin = publish->topic,
        .body = publish->body,
        .size = publish->size,
        .content_type = publish->content_type && *publish->content_type ? publish->content_type : NULL,
        .qos = qos_of(publish),
        .headers = publish->headers,
        .header_count = publish->header_count,
    };
    bool wanted = is_wanted(session, publish);
    struct error error;
    char *key = NULL;

    if (session->cameras && text_equal(publish->topic, session->options->birth_topic) &&
        publish->size == strlen(MQTT_ONLINE) && memcmp(publish->body, MQTT_ONLINE, publish->size) == 0)
        mqtt_cameras_announce(session->cameras);
    if (wanted && packet->flaw.code != ERROR_NONE) {
        bridge_refuse(session->bridge, &arrival, &packet->flaw);
        return;
    }
    if (wanted)
        arrival.topic = key = mqtt_name_to_key(publish->topic, session->options->into,
                                               bridge_prefixes(session->bridge), &error);
    if (wanted && !key)
        bridge_refuse(session->bridge, &arrival, &error);
    else
        bridge_take(session->bridge, &arrival);
    free(key);
}

static void on_disconnect(struct session *session, const struct mqtt_packet *packet)
{
    char *reason = mqtt_describe_reason(packet->reason, packet->reason_text);

    if (packet->reason == REASON_SHUTTING_DOWN || packet->reason == REASON_TAKEN_OVER)
        bridge_fail(session->bridge, "the MQTT broker ended the connection: %s", reason);
    else
        bridge_dropped(session->bridge, "the MQTT broker ended the connection: %s", reason);
    free(reason);
}

static void on_packet(struct session *session, const struct mqtt_packet *packet)
{
    if (packet->type == MQTT_DISCONNECT)
        on_disconnect(session, packet);
    else if ((packet->type == MQTT_CONNACK) != !session->sender)
        bridge_fail(session->bridge,
                    "the far side does not speak MQTT: its CONNACK is missing, or came twice");
    else if (packet->type == MQTT_CONNACK)
        on_connack(session, packet);
    else if (packet->type == MQTT_PUBLISH)
        on_publish(session, packet);
    else if (packet->type == MQTT_PUBACK)
        mqtt_sender_answered(session->sender, packet);
    else if (packet->type != MQTT_PINGRESP)
        on_suback(session, packet);
}

void mqtt_session_received(void *context, const char *data, size_t size)
{
    struct session *session = context;
    enum mqtt_reading reading = MQTT_GOT_PACKET;
    struct mqtt_packet packet;
    struct error error;

    session->silent_pings = 0;
    while (reading == MQTT_GOT_PACKET && !bridge_has_failed(session->bridge)) {
        reading = mqtt_reader_next(&session->reader, &data, &size, &packet, &error);
        if (reading == MQTT_GOT_PACKET)
            on_packet(session, &packet);
        else if (reading == MQTT_MALFORMED)
            bridge_fail(session->bridge, "the far side does not speak MQTT: %s", error.text);
    }
    if (session->cameras || !session->sender || session->unanswered ||
        mqtt_sender_has_notices(session->sender) || bridge_has_failed(session->bridge))
        return;
    store_filters(session, session->filters);
    session->cameras = mqtt_cameras_new(session->bridge, session->sender);
    bridge_up(session->bridge);
}

static void send_message(struct session *session, const struct bridge_departure *departure)
{
    const struct mqtt_options *options = session->options;
    struct buffer topic = {0};

    buffer_printf(&topic, "%s/", options->prefix);
    topic_channel_write(&topic, departure->message->parts.topic, bridge_prefixes(session->bridge),
                        TOPIC_CHANNEL_PORTABLE);
    if (text_equal(topic.data, options->status_topic))
        bridge_settle(session->bridge, departure->ticket,
                      "its MQTT topic would be that of the bridge's own status");
    else
        mqtt_sender_send(session->sender, departure, topic.data, options->as_json, options->retain);
    buffer_fini(&topic);
}

void mqtt_session_send(void *context)
{
    struct session *session = context;
    struct bridge_departure departure;

    if (!session->cameras)
        return;
    mqtt_cameras_serve(session->cameras);
    while (mqtt_sender_has_room(session->sender) && bridge_next(session->bridge, &departure)) {
        if (departure.part)
            mqtt_cameras_send(session->cameras, &departure);
        else
            send_message(session, &departure);
    }
}

void mqtt_session_acknowledge(void *context, uint64_t tag, const struct error *refusal)
{
    struct session *session = context;

    (void)refusal; /* the server could do nothing with it */
    if (!tag)
        return;
    mqtt_write_puback(&session->packet, (uint16_t)tag);
    write_packet(session);
}

/* DISCONNECT keeps the server from publishing the will. */
static void say_goodbye(struct session *session, enum bridge_ending ending)
{
    mqtt_sender_hurry(session->sender);
    if (ending == BRIDGE_REMOVED) {
        mqtt_cameras_withdraw(session->cameras);
        write_filters(session, MQTT_UNSUBSCRIBE, session->filters, NULL);
        store_filters(session, NULL);
    }
    mqtt_sender_notify(session->sender, session->options->status_topic, MQTT_OFFLINE, true);
    mqtt_write_disconnect(&session->packet, session->options->version, ending == BRIDGE_REMOVED);
    write_packet(session);
}

void mqtt_session_close(void *context, enum bridge_ending ending)
{
    struct session *session = context;

    if (ending != BRIDGE_LOST && session->cameras)
        say_goodbye(session, ending);
    timer_stop(bridge_loop(session->bridge), &session->ping);
    mqtt_cameras_free(session->cameras);
    mqtt_sender_free(session->sender);
    mqtt_reader_fini(&session->reader);
    buffer_fini(&session->packet);
    json_decref(session->filters);
    json_decref(session->kept_filters);
    free(session);
}
