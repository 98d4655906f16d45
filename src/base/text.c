#include "base/text.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char *text_duplicate(const char *text)
{
    return text ? memory_copy(text, strlen(text)) : NULL;
}

char *text_format(const char *format, ...)
{
    struct buffer result = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&result, format, arguments);
    va_end(arguments);
    return buffer_take(&result);
}

char *text_trimmed(const char *text, size_t size)
{
    while (size && isspace((unsigned char)*text))
        text++, size--;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return memory_copy(text, size);
}

bool text_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    size_t suffix_size = strlen(suffix);

    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

void text_copy(char *target, size_t capacity, const char *text)
{
    size_t size = strnlen(text, capacity - 1);

    while (size && ((unsigned char)text[size] & 0xC0) == 0x80)
        size--;
    memmove(target, text, size);
    target[size] = '\0';
}

const char *text_number(char room[TEXT_NUMBER_SIZE], uint64_t number)
{
    char *start = room + TEXT_NUMBER_SIZE - 1;

    *start = '\0';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    return start;
}

void text_hex(char *target, const void *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *target++ = digits[bytes[i] >> 4];
        *target++ = digits[bytes[i] & 15];
    }
    *target = '\0';
}

size_t text_distance(const char *left, const char *right)
{
    size_t size = strlen(right);
    size_t *row = memory_array(size + 1, sizeof *row);

    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *left; left++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= size; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*left) != tolower((unsigned char)right[j - 1]));
            size_t insert = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);

            diagonal = row[j];
            row[j] = replace < insert ? replace : insert;
        }
    }
    size_t distance = row[size];
    free(row);
    return distance;
}
