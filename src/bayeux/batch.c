#include "bayeux/batch.h"

#include "bayeux/reply.h"
#include "json/to_xml.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void read_members(struct command *command, struct span message)
{
    const struct {
        const char *name;
        struct span *target;
    } members[] = {
        {"channel", &command->channel},
        {"id", &command->id},
        {"clientId", &command->client},
        {"subscription", &command->subscription},
        {"data", &command->data},
        {"advice", &command->advice},
        {"ext", &command->ext},
        {"supportedConnectionTypes", &command->connection_types},
        {"minimumVersion", &command->minimum_version},
    };

    for (struct span key, value = {0}; span_next(message, &key, &value);)
        for (size_t i = 0; i < COUNT_OF(members); i++)
            if (span_says(key, members[i].name))
                *members[i].target = value;
}

static enum command_kind kind_of(struct span channel)
{
    static const char *const channels[COMMAND_PUBLISH] = {
        "/meta/handshake", "/meta/connect", "/meta/subscribe", "/meta/unsubscribe", "/meta/disconnect",
    };
    enum command_kind kind = 0;

    while (kind < COMMAND_PUBLISH && !span_says(channel, channels[kind]))
        kind++;
    return kind;
}

static bool names_channels(struct span subscription)
{
    struct span item = {0};

    while (span_next(subscription, NULL, &item))
        if (span_kind(item) != SPAN_STRING)
            return false;
    return item.size || span_kind(subscription) == SPAN_STRING;
}

static bool check_shape(const struct command *command, struct error *error)
{
    bool is_subscription = command->kind == COMMAND_SUBSCRIBE || command->kind == COMMAND_UNSUBSCRIBE;
    enum span_kind ext = span_kind(command->ext);

    if (span_kind(command->channel) != SPAN_STRING)
        return error_set(error, ERROR_INVALID, "a message is an object with a string as its channel");
    if (ext != SPAN_ABSENT && ext != SPAN_NULL && ext != SPAN_OBJECT)
        return error_set(error, ERROR_INVALID, "ext must be an object");
    if (is_subscription && !names_channels(command->subscription))
        return error_set(error, ERROR_INVALID, "subscription must be a channel or an array of channels");
    if (command->kind == COMMAND_PUBLISH && !command->data.size)
        return error_set(
            error, ERROR_INVALID,
            "the channel is no meta channel of Bayeux 1.0 and the message has no data to publish");
    return true;
}

static bool check_client(struct batch *batch, const struct command *command, struct error *error)
{
    if (command->kind == COMMAND_HANDSHAKE)
        return batch->count == 1 || error_set(error, ERROR_INVALID, "a handshake must be sent by itself");
    if (span_kind(command->client) != SPAN_STRING)
        return error_set(error, ERROR_NOT_FOUND, "Unknown client. Send the clientId that a handshake gave");
    if (!batch->client.size)
        batch->client = command->client;
    return (batch->client.size == command->client.size &&
            memcmp(batch->client.data, command->client.data, command->client.size) == 0) ||
           error_set(error, ERROR_INVALID, "all messages of a batch must have the same clientId");
}

/* `room` is what is left for the payloads of this batch. */
static void read_command(struct batch *batch, struct command *command, struct span message,
                         const struct settings *settings, size_t *room)
{
    struct error error;

    read_members(command, message);
    command->kind = kind_of(command->channel);
    bool good = check_shape(command, &error) && check_client(batch, command, &error) &&
                (command->kind != COMMAND_PUBLISH ||
                 json_to_xml(&command->payload, command->data, settings, *room, &error));
    /* A payload that failed is charged too, or each message of a batch could cost the whole limit. */
    *room -= command->payload.size < *room ? command->payload.size : *room;
    if (!good) {
        buffer_fini(&command->payload);
        reply_failure(command, &error);
    }
}

bool batch_read(struct batch *batch, const char *data, size_t size, const struct settings *settings,
                struct error *error)
{
    size_t room = (size_t)settings->limits_max_body_size;
    struct span whole;
    struct span message = {0};

    *batch = (struct batch){0};
    buffer_append(&batch->text, data, size);
    if (!span_parse(&whole, buffer_text(&batch->text), batch->text.size, (size_t)settings->limits_max_depth,
                    error))
        return false;

    size_t count = span_kind(whole) == SPAN_OBJECT;
    for (struct span item = {0}; span_next(whole, NULL, &item);)
        count++;
    if (!count)
        return error_set(error, ERROR_INVALID, "send a Bayeux message or an array of at least one");
    if ((int64_t)count > settings->limits_max_messages_per_notify)
        return error_set(error, ERROR_TOO_LARGE,
                         "the batch has %zu messages and limits.max_messages_per_notify allows %" PRId64,
                         count, settings->limits_max_messages_per_notify);

    batch->count = count;
    batch->commands = memory_array(count, sizeof *batch->commands);
    for (size_t i = 0; i < count; i++)
        read_command(batch, &batch->commands[i], span_next(whole, NULL, &message) ? message : whole, settings,
                     &room);
    return true;
}

void batch_fini(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        buffer_fini(&batch->commands[i].payload);
        buffer_fini(&batch->commands[i].reply);
    }
    free(batch->commands);
    buffer_fini(&batch->text);
}

size_t batch_weight(const struct batch *batch)
{
    size_t weight = batch->text.size + batch->count * sizeof *batch->commands;

    for (size_t i = 0; i < batch->count; i++)
        weight += batch->commands[i].payload.size;
    return weight;
}
