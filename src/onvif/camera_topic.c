#include "onvif/camera_topic.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

enum {
    MAX_TEXT_SIZE = TOPIC_MAX_KEY_SIZE / 2, /* the rest is left for the namespaces */
    MAX_PREFIX_SIZE = 64
};

static void append_name(struct buffer *path, const char *name, size_t size)
{
    for (size_t at = 0; at < size && path->size < MAX_TEXT_SIZE;) {
        uint32_t character = 0;
        size_t width = (size_t)u8_mbtouc(&character, (const uint8_t *)name + at, size - at);
        char after_letter[8] = "a";
        memcpy(after_letter + 1, name + at, width);
        bool is_allowed = at ? xml_ncname_span(after_letter, 1 + width) == 1 + width
                             : xml_ncname_span(name, width) == width;
        if (is_allowed)
            buffer_append(path, name + at, width);
        else
            buffer_printf(path, "_x%04X_", (unsigned)character);
        at += width;
    }
}

static void append_step(struct buffer *path, const char *step)
{
    size_t size = strlen(step);
    size_t prefix = xml_ncname_span(step, size);
    bool has_prefix = prefix && prefix <= MAX_PREFIX_SIZE && step[prefix] == ':' && step[prefix + 1];
    size_t skipped = has_prefix ? prefix + 1 : 0;
    if (path->size)
        buffer_append_byte(path, '/');
    buffer_append(path, step, skipped);
    append_name(path, step + skipped, size - skipped);
}

static char *escape_path(const char *text, size_t most_steps)
{
    struct buffer path = {0};
    for (size_t steps = 0; *text && steps < most_steps && path.size + 2 * MAX_PREFIX_SIZE < MAX_TEXT_SIZE;) {
        size_t size = strcspn(text, "/");
        char *step = text_trimmed(text, size);
        if (*step && !text_equal(step, ".")) {
            append_step(&path, step);
            steps++;
        }
        free(step);
        text += size + (text[size] == '/');
    }
    return buffer_take(&path);
}

static char *parse(const char *text, const struct namespaces *scope, struct topic_spelling *spelling)
{
    const struct topic_source source = {TOPIC_DIALECT_CONCRETE_URI, text, .namespaces = scope};
    return topic_key_parse(&source, spelling, NULL, NULL);
}

char *camera_topic_key(const char *text, const struct namespaces *scope, struct topic_spelling *spelling)
{
    char *key = parse(text, scope, spelling);
    for (size_t steps = TOPIC_MAX_DEPTH; !key && steps; steps /= 2) {
        char *path = escape_path(text, steps);
        key = parse(path, scope, spelling);
        if (!key) /* a namespace that no key can hold */
            key = parse(path, NULL, spelling);
        free(path);
    }
    return key;
}
