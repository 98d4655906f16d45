#include "bayeux/subscribe.h"

#include "bayeux/connect.h"
#include "bayeux/filter.h"
#include "bayeux/stored.h"
#include "core/manage.h"

#include <inttypes.h>
#include <stdlib.h>

/* New channels come first. The core can refuse those one by one, and they can be undone; changing a filter
 * cannot be, but fails for the first channel or for none. */
struct subscribing {
    struct resource_result result;
    struct session *session;
    struct command *command;
    json_t *parts;
    char *since;
    struct map wanted; /* channels, by name */
    struct channel **order;
    size_t new_count;
    size_t done_count;
};

/* An unsubscribe of a stored session, until the store has ended each of its channels. */
struct unsubscribing {
    struct session *session;
    struct command *command;
    size_t waiting;
    struct error error;
};

static void take_next(struct subscribing *subscribing);

static struct broker *broker_of(const struct session *session)
{
    return session->per_loop->bayeux->wiring->broker;
}

/* Steps through one name or an array of them. */
static bool next_name(struct span subscription, struct span *name)
{
    if (span_kind(subscription) == SPAN_ARRAY)
        return span_next(subscription, NULL, name);
    bool is_first = !name->size;
    *name = subscription;
    return is_first;
}

static void free_channel(void *channel)
{
    channel_free(channel);
}

static void destroy(struct session *session, const struct channel *channel)
{
    if (session->stored)
        stored_cancel(session, channel, NULL, NULL);
    else
        broker_destroy(broker_of(session), RESOURCE_SUBSCRIPTION, channel->subscription->id, END_REQUESTED,
                       NULL);
}

static void report_end(struct session *session, struct channel *channel, enum end_reason reason)
{
    connect_tell_unsubscribed(session, channel->name, reason);
    session_remove_channel(session, channel);
}

static void adopt(struct session *session, struct channel *channel)
{
    session_add_channel(session, channel);
    if (session->stored)
        return;

    /* If it has ended already, nobody was there to hear of it. */
    struct resource *found =
        broker_find(broker_of(session), RESOURCE_SUBSCRIPTION, channel->subscription->id, NULL);
    if (!found)
        report_end(session, channel, END_REQUESTED);
    resource_unref(found);
}

static void finish(struct subscribing *subscribing, const struct error *error)
{
    struct session *session = subscribing->session;

    for (size_t i = 0; i < subscribing->done_count && i < subscribing->new_count; i++) {
        struct channel *channel = subscribing->order[i];

        if (error)
            destroy(session, channel);
        else
            adopt(session, map_remove_text(&subscribing->wanted, channel->name));
    }
    exchange_settle(subscribing->command, error);
    map_fini(&subscribing->wanted, free_channel);
    json_decref(subscribing->parts);
    free(subscribing->since);
    free(subscribing->order);
    free(subscribing);
}

static void finish_later(struct subscribing *subscribing, const struct error *error)
{
    struct session *session = subscribing->session;

    finish(subscribing, error);
    session_resume(session);
}

static void on_taken(struct completion *completion)
{
    struct subscribing *subscribing = CONTAINER_OF(completion, struct subscribing, result.completion);
    struct channel *channel = subscribing->order[subscribing->done_count];
    struct error *error = completion_failed(completion) ? &completion->error : NULL;

    identity_audit(subscribing->session->identity, "Subscribe", channel->name, error);
    if (error && error->code == ERROR_NOT_FOUND && !subscribing->session->ended)
        error->code = ERROR_UNAVAILABLE; /* a subscription ended meanwhile; the client is still known */
    if (error) {
        finish_later(subscribing, error);
        return;
    }
    channel->subscription = subscribing->result.resource;
    subscribing->done_count++;
    take_next(subscribing);
}

static void take_next(struct subscribing *subscribing)
{
    struct session *session = subscribing->session;
    struct error error;

    if (session->ended) {
        session_explain_end(session, &error);
        finish_later(subscribing, &error);
        return;
    }
    if (subscribing->done_count == subscribing->wanted.count) {
        finish_later(subscribing, NULL);
        return;
    }
    const struct channel *channel = subscribing->order[subscribing->done_count];
    const struct channel *existing = map_get_text(&session->channels, channel->name);
    json_t *filter = filter_for_channel(channel, subscribing->parts, bayeux_prefixes(session->per_loop));

    subscribing->result.completion.done = on_taken;
    if (existing) {
        broker_update_take(broker_of(session), RESOURCE_SUBSCRIPTION, existing->subscription->id,
                           json_pack("{so}", "filter", filter), &subscribing->result);
        return;
    }
    /* A topic deletion may have taken a channel away since the order was made. */
    if (subscribing->done_count >= subscribing->new_count) {
        json_decref(filter);
        error_set(&error, ERROR_UNAVAILABLE, "the subscription to %.200s has just ended", channel->name);
        finish_later(subscribing, &error);
        return;
    }
    json_t *record =
        json_pack("{ss* ss so s{ss} s{sb ss}}", "owner", identity_name(session->identity), "pull_point",
                  session->pull_point->id, "filter", filter, "policy", "DiscardPolicy", "FifoOrder", "form",
                  "bayeux", true, "channel", channel->name);
    if (subscribing->since)
        json_object_set_new(json_object_get(record, "policy"), "StartFrom", json_string(subscribing->since));
    broker_create_take(broker_of(session), RESOURCE_SUBSCRIPTION, record, &subscribing->result);
}

static void on_synced(struct completion *completion)
{
    struct subscribing *subscribing = CONTAINER_OF(completion, struct subscribing, result.completion);

    if (completion_failed(completion))
        finish_later(subscribing, &completion->error);
    else
        take_next(subscribing);
}

static bool add_wanted(struct subscribing *subscribing, struct span name, struct error *error)
{
    struct session *session = subscribing->session;
    int64_t most = session->per_loop->bayeux->settings->bayeux_max_channels;
    char *text = span_text(name);
    struct channel *channel = channel_new(text, bayeux_prefixes(session->per_loop), error);

    free(text);
    if (!channel)
        return false;
    struct channel *repeated = map_put_text(&subscribing->wanted, channel->name, channel);
    subscribing->new_count += !repeated && !map_get_text(&session->channels, channel->name);
    channel_free(repeated);
    if ((int64_t)(session->channels.count + subscribing->new_count) > most)
        return error_set(error, ERROR_QUOTA,
                         "bayeux.max_channels allows a client %" PRId64 " subscriptions; use a wildcard",
                         most);
    return identity_require_subscribe(session->identity, channel->topics, error);
}

static bool read_since(struct subscribing *subscribing, struct error *error)
{
    struct span since = span_member(subscribing->command->ext, "since");

    subscribing->since = span_text(since);
    if (!subscribing->since)
        return span_kind(since) <= SPAN_NULL ||
               error_set(error, ERROR_INVALID,
                         "ext.since must be a string: Earliest, a time, or the id of a message");
    return subscribing->new_count == subscribing->wanted.count ||
           error_set(error, ERROR_INVALID,
                     "ext.since is for a new subscription; unsubscribe from the channel first");
}

static bool prepare(struct subscribing *subscribing, struct error *error)
{
    const struct session *session = subscribing->session;

    for (struct span name = {0}; next_name(subscribing->command->subscription, &name);)
        if (!add_wanted(subscribing, name, error))
            return false;

    size_t next_new = 0;
    size_t next_existing = subscribing->new_count;
    subscribing->order = memory_array(subscribing->wanted.count, sizeof(struct channel *));
    MAP_EACH (entry, &subscribing->wanted)
        subscribing->order[map_get_text(&session->channels, entry->key) ? next_existing++ : next_new++] =
            entry->value;
    subscribing->parts =
        filter_from_ext(subscribing->command->ext, bayeux_prefixes(session->per_loop), error);
    return subscribing->parts && read_since(subscribing, error);
}

void subscribe_start(struct session *session, struct command *command)
{
    struct subscribing *subscribing = memory_new(sizeof *subscribing);
    struct error error;

    subscribing->session = session;
    subscribing->command = command;
    subscribing->result.completion = (struct completion){.loop = session->per_loop->loop, .done = on_synced};
    if (!prepare(subscribing, &error)) {
        finish(subscribing, &error);
        return;
    }
    session_pause(session);
    if (broker_is_shared(broker_of(session)) && !session->stored)
        broker_sync(broker_of(session), &subscribing->result.completion);
    else
        completion_post(&subscribing->result.completion, NULL);
}

/* A channel that the session lacks is no error, but one that nobody could have is. */
static bool check_names(const struct session *session, struct span subscription, struct error *error)
{
    for (struct span name = {0}; next_name(subscription, &name);) {
        char *text = span_text(name);
        bool is_known = map_get_text(&session->channels, text) != NULL;
        struct channel *channel =
            is_known ? NULL : channel_new(text, bayeux_prefixes(session->per_loop), error);

        free(text);
        if (!is_known && !channel)
            return false;
        channel_free(channel);
    }
    return true;
}

static void on_cancelled(void *context, const struct error *error)
{
    struct unsubscribing *unsubscribing = context;

    if (error)
        unsubscribing->error = *error;
    if (--unsubscribing->waiting)
        return;
    exchange_settle(unsubscribing->command,
                    unsubscribing->error.code == ERROR_NONE ? NULL : &unsubscribing->error);
    session_resume(unsubscribing->session);
    free(unsubscribing);
}

void subscribe_cancel(struct session *session, struct command *command)
{
    struct error error;

    if (!check_names(session, command->subscription, &error)) {
        exchange_settle(command, &error);
        return;
    }
    struct unsubscribing *unsubscribing = memory_new(sizeof *unsubscribing);
    *unsubscribing = (struct unsubscribing){.session = session, .command = command};
    for (struct span name = {0}; next_name(command->subscription, &name);) {
        char *text = span_text(name);
        struct channel *channel = map_get_text(&session->channels, text);

        if (channel) {
            identity_audit(session->identity, "Unsubscribe", text, NULL);
            unsubscribing->waiting += session->stored;
            if (session->stored)
                stored_cancel(session, channel, on_cancelled, unsubscribing);
            else
                destroy(session, channel);
            session_remove_channel(session, channel);
        }
        free(text);
    }
    if (unsubscribing->waiting) {
        session_pause(session);
        return;
    }
    free(unsubscribing);
    exchange_settle(command, NULL);
}

void subscribe_ended(struct session *session, const struct resource *subscription, enum end_reason reason)
{
    struct channel *channel = map_get_text(&session->subscriptions, subscription->id);

    if (!channel || reason == END_PULL_POINT_GONE)
        return;
    report_end(session, channel, reason);
}

void subscribe_fini(struct session *session)
{
    map_fini(&session->subscriptions, NULL);
    map_fini(&session->channels, free_channel);
}
