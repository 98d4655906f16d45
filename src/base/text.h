/* Small helpers for NUL-terminated UTF-8 strings. Results of type `char *` are the caller's to free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

char *text_duplicate(const char *text); /* NULL gives NULL */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_trimmed(const char *text, size_t size); /* a copy without outer white space */

bool text_equal(const char *left, const char *right); /* NULL equals only NULL */
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* Copies what fits, never half a character, and always terminates. */
void text_copy(char *target, size_t capacity, const char *text);

enum {
    TEXT_NUMBER_SIZE = 21
};

/* As "%" PRIu64, in a tenth of the time. Returns where in `room` the digits start. */
const char *text_number(char room[TEXT_NUMBER_SIZE], uint64_t number);

/* Writes 2 * `size` lower-case digits and a NUL. */
void text_hex(char *target, const void *data, size_t size);

/* Edits needed to turn one word into the other, ignoring case: for "did you mean". */
size_t text_distance(const char *left, const char *right);
