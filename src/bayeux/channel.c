#include "bayeux/channel.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_under(const char *name, const char *root)
{
    return text_starts(name, root) && strchr("/", name[strlen(root)]);
}

static bool check_name(const char *name, struct error *error)
{
    if (name[0] != '/')
        return error_set(error, ERROR_TOPIC_EXPRESSION, "a channel begins with a slash");
    if (is_under(name, "/meta"))
        return error_set(error, ERROR_FORBIDDEN, "the channels under /meta are kept for the protocol");
    if (is_under(name, "/service"))
        return error_set(error, ERROR_TOPIC_NOT_SUPPORTED, "this broker has no channels under /service");
    if (strstr(name, "*/"))
        return error_set(error, ERROR_TOPIC_EXPRESSION,
                         "a wildcard can only be the last segment of a channel");
    return true;
}

/* Whether the first segment is a step or a prefix is for the parser to say, so it is given a topic's name. */
static size_t count_stem_steps(const struct channel *channel, const struct namespaces *prefixes)
{
    char *child = text_format("%.*s/x", (int)channel->stem_size, channel->name);
    char *key = topic_channel_to_key(child, prefixes, NULL);
    struct topic_step step;
    size_t count = 0;

    for (const char *cursor = key; cursor && topic_key_next(&cursor, &step);)
        count++;
    free(key);
    free(child);
    return count ? count - 1 : 0;
}

struct channel *channel_new(const char *name, const struct namespaces *prefixes, struct error *error)
{
    struct topic_expression *topics =
        check_name(name, error) ? topic_channel_to_expression(name, prefixes, error) : NULL;

    if (!topics)
        return NULL;
    struct channel *channel = memory_new(sizeof *channel);
    channel->name = text_duplicate(name);
    channel->topics = topics;
    channel->stem_size = text_ends(name, "*") ? (size_t)(strrchr(name, '/') - name) : strlen(name);
    if (name[channel->stem_size])
        channel->stem_steps = count_stem_steps(channel, prefixes);
    return channel;
}

char *channel_topic(const char *name, const struct namespaces *prefixes, struct error *error)
{
    return check_name(name, error) ? topic_channel_to_key(name, prefixes, error) : NULL;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    resource_unref(channel->subscription);
    topic_expression_unref(channel->topics);
    free(channel->name);
    free(channel);
}

/* The end of `name`, which spells `topic`, after the first `skipped` steps of that. */
static const char *tail_of(const char *name, const char *topic, size_t skipped)
{
    const char *tail = name + strlen(name);
    struct topic_step step;

    for (size_t steps = 1; topic_key_next(&topic, &step); steps++)
        if (steps > skipped)
            tail = memrchr(name, '/', (size_t)(tail - name));
    return tail;
}

void channel_name_topic(struct buffer *output, const struct channel *channel, const char *topic,
                        const struct namespaces *prefixes, enum topic_channel_alphabet alphabet)
{
    struct buffer usual = {0};

    if (channel && !channel->name[channel->stem_size]) {
        buffer_append_text(output, channel->name);
        return;
    }
    buffer_append_byte(&usual, '/');
    topic_channel_write(&usual, topic, prefixes, alphabet);
    /* A topic that came through an alias need not begin as the channel does. */
    if (channel && channel->stem_size && topic_expression_matches(channel->topics, topic)) {
        buffer_append(output, channel->name, channel->stem_size);
        buffer_append_text(output, tail_of(usual.data, topic, channel->stem_steps));
    } else {
        buffer_append(output, usual.data, usual.size);
    }
    buffer_fini(&usual);
}
