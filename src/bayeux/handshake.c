#include "bayeux/handshake.h"

#include "bayeux/connect.h"
#include "bayeux/reply.h"
#include "core/manage.h"

#include <inttypes.h>
#include <stdlib.h>

struct handshake {
    struct resource_result result;
    struct bayeux_loop *per_loop;
    struct command *command;
    struct identity *identity;
    bool has_own_credentials;
};

static const char *const connection_types[] = {"websocket", "long-polling", "callback-polling"};

static size_t connection_type_count(const struct settings *settings)
{
    return COUNT_OF(connection_types) - !settings->bayeux_callback_polling;
}

static void write_offer(struct buffer *members, const struct settings *settings)
{
    buffer_append_text(members, ",\"version\":\"1.0\",\"supportedConnectionTypes\":[");
    for (size_t i = 0; i < connection_type_count(settings); i++)
        buffer_printf(members, "%s\"%s\"", i ? "," : "", connection_types[i]);
    buffer_append_byte(members, ']');
}

/* A refusal has the offer too: cometd falls back on another transport only if it knows of one. */
static void refuse(const struct bayeux_loop *per_loop, struct command *command, const struct error *error)
{
    reply_failure(command, error);
    buffer_truncate(&command->reply, command->reply.size - 1);
    write_offer(&command->reply, per_loop->bayeux->settings);
    buffer_append_byte(&command->reply, '}');
    exchange_settle(command, NULL);
}

static void finish(struct handshake *handshake, const struct error *error)
{
    if (error)
        refuse(handshake->per_loop, handshake->command, error);
    else
        exchange_settle(handshake->command, NULL);
    identity_unref(handshake->identity);
    free(handshake);
}

static void welcome(struct session *session, struct command *command)
{
    const struct settings *settings = session->per_loop->bayeux->settings;
    struct span ack = span_member(command->ext, "ack");
    struct buffer members = {0};

    session->acknowledges = span_kind(ack) == SPAN_BOOLEAN && *ack.data == 't';
    /* faye crashes on a channel with a dot in it. CometD allows dots, and its handshake has this member. */
    session->alphabet = command->minimum_version.size ? TOPIC_CHANNEL_COMETD : TOPIC_CHANNEL_PORTABLE;
    buffer_printf(&members, ",\"clientId\":\"%s\"", session->client);
    write_offer(&members, settings);
    connect_write_advice(&members, settings);
    if (session->acknowledges)
        buffer_append_text(&members, ",\"ext\":{\"ack\":true}");
    reply_success(command, members.data);
    buffer_fini(&members);
}

static void on_pull_point(struct completion *completion)
{
    struct handshake *handshake = CONTAINER_OF(completion, struct handshake, result.completion);

    if (!completion_failed(completion) && handshake->per_loop->stopping) {
        resource_unref(handshake->result.resource);
        error_set(&completion->error, ERROR_UNAVAILABLE, "the broker is stopping");
    }
    if (completion_failed(completion)) {
        handshake->per_loop->bayeux->sessions--;
        finish(handshake, &completion->error);
        return;
    }
    welcome(session_new(handshake->per_loop, handshake->identity, handshake->result.resource),
            handshake->command);
    finish(handshake, NULL);
}

static void on_login(const struct login_outcome *outcome, void *context)
{
    struct handshake *handshake = context;
    struct bayeux *bayeux = handshake->per_loop->bayeux;
    struct error error;

    if (!outcome->identity) {
        handshake->command->exchange->wants_http_login =
            !handshake->has_own_credentials && outcome->error.code == ERROR_UNAUTHENTICATED;
        finish(handshake, &outcome->error);
        return;
    }
    if (++bayeux->sessions > bayeux->settings->bayeux_max_sessions) {
        bayeux->sessions--;
        error_set(&error, ERROR_UNAVAILABLE, "bayeux.max_sessions allows only %" PRId64 " clients; try later",
                  bayeux->settings->bayeux_max_sessions);
        finish(handshake, &error);
        return;
    }
    handshake->identity = identity_ref(outcome->identity);
    handshake->result.completion =
        (struct completion){.loop = handshake->per_loop->loop, .done = on_pull_point};
    json_t *record = json_pack("{ss* sb s{ss} s{sb}}", "owner", identity_name(outcome->identity), "local",
                               true, "policy", "OrderPolicy", "FifoOrder", "form", "bayeux", true);
    broker_create_take(bayeux->wiring->broker, RESOURCE_PULL_POINT, record, &handshake->result);
}

static bool check_connection_types(struct span wanted, const struct settings *settings, struct error *error)
{
    for (struct span type = {0}; span_next(wanted, NULL, &type);)
        for (size_t i = 0; i < connection_type_count(settings); i++)
            if (span_says(type, connection_types[i]))
                return true;
    return !wanted.size ||
           error_set(error, ERROR_UNSUPPORTED,
                     "supportedConnectionTypes must list websocket or long-polling, or callback-polling if "
                     "bayeux.callback_polling is set");
}

/* Bayeux names no members, so both of the usual spellings are read. */
static char *either_text(struct span object, const char *name, const char *other_name)
{
    char *text = span_text(span_member(object, name));

    return text ? text : span_text(span_member(object, other_name));
}

void handshake_start(struct bayeux_loop *per_loop, struct command *command)
{
    struct span authentication = span_member(command->ext, "authentication");
    struct login_request credentials = command->exchange->credentials;
    struct auth *auth = per_loop->bayeux->wiring->auth;
    char *user = either_text(authentication, "user", "username");
    char *password = either_text(authentication, "password", "credentials");
    struct error error;

    if (!check_connection_types(command->connection_types, per_loop->bayeux->settings, &error)) {
        refuse(per_loop, command, &error);
    } else if (span_kind(authentication) > SPAN_NULL && !(user && password) && auth_has_users(auth)) {
        error_set(&error, ERROR_UNAUTHENTICATED, "ext.authentication needs the strings user and password");
        refuse(per_loop, command, &error);
    } else {
        struct handshake *handshake = memory_new(sizeof *handshake);

        handshake->per_loop = per_loop;
        handshake->command = command;
        handshake->has_own_credentials = user && password;
        if (handshake->has_own_credentials)
            credentials =
                (struct login_request){.user = user, .password = password, .peer = credentials.peer};
        auth_login(auth, per_loop->loop, &credentials, on_login, handshake);
    }
    free(user);
    free(password);
}
