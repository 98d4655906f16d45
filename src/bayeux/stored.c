#include "bayeux/stored.h"

#include "auth/secret.h"
#include "base/log.h"
#include "base/text.h"
#include "bayeux/channel.h"
#include "bayeux/connect.h"
#include "core/manage.h"
#include "core/publish.h"

#include <stdlib.h>
#include <string.h>

#define NOTICE_PAYLOAD "<Unsubscribed xmlns=\"urn:wsnd:bayeux:1\"/>"

enum {
    ID_LENGTH = RANDOM_ID_SIZE - 1,
    NOTICE_LOG_INTERVAL = 10000
};

struct cancellation {
    struct completion completion;
    struct bayeux_loop *per_loop;
    char subscription[RANDOM_ID_SIZE];
    void (*done)(void *context, const struct error *error);
    void *context;
};

struct notice {
    struct publication publication;
    struct message *message;
    char pull_point[RANDOM_ID_SIZE];
};

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

void stored_describe(json_t *record, const struct settings *settings, const char *peer,
                     char secret[RANDOM_ID_SIZE])
{
    char hash[SECRET_HEX_SIZE];

    random_id(secret);
    secret_fingerprint(hash, (const char *const[]){secret, NULL});
    json_object_set_new(record, "idle_timeout", json_integer(settings->bayeux_session_timeout));
    json_object_update_new(json_object_get(record, "form"),
                           json_pack("{ss ss*}", "secret_hash", hash, "peer", peer));
    json_object_update_new(
        json_object_get(record, "policy"),
        json_pack("{ss ss}", "EventReliability", "Persistent", "ConnectionReliability", "Persistent"));
}

bool stored_is_client(struct span client)
{
    return client.size == 2 * ID_LENGTH + 2 && strspn(client.data + 1, "0123456789abcdef") == client.size - 2;
}

static bool log_in(struct session *session, struct resource *pull_point)
{
    json_t *form = resource_form(pull_point);
    const char *wanted = text_in(form, "secret_hash");
    char hash[SECRET_HEX_SIZE];

    secret_fingerprint(hash, (const char *const[]){session->client + ID_LENGTH, NULL});
    bool is_right = wanted && secret_equal(wanted, hash);
    if (is_right) {
        session->pull_point = resource_ref(pull_point);
        session->identity =
            identity_new(session->per_loop->bayeux->wiring->auth, pull_point->owner, text_in(form, "peer"));
        session_read_form(session, form);
    }
    json_decref(form);
    return is_right;
}

/* NULL for a subscription that is no channel, or one whose name today's prefixes cannot read. */
static struct channel *read_channel(struct session *session, struct resource *subscription)
{
    json_t *form = resource_form(subscription);
    const char *name = text_in(form, "channel");
    struct error error;
    struct channel *channel = name ? channel_new(name, bayeux_prefixes(session->per_loop), &error) : NULL;

    if (channel)
        channel->subscription = resource_ref(subscription);
    json_decref(form);
    return channel;
}

/* Two nodes can take a subscribe to one channel at the same moment. All agree on which one stays. */
static void add_channel(struct session *session, struct channel *channel)
{
    struct channel *rival = map_get_text(&session->channels, channel->name);
    bool loses = rival && strcmp(rival->subscription->id, channel->subscription->id) < 0;

    if (rival)
        stored_cancel(session, loses ? channel : rival, NULL, NULL);
    if (loses)
        channel_free(channel);
    else
        session_add_channel(session, channel);
}

static void refresh_channels(struct session *session)
{
    struct resource_list sources =
        broker_list_sources(session->per_loop->bayeux->wiring->broker, session->pull_point);
    struct map present = {0};

    for (size_t i = 0; i < sources.count; i++)
        if (!map_get_text(&session->per_loop->cancelled, sources.items[i]->id))
            map_put_text(&present, sources.items[i]->id, sources.items[i]);
    MAP_EACH (entry, &session->subscriptions)
        if (!map_remove_text(&present, entry->key))
            session_remove_channel(session, entry->value);
    MAP_EACH (entry, &present) {
        struct channel *channel = read_channel(session, entry->value);

        if (channel)
            add_channel(session, channel);
    }
    map_fini(&present, NULL);
    resource_list_fini(&sources);
}

bool stored_refresh(struct session *session)
{
    struct broker *broker = session->per_loop->bayeux->wiring->broker;
    char id[RANDOM_ID_SIZE] = {0};

    memcpy(id, session->client, ID_LENGTH);
    struct resource *pull_point = broker_find(broker, RESOURCE_PULL_POINT, id, NULL);
    bool exists = pull_point && (session->pull_point || log_in(session, pull_point));
    resource_unref(pull_point);
    if (!exists)
        return false;
    if (!identity_may_manage(session->identity, session->pull_point->owner)) {
        broker_destroy(broker, RESOURCE_PULL_POINT, id, END_REQUESTED, NULL);
        return false;
    }
    refresh_channels(session);
    return true;
}

static void on_cancelled(struct completion *completion)
{
    struct cancellation *cancellation = CONTAINER_OF(completion, struct cancellation, completion);
    bool remains = completion_failed(completion) && completion->error.code != ERROR_NOT_FOUND;

    map_remove_text(&cancellation->per_loop->cancelled, cancellation->subscription);
    if (cancellation->done)
        cancellation->done(cancellation->context, remains ? &completion->error : NULL);
    free(cancellation);
}

void stored_cancel(struct session *session, const struct channel *channel,
                   void (*done)(void *context, const struct error *error), void *context)
{
    struct bayeux_loop *per_loop = session->per_loop;
    struct cancellation *cancellation = memory_new(sizeof *cancellation);

    *cancellation = (struct cancellation){.completion = {.loop = per_loop->loop, .done = on_cancelled},
                                          .per_loop = per_loop,
                                          .done = done,
                                          .context = context};
    memcpy(cancellation->subscription, channel->subscription->id, RANDOM_ID_SIZE);
    map_put_text(&per_loop->cancelled, cancellation->subscription, cancellation);
    broker_destroy(per_loop->bayeux->wiring->broker, RESOURCE_SUBSCRIPTION, cancellation->subscription,
                   END_REQUESTED, &cancellation->completion);
}

static void on_notice_stored(struct completion *completion)
{
    static struct log_gate gate;
    struct notice *notice = CONTAINER_OF(completion, struct notice, publication.completion);

    if (completion_failed(completion) && completion->error.code != ERROR_NOT_FOUND &&
        log_gate_pass(&gate, NOTICE_LOG_INTERVAL))
        log_warning("Bayeux session %.8s is not told that one of its channels has ended: %s",
                    notice->pull_point, completion->error.text);
    message_unref(notice->message);
    free(notice);
}

static void send_notice(const struct bayeux_loop *per_loop, const char *pull_point, const char *channel,
                        enum end_reason reason)
{
    struct notice *notice = memory_new(sizeof *notice);
    struct buffer text = {0};

    connect_write_unsubscribed(&text, channel, reason);
    const struct message_header header = message_own_header(HEADER_JSON, text.data);
    notice->message = message_new(&(struct message_parts){.payload = NOTICE_PAYLOAD,
                                                          .payload_size = sizeof NOTICE_PAYLOAD - 1,
                                                          .headers = &header,
                                                          .header_count = 1},
                                  NULL, NULL);
    buffer_fini(&text);
    memcpy(notice->pull_point, pull_point, sizeof notice->pull_point);
    notice->publication =
        (struct publication){.completion = {.loop = per_loop->loop, .done = on_notice_stored},
                             .messages = &notice->message,
                             .count = 1,
                             .pull_point = notice->pull_point};
    broker_publish(per_loop->bayeux->wiring->broker, &notice->publication);
}

void stored_ended(struct bayeux_loop *per_loop, const struct resource *resource, enum end_reason reason)
{
    const char *pull_point = resource->pull_point ? resource->pull_point : resource->id;

    if (!resource->ends_quietly || session_home(per_loop->bayeux, pull_point) != per_loop ||
        reason == END_PULL_POINT_GONE || map_get_text(&per_loop->cancelled, resource->id))
        return;
    json_t *form = resource_form(resource);
    if (text_in(form, "channel"))
        send_notice(per_loop, pull_point, text_in(form, "channel"), reason);
    else if (text_in(form, "secret_hash") && reason == END_EXPIRED)
        metrics_add(per_loop->bayeux->wiring->metrics, METRIC_BAYEUX_SESSIONS_EXPIRED, 1);
    json_decref(form);
}
