#include "topic/channel.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/compiled.h"
#include "xml/encoding.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistr.h>

/* Besides letters, digits, "-" and "_". */
#define PORTABLE_MARKS "!~()$@"
#define COMETD_MARKS PORTABLE_MARKS ".#+{} "

enum {
    NAME_ESCAPE_SIZE = sizeof "_x0031_" - 1
};

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '-' || byte == '_';
}

/* The value of two upper-case hexadecimal digits, or -1. */
static int hex_pair(const char *text)
{
    static const char digits[] = "0123456789ABCDEF";
    if (!is_one_of(text[0], digits) || !is_one_of(text[1], digits))
        return -1;
    return (int)((strchr(digits, text[0]) - digits) * 16 + (strchr(digits, text[1]) - digits));
}

/* Appends the step that `segment` spells with "~" escapes, if it does spell one. */
static bool read_escaped_step(struct buffer *step, const char *segment, bool is_root)
{
    struct buffer text = {0};
    bool escaped = false;
    for (; *segment; segment++) {
        int byte = *segment == '~' ? hex_pair(segment + 1) : -1;
        buffer_append_byte(&text, byte > 0 ? (char)byte : *segment);
        escaped |= byte > 0;
        segment += byte > 0 ? 2 : 0;
    }
    const char *key = buffer_text(&text);
    bool is_step =
        escaped && topic_key_is_valid(key) && topic_key_is_simple(key) && (is_root || key[0] != '<');
    if (is_step)
        buffer_append_text(step, key);
    buffer_fini(&text);
    return is_step;
}

/* Appends `segment` as an NCName. */
static bool read_name(struct buffer *step, const char *segment)
{
    const char *end = segment + strlen(segment);
    struct buffer name = {0};
    while (segment < end) {
        uint32_t character;
        int size = u8_mbtoucr(&character, (const uint8_t *)segment, (size_t)(end - segment));
        size_t before = name.size;
        if (size < 0 || *segment == '*')
            break;
        buffer_append(&name, segment, size);
        if (xml_ncname_span(name.data, name.size) != name.size) {
            if (!isalnum((unsigned char)*segment) && !is_one_of(*segment, COMETD_MARKS "-"))
                break;
            buffer_truncate(&name, before);
            buffer_printf(&name, "_x%04X_", (unsigned)character);
        }
        segment += size;
    }
    buffer_append_text(step, buffer_text(&name));
    bool whole = segment == end && name.size > 0;
    buffer_fini(&name);
    return whole;
}

static const char *prefix_namespace(const struct namespaces *prefixes, const char *prefix, size_t size)
{
    const char *uri = size > 0 ? namespaces_lookup_sized(prefixes, prefix, size) : NULL;
    if (!uri || text_equal(uri, XML_PREFIX_NAMESPACE) || text_equal(uri, TOPIC_AD_HOC_NAMESPACE))
        return NULL;
    return path_allows_namespace(uri, strlen(uri)) ? uri : NULL;
}

/* Appends the step for one segment. `uri` is the namespace that the segment before it named, or NULL. */
static bool read_step(struct buffer *step, const char *segment, const char *uri, bool is_root,
                      const struct namespaces *prefixes)
{
    size_t mark = strcspn(segment, is_root ? ":" : ":@");
    if (!uri && segment[mark] && segment[mark + 1]) {
        uri = prefix_namespace(prefixes, segment, mark);
        segment += uri ? mark + 1 : 0;
    }
    struct buffer name = {0};
    bool escaped = read_escaped_step(&name, segment, is_root);
    if (escaped && uri && !xml_is_ncname(name.data)) {
        buffer_truncate(&name, 0);
        escaped = false;
    }
    bool sound = escaped || read_name(&name, segment);
    if (uri)
        buffer_printf(step, "{%s}", uri);
    buffer_append_text(step, buffer_text(&name));
    buffer_fini(&name);
    return sound;
}

static void add_wildcard(struct path_list *list, const char *uri, bool any_depth)
{
    /* A channel of one segment is an ad-hoc root, so that is all that a lone "*" can match. */
    if (list->depth == 0 && (uri || !any_depth))
        buffer_printf(path_list_open_step(list), "{%s}*", uri ? uri : "");
    else
        path_list_add_any(list);
    if (any_depth)
        path_list_add_gap(list);
}

/* `segments` is a copy of the channel, to cut up. Returns the problem, or NULL. */
static const char *read_segments(struct path_list *list, char *segments, const struct namespaces *prefixes)
{
    size_t first_size = strcspn(segments, "/");
    const char *uri = segments[first_size] ? prefix_namespace(prefixes, segments, first_size) : NULL;
    if (uri)
        segments += first_size + 1;

    for (const char *segment; (segment = strsep(&segments, "/")); uri = NULL) {
        bool is_root = list->depth == 0;
        if (!*segment)
            return "a segment is empty";
        if (!is_root && list->open.data[0] == '<')
            return "a topic that is a URI has no children";
        if (text_equal(segment, "**") && segments)
            return "\"**\" can only come last";
        if (text_equal(segment, "*") || text_equal(segment, "**"))
            add_wildcard(list, uri, segment[1] == '*');
        else if (!read_step(path_list_open_step(list), segment, uri, is_root, prefixes))
            return strchr(segment, ':')
                       ? "the prefix before \":\" is not configured"
                       : "a segment is a wildcard, or a name of letters, digits and -_.!~()$@";
    }
    return NULL;
}

struct topic_expression *topic_channel_to_expression(const char *channel, const struct namespaces *prefixes,
                                                     struct error *error)
{
    struct path_list list = {0};
    struct topic_expression *expression = NULL;
    char *segments = text_duplicate(channel + (*channel == '/'));
    const char *problem = strlen(segments) > 4 * (size_t)TOPIC_MAX_KEY_SIZE
                              ? "it is too long"
                              : read_segments(&list, segments, prefixes);
    if (problem)
        error_set(error, ERROR_TOPIC_EXPRESSION, "\"%.200s\" is not a topic's path: %s", channel, problem);
    else if (path_list_end_path(&list, error))
        expression = expression_new_take(&list, NULL);
    path_list_fini(&list);
    free(segments);
    return expression;
}

char *topic_channel_to_key(const char *channel, const struct namespaces *prefixes, struct error *error)
{
    struct topic_expression *expression = topic_channel_to_expression(channel, prefixes, error);
    if (!expression)
        return NULL;
    char *key = text_duplicate(topic_expression_key(expression));
    topic_expression_unref(expression);
    if (!key)
        error_set(error, ERROR_TOPIC_MULTIPLE, "\"%.200s\" has a wildcard; name exactly one topic", channel);
    return key;
}

struct writer {
    struct buffer *output;
    const struct namespaces *prefixes;
    const char *marks;
};

static void write_escaped(const struct writer *writer, const char *text, size_t size, bool escape_first)
{
    for (size_t i = 0; i < size; i++) {
        bool is_plain = is_word_byte(text[i]) || (text[i] == '.' && strchr(writer->marks, '.'));
        if (is_plain && !(i == 0 && escape_first))
            buffer_append_byte(writer->output, text[i]);
        else
            buffer_printf(writer->output, "~%02X", (unsigned char)text[i]);
    }
}

/* Writes a name as the segment that read_name() made it from. False if the alphabet cannot. */
static bool write_original(const struct writer *writer, const char *name, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool is_escape = size - i >= NAME_ESCAPE_SIZE && text_starts(name + i, "_x00") &&
                         name[i + 6] == '_' && hex_pair(name + i + 4) > 0;
        char byte = is_escape ? (char)hex_pair(name + i + 4) : name[i];
        if (!is_word_byte(byte) && !is_one_of(byte, writer->marks))
            return false;
        buffer_append_byte(writer->output, byte);
        i += is_escape ? NAME_ESCAPE_SIZE - 1 : 0;
    }
    return true;
}

/* The configured prefix of the step's namespace, if a channel can hold it. */
static const char *usable_prefix(const struct writer *writer, const struct topic_step *step, const char **uri)
{
    if (!step_has_namespace(step))
        return NULL;
    char *wanted = step_namespace(step);
    const char *prefix = namespaces_prefix_of(writer->prefixes, wanted);
    free(wanted);
    for (const char *byte = prefix; byte && *byte; byte++)
        if (!is_word_byte(*byte))
            return NULL;
    *uri = prefix ? prefix_namespace(writer->prefixes, prefix, strlen(prefix)) : NULL;
    return *uri ? prefix : NULL;
}

/* Whether a first segment would be taken for a namespace, or for one of Bayeux's own channels. */
static bool is_reserved(const struct writer *writer, const struct topic_step *root, bool has_children)
{
    static const struct topic_step meta = {"meta", 4, 0};
    static const struct topic_step service = {"service", 7, 0};
    return step_equal(root, &meta) || step_equal(root, &service) ||
           (has_children && prefix_namespace(writer->prefixes, root->text, root->size));
}

static bool reads_back(const struct writer *writer, const char *segment, const char *uri, bool is_root,
                       const struct topic_step *step)
{
    struct buffer read = {0};
    bool same = read_step(&read, segment, uri, is_root, writer->prefixes) && read.size == step->size &&
                memcmp(read.data, step->text, step->size) == 0;
    buffer_fini(&read);
    return same;
}

static void write_step(const struct writer *writer, const struct topic_step *step, bool is_root,
                       bool has_children)
{
    const char *uri = NULL;
    const char *prefix = usable_prefix(writer, step, &uri);
    if (prefix)
        buffer_printf(writer->output, "%s%c", prefix, is_root ? '/' : '@');
    const char *text = step->text + (prefix ? step->qualifier_size : 0);
    size_t size = step->size - (size_t)(text - step->text);
    bool reserved = is_root && !prefix && is_reserved(writer, step, has_children);

    size_t start = writer->output->size;
    if (!reserved && memmem(text, size, "_x00", 4) && write_original(writer, text, size) &&
        reads_back(writer, writer->output->data + start, uri, is_root, step))
        return;
    buffer_truncate(writer->output, start);
    write_escaped(writer, text, size, reserved);
}

void topic_channel_write(struct buffer *output, const char *key, const struct namespaces *prefixes,
                         enum topic_channel_alphabet alphabet)
{
    struct writer writer = {output, prefixes,
                            alphabet == TOPIC_CHANNEL_COMETD ? COMETD_MARKS : PORTABLE_MARKS};
    struct topic_step step;
    for (bool is_root = true; topic_key_next(&key, &step); is_root = false) {
        if (!is_root)
            buffer_append_byte(output, '/');
        write_step(&writer, &step, is_root, *key != '\0');
    }
}
