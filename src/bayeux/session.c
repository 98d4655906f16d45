#include "bayeux/session.h"

#include "bayeux/channel.h"
#include "bayeux/connect.h"
#include "bayeux/publish.h"
#include "bayeux/stored.h"
#include "bayeux/subscribe.h"
#include "core/manage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COPY_LIFETIME = 2000 /* after its last use */
};

/* A wait for the store, on behalf of a stored session. */
struct session_wait {
    struct completion completion;
    struct session *session;
    struct command *command;
};

static void expire(struct session *session)
{
    metrics_add(session->per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS_EXPIRED, 1);
    session_end(session);
}

static void on_expiry(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, expiry);

    if (!session->stored)
        expire(session);
    else if (session->busy || session->polling.pulling_for)
        session_await_connect(session);
    else
        session_end(session);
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

static struct session *allocate(struct bayeux_loop *per_loop)
{
    struct session *session = memory_new(sizeof *session);

    session->per_loop = per_loop;
    session->references = 1;
    session->expiry.fire = on_expiry;
    list_init(&session->commands);
    list_init(&session->unconnected);
    return session;
}

static struct session *copy_new(struct bayeux_loop *per_loop, struct span client)
{
    struct session *session = allocate(per_loop);

    session->stored = true;
    memcpy(session->client, client.data + 1, client.size - 2);
    map_put_text(&per_loop->by_client, session->client, session);
    per_loop->bayeux->copies++;
    session_await_connect(session);
    return session;
}

void session_read_form(struct session *session, const json_t *form)
{
    session->acknowledges = json_is_true(json_object_get(form, "acknowledges"));
    session->alphabet =
        json_is_true(json_object_get(form, "dots")) ? TOPIC_CHANNEL_COMETD : TOPIC_CHANNEL_PORTABLE;
}

struct session *session_new(struct bayeux_loop *per_loop, const struct identity *identity,
                            struct resource *pull_point)
{
    struct session *session = allocate(per_loop);
    json_t *form = resource_form(pull_point);

    session_read_form(session, form);
    json_decref(form);
    (void)snprintf(session->client, sizeof session->client, "%02x", (unsigned)loop_index(per_loop->loop));
    random_id(session->client + 2);
    session->identity = identity_ref(identity);
    session->pull_point = pull_point;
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
    if (session->stored)
        session->per_loop->bayeux->copies--;
    else
        session->per_loop->bayeux->sessions--;
    free(session);
}

void session_add_channel(struct session *session, struct channel *channel)
{
    struct channel *former = map_get_text(&session->channels, channel->name);

    if (former)
        session_remove_channel(session, former);
    map_put_text(&session->channels, channel->name, channel);
    map_put_text(&session->subscriptions, channel->subscription->id, channel);
}

void session_remove_channel(struct session *session, struct channel *channel)
{
    map_remove_text(&session->channels, channel->name);
    map_remove_text(&session->subscriptions, channel->subscription->id);
    channel_free(channel);
}

void session_await_connect(struct session *session)
{
    timer_start(session->per_loop->loop, &session->expiry,
                session->stored ? COPY_LIFETIME
                                : session->per_loop->bayeux->settings->bayeux_session_timeout);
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

static void set_stopping(struct error *error)
{
    error_set(error, ERROR_UNAVAILABLE, "the broker is stopping");
}

void session_explain_end(const struct session *session, struct error *error)
{
    if (session->stored && session->per_loop->stopping)
        set_stopping(error);
    else
        session_unknown(error);
}

void session_end(struct session *session)
{
    struct bayeux_loop *per_loop = session->per_loop;
    struct error error;

    if (session->ended)
        return;
    session_explain_end(session, &error);
    connect_release(session, "");
    LIST_EACH (link, &session->commands) {
        list_remove(link);
        exchange_settle(CONTAINER_OF(link, struct command, link), &error);
    }
    session->ended = true;
    session_note_connect(session);
    map_remove_text(&per_loop->by_client, session->client);
    if (!session->stored) {
        map_remove_text(&per_loop->by_pull_point, session->pull_point->id);
        broker_destroy(per_loop->bayeux->wiring->broker, RESOURCE_PULL_POINT, session->pull_point->id,
                       END_REQUESTED, NULL);
        metrics_add(per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS, -1);
    }
    session_unref(session);
}

static struct completion *begin_wait(struct session *session, struct command *command,
                                     void (*done)(struct completion *completion))
{
    struct session_wait *wait = memory_new(sizeof *wait);

    *wait = (struct session_wait){{.loop = session->per_loop->loop, .done = done}, session, command};
    session_pause(session);
    return &wait->completion;
}

static void on_destroyed(struct completion *completion)
{
    struct session_wait *wait = CONTAINER_OF(completion, struct session_wait, completion);
    bool remains = completion_failed(completion) && completion->error.code != ERROR_NOT_FOUND;

    exchange_settle(wait->command, remains ? &completion->error : NULL);
    if (!remains)
        session_end(wait->session);
    session_resume(wait->session);
    free(wait);
}

static void disconnect(struct session *session, struct command *command)
{
    connect_release(session, ",\"advice\":{\"reconnect\":\"none\"}");
    if (session->stored) {
        broker_destroy(session->per_loop->bayeux->wiring->broker, RESOURCE_PULL_POINT,
                       session->pull_point->id, END_REQUESTED, begin_wait(session, command, on_destroyed));
        return;
    }
    exchange_settle(command, NULL);
    session_end(session);
}

/* The command that it was for is still the first. While the store is away, nobody is called unknown. */
static void on_synced(struct completion *completion)
{
    struct session_wait *wait = CONTAINER_OF(completion, struct session_wait, completion);
    struct session *session = wait->session;

    if (!session->ended && completion_failed(completion)) {
        list_remove(&wait->command->link);
        exchange_settle(wait->command, &completion->error);
    } else if (!session->ended) {
        session->synced = stored_refresh(session);
        if (!session->synced)
            session_end(session);
    }
    session_resume(session);
    free(wait);
}

/* Another node may have just answered the handshake, or a change to the channels. */
static bool must_sync(const struct session *session, const struct command *command)
{
    return session->stored && !session->synced &&
           (!session->pull_point || command->kind == COMMAND_SUBSCRIBE ||
            command->kind == COMMAND_UNSUBSCRIBE);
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

        if (must_sync(session, command)) {
            broker_sync(session->per_loop->bayeux->wiring->broker, begin_wait(session, command, on_synced));
            return;
        }
        session->synced = false;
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

struct bayeux_loop *session_home(struct bayeux *bayeux, const char *client)
{
    return &bayeux->loops[strtoul((char[]){client[0], client[1], '\0'}, NULL, 16) % bayeux->loop_count];
}

/* The session, or a copy that may prove to be of none, or else NULL with the error. */
static struct session *find(struct bayeux_loop *per_loop, struct span client, struct error *error)
{
    struct session *session = map_get(&per_loop->by_client, client.data + 1, client.size - 2);

    if (session && session->stored && session->pull_point && !stored_refresh(session)) {
        session_end(session);
        session_unknown(error);
        return NULL;
    }
    if (session)
        return session;
    if (!stored_is_client(client))
        session_unknown(error);
    else if (per_loop->stopping)
        set_stopping(error);
    else
        return copy_new(per_loop, client);
    return NULL;
}

void session_receive(struct bayeux_loop *per_loop, struct exchange *exchange)
{
    /* Once its last command is settled the exchange is another loop's, so it is not looked at again. */
    struct command *command = exchange->batch.commands;
    struct error error;
    struct session *session = find(per_loop, exchange->batch.client, &error);

    /* Deliveries need not wait for the client's own publishes to be stored. */
    if (session && session->pull_point && exchange->batch.count == 1 && command->kind == COMMAND_CONNECT) {
        connect_start(session, command);
        return;
    }
    for (size_t left = exchange->unsettled; left > 0; command++) {
        if (command->refused)
            continue;
        left--;
        if (session)
            list_append(&session->commands, &command->link);
        else
            exchange_settle(command, &error);
    }
    if (session) {
        run_commands(session_ref(session));
        session_unref(session);
    }
}
