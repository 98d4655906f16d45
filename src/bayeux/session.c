#include "bayeux/session.h"

#include "bayeux/connect.h"
#include "bayeux/publish.h"
#include "bayeux/subscribe.h"
#include "core/manage.h"

#include <stdio.h>
#include <stdlib.h>

static void expire(struct session *session)
{
    metrics_add(session->per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS_EXPIRED, 1);
    session_end(session);
}

static void on_expiry(struct timer *timer)
{
    expire(CONTAINER_OF(timer, struct session, expiry));
}

/* The oldest gives way, so that a flood of handshakes cannot keep out clients that do connect. */
static void join_unconnected(struct session *session)
{
    struct bayeux_loop *per_loop = session->per_loop;

    if (++per_loop->bayeux->unconnected > per_loop->bayeux->settings->bayeux_max_unconnected &&
        !list_empty(&per_loop->unconnected))
        expire(CONTAINER_OF(per_loop->unconnected.next, struct session, unconnected));
    list_append(&per_loop->unconnected, &session->unconnected);
}

struct session *session_new(struct bayeux_loop *per_loop, const struct identity *identity,
                            struct resource *pull_point)
{
    struct session *session = memory_new(sizeof *session);

    session->per_loop = per_loop;
    (void)snprintf(session->client, sizeof session->client, "%02x", (unsigned)loop_index(per_loop->loop));
    random_id(session->client + CLIENT_ID_SIZE - RANDOM_ID_SIZE);
    session->identity = identity_ref(identity);
    session->pull_point = pull_point;
    session->references = 1;
    session->expiry.fire = on_expiry;
    list_init(&session->commands);
    map_put_text(&per_loop->by_client, session->client, session);
    map_put_text(&per_loop->by_pull_point, pull_point->id, session);
    join_unconnected(session);
    session_await_connect(session);
    metrics_add(per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS, 1);
    return session;
}

struct session *session_ref(struct session *session)
{
    session->references++;
    return session;
}

void session_unref(struct session *session)
{
    if (--session->references)
        return;
    subscribe_fini(session);
    buffer_fini(&session->polling.notices);
    resource_unref(session->pull_point);
    identity_unref(session->identity);
    session->per_loop->bayeux->sessions--;
    free(session);
}

void session_await_connect(struct session *session)
{
    timer_start(session->per_loop->loop, &session->expiry,
                session->per_loop->bayeux->settings->bayeux_session_timeout);
}

void session_note_connect(struct session *session)
{
    timer_stop(session->per_loop->loop, &session->expiry);
    session->per_loop->bayeux->unconnected -= !list_empty(&session->unconnected);
    list_remove(&session->unconnected);
}

bool session_unknown(struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "Unknown client");
}

void session_end(struct session *session)
{
    struct bayeux_loop *per_loop = session->per_loop;
    struct error error;

    session_unknown(&error);
    connect_release(session, "");
    LIST_EACH (link, &session->commands) {
        list_remove(link);
        exchange_settle(CONTAINER_OF(link, struct command, link), &error);
    }
    session->ended = true;
    session_note_connect(session);
    map_remove_text(&per_loop->by_client, session->client);
    map_remove_text(&per_loop->by_pull_point, session->pull_point->id);
    broker_destroy(per_loop->bayeux->wiring->broker, RESOURCE_PULL_POINT, session->pull_point->id,
                   END_REQUESTED, NULL);
    metrics_add(per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS, -1);
    session_unref(session);
}

static void disconnect(struct session *session, struct command *command)
{
    connect_release(session, ",\"advice\":{\"reconnect\":\"none\"}");
    exchange_settle(command, NULL);
    session_end(session);
}

static void run_commands(struct session *session)
{
    static void (*const starts[])(struct session *, struct command *) = {
        [COMMAND_CONNECT] = connect_start,        [COMMAND_SUBSCRIBE] = subscribe_start,
        [COMMAND_UNSUBSCRIBE] = subscribe_cancel, [COMMAND_DISCONNECT] = disconnect,
        [COMMAND_PUBLISH] = publish_start,
    };

    while (!session->busy && !list_empty(&session->commands)) {
        struct command *command = CONTAINER_OF(session->commands.next, struct command, link);

        list_remove(&command->link);
        starts[command->kind](session, command);
    }
}

void session_pause(struct session *session)
{
    session_ref(session)->busy = true;
}

void session_resume(struct session *session)
{
    session->busy = false;
    run_commands(session);
    session_unref(session);
}

struct bayeux_loop *session_home(struct bayeux_loop *origin, struct span client)
{
    /* A string has its two quotes, and a NUL follows the text, so these bytes exist. */
    size_t index = strtoul((char[]){client.data[1], client.data[2], '\0'}, NULL, 16);

    return index < origin->bayeux->loop_count ? &origin->bayeux->loops[index] : origin;
}

void session_receive(struct bayeux_loop *per_loop, struct exchange *exchange)
{
    /* Once its last command is settled the exchange is another loop's, so it is not looked at again. */
    struct command *command = exchange->batch.commands;
    struct span client = exchange->batch.client;
    struct session *session = map_get(&per_loop->by_client, client.data + 1, client.size - 2);

    /* Deliveries need not wait for the client's own publishes to be stored. */
    if (session && exchange->batch.count == 1 && command->kind == COMMAND_CONNECT) {
        connect_start(session, command);
        return;
    }
    for (size_t left = exchange->unsettled; left > 0; command++) {
        struct error error;

        if (command->refused)
            continue;
        left--;
        if (session) {
            list_append(&session->commands, &command->link);
        } else {
            session_unknown(&error);
            exchange_settle(command, &error);
        }
    }
    if (session) {
        run_commands(session_ref(session));
        session_unref(session);
    }
}
