#include "bayeux/publish.h"

#include "bayeux/channel.h"
#include "frontend/compose.h"
#include "frontend/publish_access.h"
#include "frontend/publish_each.h"

#include <stdlib.h>

enum {
    MOST_MESSAGES = 1000, /* in one commit */
    MOST_BYTES = 1024 * 1024
};

/* A run of publish commands, each of which Bayeux answers by itself. */
struct publishing {
    struct publish_each each;
    struct session *session;
    struct command **commands; /* one for each message */
};

static struct message *compose(const struct session *session, struct command *command, struct error *error)
{
    const struct namespaces *prefixes = bayeux_prefixes(session->per_loop);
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
    const struct module_wiring *wiring = session->per_loop->bayeux->wiring;
    struct error error;
    struct message *message = compose(session, command, &error);

    if (message && publish_access_check(wiring, session->identity, &message, 1, &error)) {
        publishing->commands[publishing->each.count] = command;
        publishing->each.messages[publishing->each.count++] = message;
        return;
    }
    metrics_add(wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
    message_unref(message);
    exchange_settle(command, &error);
}

static void publishing_free(struct publishing *publishing)
{
    free(publishing->commands);
    free(publishing->each.messages);
    free(publishing);
}

static bool may_pass(struct publish_each *each, const struct error *error, size_t count)
{
    (void)each, (void)count;
    return error->code == ERROR_UNAVAILABLE;
}

static void on_settled(struct publish_each *each, size_t first, size_t count, const struct error *error)
{
    const struct publishing *publishing = CONTAINER_OF(each, struct publishing, each);

    for (size_t i = first; i < first + count; i++) {
        message_unref(each->messages[i]);
        exchange_settle(publishing->commands[i], error);
    }
}

static void on_done(struct publish_each *each)
{
    struct publishing *publishing = CONTAINER_OF(each, struct publishing, each);
    struct session *session = publishing->session;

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

    publishing->each = (struct publish_each){.wiring = session->per_loop->bayeux->wiring,
                                             .loop = session->per_loop->loop,
                                             .messages = memory_array(length, sizeof(struct message *)),
                                             .publisher = identity_account(session->identity),
                                             .may_pass = may_pass,
                                             .settled = on_settled,
                                             .done = on_done};
    publishing->session = session;
    publishing->commands = memory_array(length, sizeof(struct command *));
    admit(publishing, command);
    while (--length > 0) {
        command = CONTAINER_OF(session->commands.next, struct command, link);
        list_remove(&command->link);
        admit(publishing, command);
    }
    if (!publishing->each.count) {
        publishing_free(publishing);
        return;
    }
    session_pause(session);
    publish_each_start(&publishing->each);
}
