/* publish and current. */
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "filter/structured.h"
#include "soap/http_binding.h"
#include "topic/key.h"
#include "wsn/paths.h"
#include "wsnctl/flags.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "wsnctl/payload.h"
#include "xml/capture.h"

#include <stdlib.h>
#include <string.h>

enum {
    IDEMPOTENT_ATTEMPTS = 6,
    FIRST_RETRY = 250,
    LONGEST_RETRY = 4000
};

struct publishing {
    struct session *session;
    char *key;
    struct topic_spelling spelling;
    struct buffer declarations;
    struct structured_field *fields;
    size_t field_count;
    struct message **messages;
    size_t count;
    struct buffer delivery; /* the header */
};

static void publishing_fini(struct publishing *publishing)
{
    free(publishing->key);
    topic_spelling_fini(&publishing->spelling);
    buffer_fini(&publishing->declarations);
    for (size_t i = 0; i < publishing->field_count; i++)
        free((char *)publishing->fields[i].name);
    free(publishing->fields);
    for (size_t i = 0; i < publishing->count; i++)
        message_unref(publishing->messages[i]);
    free(publishing->messages);
    buffer_fini(&publishing->delivery);
}

static bool read_topic(struct publishing *publishing, const char *text, struct error *error)
{
    if (!*text)
        return true;
    if (strchr(text, '<'))
        return error_set(error, ERROR_INVALID, "the topic comes before the payload; '' is no topic");
    json_t *part = flags_topic(publishing->session, text, error);
    if (!part)
        return false;
    struct namespaces *used = namespaces_from_json(json_object_get(part, "namespaces"), error);
    const struct topic_source source = {.dialect = json_string_value(json_object_get(part, "dialect")),
                                        .text = json_string_value(json_object_get(part, "text")),
                                        .namespaces = used};
    publishing->key = topic_key_parse(&source, &publishing->spelling, NULL, error);
    if (publishing->key)
        namespaces_write(publishing->spelling.namespaces, &publishing->declarations);
    namespaces_unref(used);
    json_decref(part);
    return publishing->key != NULL;
}

static bool read_fields(struct publishing *publishing, struct error *error)
{
    const char *field;
    for (size_t cursor = 0; (field = arguments_next(publishing->session->arguments, "--field", &cursor));) {
        const char *equals = strchr(field, '=');
        if (!equals || equals == field)
            return error_set(error, ERROR_INVALID, "--field needs NAME=VALUE, such as price=126");
        publishing->fields[publishing->field_count++] =
            (struct structured_field){text_trimmed(field, (size_t)(equals - field)), equals + 1};
    }
    return true;
}

static bool is_structured(const struct arguments *arguments)
{
    return arguments_have(arguments, "--field") || arguments_have(arguments, "--domain-name") ||
           arguments_have(arguments, "--type-name") || arguments_have(arguments, "--event-name");
}

/* `payload` is the body of a structured event, which may be NULL, or else the whole. */
static void add_message(struct publishing *publishing, const char *payload)
{
    const struct arguments *arguments = publishing->session->arguments;
    struct buffer structured = {0};
    if (!payload || is_structured(arguments)) {
        const struct structured_event event = {.domain_name = arguments_value(arguments, "--domain-name"),
                                               .type_name = arguments_value(arguments, "--type-name"),
                                               .event_name = arguments_value(arguments, "--event-name"),
                                               .filterable_data = publishing->fields,
                                               .filterable_data_count = publishing->field_count,
                                               .body = payload};
        structured_event_write(&event, &structured);
    } else {
        buffer_append_text(&structured, payload);
    }
    const struct message_parts parts = {.payload = structured.data,
                                        .payload_size = structured.size,
                                        .topic = publishing->key,
                                        .topic_text = publishing->spelling.text,
                                        .topic_declarations = publishing->declarations.data,
                                        .producer = arguments_value(arguments, "--producer")};
    publishing->messages[publishing->count++] = message_new(&parts, NULL, NULL);
    buffer_fini(&structured);
}

static bool add_payload_take(struct publishing *publishing, char *payload)
{
    if (!payload)
        return false;
    add_message(publishing, payload);
    free(payload);
    return true;
}

static bool read_messages(struct publishing *publishing, struct error *error)
{
    struct session *session = publishing->session;
    for (const char *const *word = session->arguments->words + 1; *word; word++)
        if (!add_payload_take(publishing, payload_of_argument(session, *word, error)))
            return false;
    const char *path;
    for (size_t cursor = 0; (path = arguments_next(session->arguments, "--file", &cursor));)
        if (!add_payload_take(publishing, payload_of_file(session, path, error)))
            return false;

    if (publishing->count == 0 && is_structured(session->arguments))
        add_message(publishing, NULL);
    if (publishing->count > 0)
        return true;
    if (input_is_terminal())
        output_notice("type the payload, and end it with Ctrl-D");
    return add_payload_take(publishing, payload_of_file(session, "-", error));
}

static bool read_delivery(struct publishing *publishing, struct error *error)
{
    struct buffer qualities = {0};
    bool sound = flags_qualities(publishing->session, &qualities, error);
    if (arguments_have(publishing->session->arguments, "--idempotent"))
        buffer_append_text(&qualities, "<qos:Idempotent>true</qos:Idempotent>");
    if (qualities.size > 0)
        buffer_printf(&publishing->delivery,
                      "<qos:Delivery xmlns:qos=\"" QOS_NAMESPACE "\">%s</qos:Delivery>", qualities.data);
    buffer_fini(&qualities);
    return sound;
}

static bool send_messages(struct publishing *publishing, struct error *error)
{
    struct session *session = publishing->session;
    const char *to = arguments_value(session->arguments, "--to");
    char *address = to ? session_address(session, to, WSN_REGISTRATIONS_PATH) : NULL;
    struct client_request request = *session_request(session, address);
    free(address);

    char fresh_id[HTTP_BINDING_ID_SIZE];
    http_binding_new_id(fresh_id);
    const char *given_id = arguments_value(session->arguments, "--message-id");
    request.message_id = given_id ? given_id : fresh_id;
    request.headers = publishing->delivery.data;

    unsigned attempts = arguments_have(session->arguments, "--idempotent") ? IDEMPOTENT_ATTEMPTS : 1;
    for (unsigned attempt = 1; !session_confirm(
             session, client_notify(&request, publishing->messages, publishing->count, NULL), error);
         attempt++) {
        if (attempt == attempts || (error->code != ERROR_UNAVAILABLE && error->code != ERROR_QUOTA))
            return false;
        output_notice("trying again: %s", error->text);
        session_sleep(session, random_backoff(attempt, FIRST_RETRY, LONGEST_RETRY));
    }
    if (session->json)
        output_json_take(json_pack("{sI ss?}", "published", (json_int_t)publishing->count, "message_id",
                                   request.message_id));
    return true;
}

static bool run_publish(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    size_t room = arguments->word_count + arguments->flag_count;
    struct publishing publishing = {.session = session,
                                    .fields = memory_array(room, sizeof(struct structured_field)),
                                    .messages = memory_array(room, sizeof(struct message *))};
    bool done = read_fields(&publishing, error) && read_delivery(&publishing, error) &&
                read_topic(&publishing, arguments->words[0], error) && read_messages(&publishing, error) &&
                send_messages(&publishing, error);
    publishing_fini(&publishing);
    return done;
}

static void print_current(const struct session *session, const struct xml_element *payload)
{
    if (!session->json) {
        output_element(NULL, payload);
        return;
    }
    struct buffer text = {0};
    xml_capture_payload(&text, payload);
    output_json_take(json_pack("{ss ss}", "topic", session->arguments->words[0], "payload", text.data));
    buffer_fini(&text);
}

static bool run_current(struct session *session, struct error *error)
{
    json_t *topic = flags_topic(session, session->arguments->words[0], error);
    struct client_reply *reply =
        topic
            ? session_wait(session, client_get_current_message(session_request(session, NULL), topic), error)
            : NULL;
    const struct xml_element *payload = reply ? xml_first_child(reply->envelope.operation) : NULL;
    bool found = payload != NULL;
    if (found)
        print_current(session, payload);
    else if (reply)
        error_set(error, ERROR_NOT_FOUND, "the topic has no current message");
    client_reply_free(reply);
    json_decref(topic);
    return found;
}

static const struct flag publish_flags[] = {
    {"--file", "FILE", "Take a payload from this file, in any encoding", true},
    {"--field", "NAME=VALUE", "Build a structured event with this filterable field", true},
    {"--domain-name", "TEXT", "The structured event's domain", false},
    {"--type-name", "TEXT", "Its type", false},
    {"--event-name", "TEXT", "Its name", false},
    {"--producer", "ADDRESS", "The ProducerReference", false},
    {"--to", "ADDRESS", "Send to a registration (or its ID) or a pull point instead", false},
    {"--idempotent", NULL, "Have the broker ignore a repeat, and try again while it is away", false},
    {"--message-id", "ID", "The wsa:MessageID, by which --idempotent knows a repeat", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "publish",
        .synopsis = "TOPIC [PAYLOAD...]",
        .fewest = 1,
        .most = COMMAND_ANY_NUMBER,
        .summary = "Publish events on a topic",
        .details =
            "A payload is one XML element. With none, and no --file or --field, it is read from standard\n"
            "input. Several go in one Notify, which is taken or refused whole. The topic '' is no topic.\n",
        .examples = "wsnctl publish m:Quotes/ACME '<price>125</price>'\n"
                    "wsnctl publish m:Orders --file order.xml --priority 5 --timeout 10m\n"
                    "wsnctl publish m:Quotes/ACME --field symbol=ACME --field price=126\n",
        .flags = {publish_flags, quality_flags},
        .run = run_publish,
    },
    {
        .name = "current",
        .synopsis = "TOPIC",
        .fewest = 1,
        .most = 1,
        .summary = "Print the last payload that was published on a topic",
        .examples = "wsnctl current m:Quotes/ACME\n",
        .run = run_current,
    },
    {0},
};

const struct command_group message_commands = {"Publishing", commands};
