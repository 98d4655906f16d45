/* Reading UTF-8 that may be broken. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The size of the UTF-8 character at `text`, with its value in `*character`; 0 if it is broken or cut. */
size_t utf8_decode(const char *text, size_t size, uint32_t *character);

/* How many bytes from the start are sound UTF-8. */
size_t utf8_span(const char *text, size_t size);
