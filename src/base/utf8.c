#include "base/utf8.h"

#include <string.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (size && bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    if (!size || bytes[0] < 0xC2 || bytes[0] > 0xF4)
        return 0;

    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    uint32_t value = bytes[0] & (0x7FU >> length);

    for (size_t i = 1; i < length; i++) {
        if (i == size || (bytes[i] & 0xC0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    if (value < lowest[length] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 0;
    *character = value;
    return length;
}

size_t utf8_span(const char *text, size_t size)
{
    size_t span = 0;

    for (;;) {
        uint64_t word;
        uint32_t character;

        for (; size - span >= sizeof word; span += sizeof word) {
            memcpy(&word, text + span, sizeof word);
            if (word & UINT64_C(0x8080808080808080))
                break;
        }

        size_t step = span < size ? utf8_decode(text + span, size - span, &character) : 0;

        if (!step)
            return span;
        span += step;
    }
}
