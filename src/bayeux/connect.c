#include "bayeux/connect.h"

#include "bayeux/channel.h"
#include "bayeux/reply.h"
#include "bayeux/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BATCH_NUMBER_BITS = 48,         /* JavaScript keeps such a number exactly */
    MOST_STREAMED_BYTES = 64 * 1024 /* after more than this, the client must ask before it gets more */
};

static void start_pull(struct session *session);

static int64_t longest_hold(const struct settings *settings)
{
    return MIN(settings->bayeux_hold, settings->delivery_longest_wait);
}

static int64_t now_of(const struct session *session)
{
    return clock_steady(loop_clock(session->per_loop->loop));
}

void connect_write_advice(struct buffer *members, const struct settings *settings)
{
    buffer_printf(members,
                  ",\"advice\":{\"reconnect\":\"retry\",\"interval\":0,\"timeout\":%" PRId64
                  ",\"maxInterval\":%" PRId64 "}",
                  longest_hold(settings), settings->bayeux_session_timeout);
}

static struct command *take_held(struct session *session)
{
    struct command *command = session->polling.held;

    session->polling.held = NULL;
    command->exchange->holder = NULL;
    session_await_connect(session);
    return command;
}

void connect_release(struct session *session, const char *members)
{
    if (!session->polling.held)
        return;
    struct command *command = take_held(session);
    pull_cancel(&session->polling.pull);
    reply_success(command, members);
    exchange_settle(command, NULL);
}

static void write_delivery(struct buffer *output, const struct session *session, const struct pulled *item)
{
    const struct message_parts *parts = &item->message->parts;
    struct buffer name = {0};

    channel_name_topic(&name, map_get_text(&session->subscriptions, item->subscription), parts->topic,
                       bayeux_prefixes(session->per_loop), session->alphabet);
    buffer_append_text(output, "{\"channel\":");
    span_quote(output, name.data, name.size);
    buffer_append_text(output, ",\"id\":");
    span_quote(output, item->message->id, strlen(item->message->id));
    buffer_append_text(output, ",\"data\":");
    const char *json = message_own_text(parts, HEADER_JSON);
    if (json) {
        buffer_append_text(output, json);
    } else {
        buffer_append_text(output, "{\"xml\":");
        span_quote(output, parts->payload, parts->payload_size);
        buffer_append_byte(output, '}');
    }
    buffer_append_text(output, "},");
    buffer_fini(&name);
}

/* What waits for a stored session may be much older than its user's grants. */
static void write_pulled(struct buffer *output, const struct session *session, const struct pulled *item)
{
    const struct message_parts *parts = &item->message->parts;
    const char *notice = item->subscription[0] ? NULL : message_own_text(parts, HEADER_JSON);

    if (!parts->topic && notice)
        buffer_printf(output, "%s,", notice);
    else if (parts->topic &&
             (!session->stored || !item->subscription[0] ||
              auth_may_read(session->per_loop->bayeux->wiring->auth, identity_name(session->identity),
                            parts->topic, message_own_text(parts, HEADER_CAMERA))))
        write_delivery(output, session, item);
}

static void write_members(struct buffer *members, const struct session *session, int64_t dropped)
{
    connect_write_advice(members, session->per_loop->bayeux->settings);
    if (!session->acknowledges && !dropped)
        return;
    buffer_append_text(members, ",\"ext\":{");
    if (session->acknowledges)
        buffer_printf(members, "\"ack\":%" PRId64 "%s", session->polling.batch_number, dropped ? "," : "");
    if (dropped)
        buffer_printf(members, "\"dropped\":%" PRId64, dropped);
    buffer_append_byte(members, '}');
}

static void deliver(struct session *session)
{
    struct polling *polling = &session->polling;
    struct command *command = take_held(session);
    struct exchange *exchange = command->exchange;
    struct buffer *deliveries = &exchange->deliveries;
    struct buffer members = {0};
    int64_t dropped = polling->pull.dropped;

    /* Notices first: the client may have subscribed again since, and these messages be for that. */
    buffer_append_text(deliveries, buffer_text(&polling->notices));
    polling->notices_sent = polling->notices.size;
    for (size_t i = 0; i < polling->pull.count; i++)
        write_pulled(deliveries, session, &polling->pull.items[i]);
    memcpy(polling->batch, polling->pull.batch, sizeof polling->batch);
    polling->unsent = false;
    if (!session->stored)
        polling->batch_number += deliveries->size > 0;
    else if (polling->pull.count)
        polling->batch_number = strtoll(polling->batch, NULL, 10);

    exchange->may_stream = !session->acknowledges && dropped == polling->dropped_told && deliveries->size &&
                           deliveries->size <= MOST_STREAMED_BYTES &&
                           now_of(session) < exchange->connect_deadline;
    polling->dropped_told = dropped;
    write_members(&members, session, dropped);
    reply_success(command, members.data);
    buffer_fini(&members);
    exchange_settle(command, NULL);
}

/* Messages that are not delivered here are not acknowledged either, so the next pull gets them again. */
static void on_pulled(struct completion *completion)
{
    struct session *session = CONTAINER_OF(completion, struct session, polling.pull.completion);
    struct polling *polling = &session->polling;
    bool is_wanted = polling->held && polling->pulling_for == polling->connects;

    polling->unsent = polling->pull.count > 0;
    if (is_wanted && session->stored && !completion_failed(completion) && !stored_refresh(session))
        session_unknown(&completion->error);
    if (is_wanted && completion_failed(completion)) {
        if (completion->error.code == ERROR_NOT_FOUND)
            session_unknown(&completion->error);
        exchange_settle(take_held(session), &completion->error);
    } else if (is_wanted && polling->held->exchange->abandoned) {
        exchange_settle(take_held(session), NULL);
    } else if (is_wanted) {
        deliver(session);
    }
    pull_fini(&polling->pull);
    polling->pulling_for = 0;
    if (polling->held || (polling->unsent && session->stored && !session->acknowledges && !session->ended))
        start_pull(session);
    session_unref(session);
}

static void name_batches(struct session *session)
{
    struct polling *polling = &session->polling;
    struct pull *pull = &polling->pull;

    if (!session->stored) {
        memcpy(pull->acknowledge, polling->batch, sizeof polling->batch);
    } else if (session->acknowledges) {
        (void)snprintf(pull->acknowledge, sizeof pull->acknowledge, "%" PRId64, polling->batch_number);
        (void)snprintf(pull->name, sizeof pull->name, "%" PRIu64,
                       (random_number() >> (64 - BATCH_NUMBER_BITS)) + 1);
    } else {
        pull->name[0] = '0';
        pull->acknowledge[0] = polling->unsent ? '\0' : '0';
    }
}

/* With no connect held, it only gives back what the last pull got. */
static void start_pull(struct session *session)
{
    struct polling *polling = &session->polling;
    const struct bayeux *bayeux = session->per_loop->bayeux;

    polling->pull = (struct pull){
        .completion = {.loop = session->per_loop->loop, .done = on_pulled},
        .limit = polling->held ? (size_t)bayeux->settings->qos_batch_size_cap : 0,
        .wait = !polling->held || polling->notices.size
                    ? 0
                    : polling->held->exchange->connect_deadline - now_of(session),
        .acknowledged = true,
    };
    name_batches(session);
    polling->pulling_for = polling->connects;
    broker_pull(bayeux->wiring->broker, session_ref(session)->pull_point, &polling->pull);
}

static void take_acknowledgement(struct session *session, const struct command *command)
{
    struct polling *polling = &session->polling;
    struct buffer *notices = &polling->notices;
    int64_t named = span_count(span_member(command->ext, "ack"));

    if (session->stored) {
        polling->batch_number = MAX(named, 0);
    } else if (session->acknowledges && named != polling->batch_number) {
        polling->batch[0] = '\0';
    } else if (polling->notices_sent) {
        memmove(notices->data, notices->data + polling->notices_sent, notices->size - polling->notices_sent);
        buffer_truncate(notices, notices->size - polling->notices_sent);
    }
    polling->notices_sent = 0;
}

/* A connect that shares its batch is not held, since the other replies would wait with it. */
static int64_t hold_of(const struct command *command, const struct settings *settings)
{
    int64_t asked = span_count(span_member(command->advice, "timeout"));

    if (command->exchange->batch.count > 1)
        return 0;
    return asked >= 0 ? MIN(asked, longest_hold(settings)) : longest_hold(settings);
}

void connect_start(struct session *session, struct command *command)
{
    struct polling *polling = &session->polling;
    struct exchange *exchange = command->exchange;
    bool is_back_from_streaming = exchange->connect_number && exchange->batch.count == 1;

    if (exchange->abandoned || (is_back_from_streaming && exchange->connect_number != polling->connects)) {
        exchange_settle(command, NULL);
        return;
    }
    connect_release(session, "");
    take_acknowledgement(session, command);
    if (!is_back_from_streaming)
        exchange->connect_deadline = now_of(session) + hold_of(command, session->per_loop->bayeux->settings);
    exchange->connect_number = ++polling->connects;
    exchange->holder = session;
    polling->held = command;
    session_note_connect(session);
    if (!polling->pulling_for)
        start_pull(session);
}

void connect_write_unsubscribed(struct buffer *output, const char *channel, enum end_reason reason)
{
    buffer_append_text(output, "{\"channel\":\"/meta/unsubscribe\",\"successful\":true,\"subscription\":");
    span_quote(output, channel, strlen(channel));
    buffer_printf(output, ",\"ext\":{\"reason\":\"%s\"}}",
                  reason == END_TOPIC_DELETED ? "topic_deleted" : "ended");
}

void connect_tell_unsubscribed(struct session *session, const char *channel, enum end_reason reason)
{
    connect_write_unsubscribed(&session->polling.notices, channel, reason);
    buffer_append_byte(&session->polling.notices, ',');
    pull_cancel(&session->polling.pull);
}
