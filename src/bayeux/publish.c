#include "bayeux/publish.h"

#include "bayeux/channel.h"
#include "core/publish.h"
#include "frontend/compose.h"
#include "frontend/publish_access.h"

#include <stdlib.h>

enum {
    MOST_MESSAGES = 1000, /* in one commit */
    MOST_BYTES = 1024 * 1024
};

/* The core takes a publication whole or not at all, and Bayeux answers each message by itself. So a run that
 * is refused is halved, until the message at fault stands alone. */
struct publishing {
    struct publication publication;
    struct session *session;
    size_t count;
    size_t done_count;
    struct command **commands;
    struct message **messages;
};

static struct message *compose(const struct session *session, struct command *command, struct error *error)
{
    const struct namespaces *prefixes = site_prefixes(session->site);
    char *name = span_text(command->channel);
    char *topic = channel_topic(name, prefixes, error);

    free(name);
    if (!topic)
        return NULL;
    char *json = memory_copy(command->data.data, command->data.size);
    const struct message_header header = message_own_header(HEADER_JSON, json);
    const struct message_parts parts = {
        .payload = command->payload.data,
        .payload_size = command->payload.size,
        .topic = topic,
        .headers = &header,
        .header_count = 1,
    };
    struct message *message = message_on_topic(parts, prefixes, NULL);
    buffer_fini(&command->payload);
    free(json);
    free(topic);
    return message;
}

static void admit(struct publishing *publishing, struct command *command)
{
    const struct session *session = publishing->session;
    const struct module_wiring *wiring = session->site->bayeux->wiring;
    struct error error;
    struct message *message = compose(session, command, &error);

    if (message && publish_access_check(wiring, session->identity, &message, 1, &error)) {
        publishing->commands[publishing->count] = command;
        publishing->messages[publishing->count++] = message;
        return;
    }
    metrics_add(wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
    message_unref(message);
    exchange_settle(command, &error);
}

static void publishing_free(struct publishing *publishing)
{
    free(publishing->commands);
    free(publishing->messages);
    free(publishing);
}

static void submit(struct publishing *publishing, size_t count)
{
    publishing->publication.messages = publishing->messages + publishing->done_count;
    publishing->publication.count = count;
    broker_publish(publishing->session->site->bayeux->wiring->broker, &publishing->publication);
}

/* The core has left its marks on the messages, and takes only fresh ones. */
static void submit_half(struct publishing *publishing)
{
    const struct publication *publication = &publishing->publication;

    for (size_t i = 0; i < publication->count; i++) {
        struct message *used = publication->messages[i];

        publication->messages[i] = message_new(&used->parts, NULL, NULL);
        message_unref(used);
    }
    submit(publishing, publication->count / 2);
}

static void on_published(struct completion *completion)
{
    struct publishing *publishing = CONTAINER_OF(completion, struct publishing, publication.completion);
    struct session *session = publishing->session;
    const struct error *error = completion_failed(completion) ? &completion->error : NULL;
    size_t count = publishing->publication.count;

    if (error && count > 1 && error->code != ERROR_UNAVAILABLE) {
        submit_half(publishing);
        return;
    }
    for (size_t i = 0; i < count; i++, publishing->done_count++) {
        message_unref(publishing->messages[publishing->done_count]);
        exchange_settle(publishing->commands[publishing->done_count], error);
    }
    size_t left = publishing->count - publishing->done_count;
    if (left) {
        submit(publishing, left < 2 * count ? left : 2 * count);
        return;
    }
    publishing_free(publishing);
    session_resume(session);
}

static size_t run_length(const struct session *session, const struct command *first)
{
    size_t count = 1;
    size_t bytes = first->payload.size;

    LIST_EACH (link, &session->commands) {
        const struct command *command = CONTAINER_OF(link, struct command, link);

        bytes += command->payload.size;
        if (command->kind != COMMAND_PUBLISH || count == MOST_MESSAGES || bytes > MOST_BYTES)
            break;
        count++;
    }
    return count;
}

void publish_start(struct session *session, struct command *command)
{
    struct publishing *publishing = memory_new(sizeof *publishing);
    size_t length = run_length(session, command);

    publishing->publication.completion =
        (struct completion){.loop = session->site->loop, .done = on_published};
    publishing->session = session;
    publishing->commands = memory_array(length, sizeof(struct command *));
    publishing->messages = memory_array(length, sizeof(struct message *));
    admit(publishing, command);
    while (--length > 0) {
        command = CONTAINER_OF(session->commands.next, struct command, link);
        list_remove(&command->link);
        admit(publishing, command);
    }
    if (!publishing->count) {
        publishing_free(publishing);
        return;
    }
    session_pause(session);
    submit(publishing, publishing->count);
}
