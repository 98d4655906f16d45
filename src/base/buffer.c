#include "base/buffer.h"

#include "base/memory.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CAPACITY = 64
};

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->size + size + 1;

    buffer->data = memory_reserve(buffer->data, &buffer->capacity,
                                  needed < SMALLEST_CAPACITY ? SMALLEST_CAPACITY : needed, 1);
}

void buffer_advance(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    assert(buffer->size < buffer->capacity);
    buffer->data[buffer->size] = '\0';
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    char *end = buffer_reserve(buffer, 0);
    size_t room = buffer->capacity - buffer->size;
    va_list again;

    va_copy(again, arguments);
    int size = vsnprintf(end, room, format, arguments);
    assert(size >= 0);
    if ((size_t)size >= room)
        (void)vsnprintf(buffer_reserve(buffer, (size_t)size), (size_t)size + 1, format, again);
    va_end(again);
    buffer_advance(buffer, (size_t)size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size = size;
    if (buffer->data)
        buffer->data[size] = '\0';
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->size ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : memory_new(1);

    data[buffer->size] = '\0';
    *buffer = (struct buffer){0};
    return data;
}
