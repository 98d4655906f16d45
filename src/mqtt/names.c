#include "mqtt/names.h"

#include "base/text.h"
#include "mqtt/packet.h"
#include "topic/channel.h"

#include <ctype.h>
#include <string.h>
#include <unistr.h>

enum {
    LONGEST_CONFIGURED = 1024
};

static size_t next_character(uint32_t *character, const char *text, size_t size)
{
    return (size_t)u8_mbtouc(character, (const uint8_t *)text, size);
}

static bool check_text(const char *text, struct error *error)
{
    size_t size = strlen(text);
    uint32_t character;

    if (!size || size > LONGEST_CONFIGURED)
        return error_set(error, ERROR_INVALID, "it must have 1 to %d bytes", LONGEST_CONFIGURED);
    for (size_t at = 0; at < size;) {
        at += next_character(&character, text + at, size - at);
        if (!mqtt_allows_character(character))
            return error_set(error, ERROR_INVALID, "MQTT does not allow the character U+%04X", character);
    }
    return true;
}

bool mqtt_check_name(const char *name, struct error *error)
{
    return check_text(name, error) &&
           (!strpbrk(name, "#+") ||
            error_set(error, ERROR_INVALID, "a topic name cannot hold \"#\" or \"+\""));
}

bool mqtt_check_filter(const char *filter, struct error *error)
{
    if (!check_text(filter, error))
        return false;
    if (text_starts(filter, "$share/"))
        return error_set(error, ERROR_INVALID, "a shared subscription keeps no order, and is not offered");
    for (const char *mark = strpbrk(filter, "#+"); mark; mark = strpbrk(mark + 1, "#+"))
        if ((mark > filter && mark[-1] != '/') || (mark[1] && (*mark == '#' || mark[1] != '/')))
            return error_set(error, ERROR_INVALID,
                             "in \"%.200s\", \"+\" must be a whole level, and \"#\" the whole last one",
                             filter);
    return true;
}

static bool is_wildcard(const char *level)
{
    return *level == '+' || *level == '#';
}

bool mqtt_filters_overlap(const char *left, const char *right)
{
    if ((*left == '$' && is_wildcard(right)) || (*right == '$' && is_wildcard(left)))
        return false;
    for (;;) {
        size_t left_size = strcspn(left, "/");
        size_t right_size = strcspn(right, "/");

        if (*left == '#' || *right == '#')
            return true;
        if (*left != '+' && *right != '+' && (left_size != right_size || memcmp(left, right, left_size) != 0))
            return false;
        left += left_size;
        right += right_size;
        if (!*left || !*right) /* "a/#" matches "a" */
            return *left == *right || text_equal(*left ? left : right, "/#");
        left++;
        right++;
    }
}

bool mqtt_name_is_under(const char *name, const char *prefix)
{
    return text_starts(name, prefix) && (name[strlen(prefix)] == '/' || !name[strlen(prefix)]);
}

void mqtt_name_append(struct buffer *name, const char *text, size_t size)
{
    uint32_t character;

    for (size_t at = 0, width; at < size; at += width) {
        width = next_character(&character, text + at, size - at);
        if (mqtt_allows_character(character) && character != '#' && character != '+')
            buffer_append(name, text + at, width);
    }
}

/* Beyond ASCII a channel holds what an XML name does. */
static bool fits_channel(const char *character, size_t width, bool is_first)
{
    char name[8] = "a";

    if ((unsigned char)*character < 0x80)
        return isalnum((unsigned char)*character) || strchr("-_.!~()$@", *character);
    memcpy(name + 1, character, width);
    return xml_ncname_span(name + is_first, width + !is_first) == width + !is_first;
}

static void append_level(struct buffer *channel, const char *level, size_t size)
{
    uint32_t character;

    if (!size)
        buffer_append_byte(channel, '_');
    for (size_t at = 0, width; at < size; at += width) {
        width = next_character(&character, level + at, size - at);
        if (fits_channel(level + at, width, !at || level[at - 1] == '@'))
            buffer_append(channel, level + at, width);
        else
            buffer_printf(channel, "_x%04X_", character);
    }
}

char *mqtt_name_to_key(const char *name, const char *into, const struct namespaces *prefixes,
                       struct error *error)
{
    struct buffer channel = {0};

    if (into)
        topic_channel_write(&channel, into, prefixes, TOPIC_CHANNEL_PORTABLE);
    for (const char *level = name, *end; level; level = *end ? end + 1 : NULL) {
        end = strchrnul(level, '/');
        buffer_append_byte(&channel, '/');
        append_level(&channel, level, (size_t)(end - level));
    }
    char *key = topic_channel_to_key(channel.data, prefixes, error);
    buffer_fini(&channel);
    return key;
}
