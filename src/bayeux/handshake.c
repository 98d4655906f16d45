#include "bayeux/handshake.h"

#include "base/text.h"
#include "bayeux/connect.h"
#include "bayeux/reply.h"
#include "bayeux/stored.h"
#include "core/manage.h"

#include <inttypes.h>
#include <stdlib.h>

struct handshake {
    struct resource_result result;
    struct bayeux_loop *per_loop;
    struct command *command;
    struct identity *identity;
    bool has_own_credentials;
    char *peer;
    char secret[RANDOM_ID_SIZE]; /* of a stored session */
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
    free(handshake->peer);
    free(handshake);
}

static bool asks_to_acknowledge(const struct command *command)
{
    struct span ack = span_member(command->ext, "ack");

    return span_kind(ack) == SPAN_BOOLEAN && *ack.data == 't';
}

static void welcome(const struct handshake *handshake, const char *client)
{
    const struct settings *settings = handshake->per_loop->bayeux->settings;
    struct command *command = handshake->command;
    struct buffer members = {0};

    buffer_printf(&members, ",\"clientId\":\"%s%s\"", client, handshake->secret);
    write_offer(&members, settings);
    connect_write_advice(&members, settings);
    if (asks_to_acknowledge(command))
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
    struct resource *pull_point = handshake->result.resource;
    if (pull_point->local) {
        welcome(handshake, session_new(handshake->per_loop, handshake->identity, pull_point)->client);
    } else {
        welcome(handshake, pull_point->id);
        resource_unref(pull_point);
        handshake->per_loop->bayeux->sessions--;
    }
    finish(handshake, NULL);
}

static json_t *describe_pull_point(struct handshake *handshake)
{
    const struct settings *settings = handshake->per_loop->bayeux->settings;
    /* faye crashes on a channel with a dot in it. CometD allows dots, and its handshake has this member. */
    bool takes_dots = handshake->command->minimum_version.size;
    json_t *record =
        json_pack("{ss* sb sb s{ss} s{sb sb sb}}", "owner", identity_name(handshake->identity), "one_copy",
                  true, "ends_quietly", true, "policy", "OrderPolicy", "FifoOrder", "form", "bayeux", true,
                  "acknowledges", asks_to_acknowledge(handshake->command), "dots", takes_dots);

    if (settings->bayeux_sessions == SESSIONS_STORED)
        stored_describe(record, settings, handshake->peer, handshake->secret);
    else
        json_object_set_new(record, "local", json_true());
    return record;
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
    int64_t stored = (int64_t)broker_count_idle_timeouts(bayeux->wiring->broker);
    if (++bayeux->sessions + stored > bayeux->settings->bayeux_max_sessions) {
        bayeux->sessions--;
        error_set(&error, ERROR_UNAVAILABLE, "bayeux.max_sessions allows only %" PRId64 " clients; try later",
                  bayeux->settings->bayeux_max_sessions);
        finish(handshake, &error);
        return;
    }
    handshake->identity = identity_ref(outcome->identity);
    handshake->result.completion =
        (struct completion){.loop = handshake->per_loop->loop, .done = on_pull_point};
    broker_create_take(bayeux->wiring->broker, RESOURCE_PULL_POINT, describe_pull_point(handshake),
                       &handshake->result);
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
        handshake->peer = text_duplicate(credentials.peer);
        handshake->has_own_credentials = user && password;
        if (handshake->has_own_credentials)
            credentials =
                (struct login_request){.user = user, .password = password, .peer = credentials.peer};
        auth_login(auth, per_loop->loop, &credentials, on_login, handshake);
    }
    free(user);
    free(password);
}
