#include "bayeux/reply.h"

#include <ctype.h>
#include <string.h>

enum {
    UNKNOWN_CLIENT = 402
};

int reply_status(const struct error *error)
{
    switch (error->code) {
    case ERROR_UNAUTHENTICATED:
        return 401;
    case ERROR_NOT_FOUND:
        return UNKNOWN_CLIENT;
    case ERROR_FORBIDDEN:
        return 403;
    case ERROR_TOPIC_NOT_SUPPORTED:
        return 404;
    case ERROR_TOO_LARGE:
        return 413;
    case ERROR_QUOTA:
        return 429;
    case ERROR_SYSTEM:
        return 500;
    case ERROR_UNAVAILABLE:
    case ERROR_QUEUE_FULL:
        return 503;
    default:
        return 400;
    }
}

static void echo(struct buffer *output, const char *name, struct span value)
{
    if (!value.size)
        return;
    buffer_printf(output, ",\"%s\":", name);
    buffer_append(output, value.data, value.size);
}

static void begin(struct command *command, bool successful)
{
    struct buffer *reply = &command->reply;

    buffer_truncate(reply, 0);
    buffer_append_text(reply, successful ? "{\"successful\":true" : "{\"successful\":false");
    if (span_kind(command->channel) == SPAN_STRING)
        echo(reply, "channel", command->channel);
    echo(reply, "id", command->id);
    if (command->kind != COMMAND_HANDSHAKE && command->kind != COMMAND_PUBLISH)
        echo(reply, "clientId", command->client);
    echo(reply, "subscription", command->subscription);
    command->refused = !successful;
}

void reply_success(struct command *command, const char *members)
{
    begin(command, true);
    buffer_append_text(&command->reply, members);
    buffer_append_byte(&command->reply, '}');
}

/* faye finds no code in an error that has any other character. */
static void write_plainly(struct buffer *output, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-_!~()$@/*.", *text))
            buffer_append_byte(output, *text);
        else if (strchr(":;", *text) && text[1] == ' ')
            buffer_append_text(output, output->data[output->size - 1] == ' ' ? "-" : " -");
        else if (*text != '"' && !strchr(" :", output->data[output->size - 1]))
            buffer_append_byte(output, ' ');
    }
}

static void write_error(struct buffer *output, const struct error *error)
{
    buffer_printf(output, ",\"error\":\"%d::", reply_status(error));
    write_plainly(output, error->text);
    buffer_append_text(output, "\",\"ext\":{\"detail\":");
    span_quote(output, error->text, strlen(error->text));
    buffer_append_byte(output, '}');
}

void reply_failure(struct command *command, const struct error *error)
{
    struct buffer *reply = &command->reply;
    int status = reply_status(error);
    bool may_pass = status == 429 || status >= 500;

    begin(command, false);
    write_error(reply, error);
    if (status == UNKNOWN_CLIENT)
        buffer_append_text(reply, ",\"advice\":{\"reconnect\":\"handshake\",\"interval\":0}");
    else if (command->kind == COMMAND_HANDSHAKE && may_pass)
        buffer_append_text(reply, ",\"advice\":{\"reconnect\":\"handshake\",\"interval\":5000}");
    else if (command->kind == COMMAND_HANDSHAKE)
        buffer_append_text(reply, ",\"advice\":{\"reconnect\":\"none\"}");
    else if (command->kind == COMMAND_CONNECT)
        buffer_append_text(reply, ",\"advice\":{\"reconnect\":\"retry\",\"interval\":1000}");
    buffer_append_byte(reply, '}');
}

void reply_write_refusal(struct buffer *output, const struct error *error)
{
    buffer_append_text(output, "[{\"successful\":false");
    write_error(output, error);
    buffer_append_text(output, "}]");
}
