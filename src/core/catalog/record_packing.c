#include "core/catalog/record_packing.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <string.h>

/* A phrase's code is its place, from 1. Each starts with a quotation mark. One that falls out of use does no
 * harm. */
static const char *const phrases[] = {
    "\"consumer\":{\"addressing\":\"2005/08\",\"address\":\"http",
    "\"consumer\":\"http",
    "\"sink\":\"wsn\",",
    "\"filter\":[{\"kind\":\"topic\",\"text\":",
    "\"kind\":\"selector\",\"text\":",
    "\"dialect\":\"http://docs.oasis-open.org/wsn/t-1/TopicExpression/",
    "\"dialect\":\"http://www.w3.org/TR/1999/REC-xpath-19991116\"",
    "\"dialect\":\"urn:wsnd:filter:etcl\"",
    "\"dialect\":\"",
    "\"namespaces\":{",
    "\"policy\":{",
    "\"single\":false,",
    "\"form\":{\"version\":\"1.3\",\"soap\":\"1.",
    "\"raw\":false,",
    "\"plain\":false,",
    "\"base\":\"http",
    "\"expires\":",
    "\"queue\":",
    "\"created\":",
};
_Static_assert(COUNT_OF(phrases) < ' ', "a code must be a control character");

char *record_pack(const char *json)
{
    struct buffer packed = {0};

    while (*json) {
        char code = *json;
        size_t size = 1;

        for (size_t i = 0; *json == '"' && size == 1 && i < COUNT_OF(phrases); i++) {
            if (phrases[i][1] == json[1] && strncmp(json, phrases[i], strlen(phrases[i])) == 0) {
                code = (char)(i + 1);
                size = strlen(phrases[i]);
            }
        }
        /* A record that somebody has laid out by hand may have line breaks between its members. */
        buffer_append_byte(&packed, size == 1 && (unsigned char)code < ' ' ? ' ' : code);
        json += size;
    }
    char *exact = memory_copy(buffer_text(&packed), packed.size);
    buffer_fini(&packed);
    return exact;
}

char *record_unpack(const char *packed)
{
    struct buffer json = {0};

    buffer_reserve(&json, 4 * strlen(packed));
    while (*packed) {
        size_t plain = 0;

        while ((unsigned char)packed[plain] >= ' ')
            plain++;
        buffer_append(&json, packed, plain);
        packed += plain;
        if (*packed)
            buffer_append_text(&json, phrases[*packed++ - 1]);
    }
    return buffer_take(&json);
}
