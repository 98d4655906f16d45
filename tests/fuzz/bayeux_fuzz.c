/* A Bayeux batch: its JSON, the XML made from that, its channels and filters, and the replies. */
#include "bayeux/filter.h"
#include "bayeux/reply.h"

#include <assert.h>
#include <libxml/parser.h>
#include <stdlib.h>
#include <string.h>

enum {
    ANY_DEPTH = 4096
};

static bool is_json(const char *text, size_t size)
{
    struct span value;

    return span_parse(&value, text, size, ANY_DEPTH, NULL);
}

/* jansson takes less than RFC 8259 allows, and stops at a NUL; otherwise the two must agree. */
static void compare_with_jansson(const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    size_t mark = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; /* jansson takes no byte order mark */
    json_error_t problem;
    json_t *theirs =
        json_loadb(text + mark, size - mark, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);
    struct span ours;
    bool accepted = span_parse(&ours, text, size, ANY_DEPTH, NULL);

    assert(accepted || !theirs || memchr(text, '\0', size));
    assert(!accepted || theirs || json_error_code(&problem) == json_error_numeric_overflow ||
           json_error_code(&problem) == json_error_stack_overflow || strstr(text, "\\u"));
    if (accepted && json_is_string(theirs))
        assert(span_says(ours, json_string_value(theirs)));
    json_decref(theirs);
    free(text);
}

static void check_channel(const char *name, const struct command *command, const struct namespaces *prefixes)
{
    struct channel *channel = channel_new(name, prefixes, NULL);
    json_t *parts = filter_from_ext(command->ext, prefixes, NULL);
    char *published = span_text(command->channel);
    char *topic = published ? channel_topic(published, prefixes, NULL) : NULL;

    if (channel && parts)
        json_decref(filter_for_channel(channel, parts, prefixes));
    if (channel && topic && topic_expression_matches(channel->topics, topic)) {
        struct buffer delivered = {0};

        /* The name under which it arrives is one that the client listens to. */
        channel_name_topic(&delivered, channel, topic, prefixes, TOPIC_CHANNEL_PORTABLE);
        assert(strncmp(delivered.data, name, channel->stem_size) == 0);
        buffer_fini(&delivered);
    }
    free(topic);
    free(published);
    json_decref(parts);
    channel_free(channel);
}

static void check_command(struct command *command, const struct namespaces *prefixes)
{
    char *subscription = span_text(command->subscription);

    if (command->payload.size) {
        xmlDoc *document = xmlReadMemory(command->payload.data, (int)command->payload.size, NULL, "UTF-8", 0);

        assert(document);
        xmlFreeDoc(document);
    }
    if (subscription) {
        struct buffer quoted = {0};

        span_quote(&quoted, subscription, strlen(subscription));
        assert(is_json(quoted.data, quoted.size) && span_says(span_at(quoted.data), subscription));
        buffer_fini(&quoted);
        check_channel(subscription, command, prefixes);
    }
    assert(span_count(span_member(command->advice, "timeout")) >= -1);
    if (!command->refused)
        reply_success(command, "");
    assert(is_json(command->reply.data, command->reply.size));
    free(subscription);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct settings settings = {.limits_max_body_size = 8192,
                                      .limits_max_depth = 32,
                                      .limits_max_payload_nodes = 256,
                                      .limits_max_messages_per_notify = 16};
    struct namespaces *prefixes = namespaces_with(NULL, "m", "urn:example:market");
    struct buffer refusal = {0};
    struct batch batch;
    struct error error;

    compare_with_jansson(data, size);
    if (!batch_read(&batch, (const char *)data, size, &settings, &error)) {
        reply_write_refusal(&refusal, &error);
        assert(is_json(refusal.data, refusal.size));
    }
    for (size_t i = 0; i < batch.count; i++)
        check_command(&batch.commands[i], prefixes);
    batch_fini(&batch);
    buffer_fini(&refusal);
    namespaces_unref(prefixes);
    return 0;
}
