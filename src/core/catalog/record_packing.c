#include "core/catalog/record_packing.h"

#include "base/memory.h"
#include "json/span.h"

#include <string.h>

/* JSON has no control characters but white space. */
enum {
    NEXT_VALUE = 1, /* in the values, the end of one */
    FIRST_KNOWN = 2
};
static const char codes[] = "\1\2\3\4\5";
_Static_assert(sizeof codes == FIRST_KNOWN + RECORD_KNOWN_VALUES, "a code for each");

static bool is_varying(struct span name)
{
    static const char *const names[] = {"text",       "consumer",   "address",   "queue",
                                        "created",    "expires",    "owner",     "headers",
                                        "parameters", "properties", "pull_point"};

    return span_find(name, names, COUNT_OF(names)) < COUNT_OF(names);
}

static void pack_value(struct span value, const struct known_values *known, struct buffer *outline,
                       struct buffer *values)
{
    for (size_t i = 0; i < RECORD_KNOWN_VALUES; i++) {
        if (strncmp(known->texts[i], value.data, value.size) == 0 && !known->texts[i][value.size]) {
            buffer_append_byte(outline, (char)(FIRST_KNOWN + i));
            return;
        }
    }
    buffer_append_byte(outline, NEXT_VALUE);
    buffer_append(values, value.data, value.size);
    buffer_append_byte(values, NEXT_VALUE);
}

void record_pack(const char *json, const struct known_values *known, struct buffer *outline,
                 struct buffer *values)
{
    const char *copied = json;

    for (const char *at = json; (at = strchr(at, '"'));) {
        struct span name = span_at(at);

        at += name.size;
        if (*at != ':' || !(at[1] == '"' || (at[1] >= '0' && at[1] <= '9')) || !is_varying(name))
            continue;
        struct span value = span_at(++at);

        buffer_append(outline, copied, (size_t)(at - copied));
        pack_value(value, known, outline, values);
        copied = at += value.size;
    }
    buffer_append_text(outline, copied);
}

char *record_unpack(const char *outline, const char *values, const struct known_values *known)
{
    struct buffer json = {0};

    buffer_reserve(&json, 2 * strlen(outline) + strlen(values));
    for (const char *at = outline;; at++) {
        size_t size = strcspn(at, codes);

        buffer_append(&json, at, size);
        at += size;
        if (!*at)
            return buffer_take(&json);
        if (*at == NEXT_VALUE) {
            size = strcspn(values, codes);
            buffer_append(&json, values, size);
            values += size + 1;
        } else {
            buffer_append_text(&json, known->texts[*at - FIRST_KNOWN]);
        }
    }
}
