/* A growing run of bytes. Zero-initialise it. After any append a NUL follows the data. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_fini(struct buffer *buffer);
void buffer_printf(struct buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

void buffer_grow(struct buffer *buffer, size_t size); /* for buffer_reserve() */

/* Makes room for `size` more bytes and returns where they go; buffer_advance() then counts those written. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->data || size >= buffer->capacity - buffer->size)
        buffer_grow(buffer, size);
    return buffer->data + buffer->size;
}

void buffer_advance(struct buffer *buffer, size_t size);

/* Inline, since most of what is appended is a literal, whose size the compiler knows. */
static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *end = buffer_reserve(buffer, size);

    if (size)
        memcpy(end, data, size);
    end[size] = '\0';
    buffer->size += size;
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_truncate(struct buffer *buffer, size_t size);                  /* keeps the memory */
const char *buffer_text(const struct buffer *buffer);                      /* "" when empty */
char *buffer_take(struct buffer *buffer) __attribute__((returns_nonnull)); /* leaves it empty */
