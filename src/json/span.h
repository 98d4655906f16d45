/* JSON read in place. A publisher's data must be relayed byte for byte, and jansson can neither say where a
 * value lay nor keep a number as it was written. Pure functions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

/* One value within text that span_parse() has passed. Zeroed, it is a value that is absent. */
struct span {
    const char *data;
    size_t size;
};

enum span_kind {
    SPAN_ABSENT,
    SPAN_NULL,
    SPAN_BOOLEAN,
    SPAN_NUMBER,
    SPAN_STRING,
    SPAN_ARRAY,
    SPAN_OBJECT
};

/* JSON is UTF-8, whatever its label says. Fails as ERROR_MALFORMED, with the place of the first byte that is
 * not, or is NUL. Moves past a byte order mark. span_parse() does this itself. */
bool span_check_text(const char **text, size_t *size, struct error *error);

/* Checks all of `text`, which has a NUL after it, against RFC 8259, and gives its one value.
 * Fails as ERROR_MALFORMED, or as ERROR_TOO_LARGE beyond `max_depth` arrays and objects. */
bool span_parse(struct span *value, const char *text, size_t size, size_t max_depth, struct error *error);

enum span_kind span_kind(struct span value);

/* Passes over white space, commas and colons. */
const char *span_skip(const char *at);

/* The value that starts at `at`. It costs a pass over that value. */
struct span span_at(const char *at);

/* Steps through an array, or with `key` through an object. Zero `value` first. False at the end. */
bool span_next(struct span container, struct span *key, struct span *value);

/* The last member of that name; absent if there is none, or `object` is no object. */
struct span span_member(struct span object, const char *name);

/* As span_member() for each of the names, in one pass. */
void span_members(struct span object, const char *const *names, size_t count, struct span *values);

/* Appends what a string says. U+0000 and unpaired surrogates become U+FFFD. */
void span_decode(struct buffer *output, struct span string);

/* The same, for free(); NULL for any other kind of value. */
char *span_text(struct span value);

/* Whether it is a string that says `text`. */
bool span_says(struct span value, const char *text);

/* The place of the first of `texts` that it says, or `count`. */
size_t span_find(struct span value, const char *const *texts, size_t count);

bool span_is_true(struct span value);

/* A number up to its first fraction or exponent; 0 for any other kind of value. */
int64_t span_integer(struct span value);

/* A number as a count, rounded down; -1 for a negative one, or for any other kind of value. */
int64_t span_count(struct span value);

/* Appends UTF-8 text as a JSON string. */
void span_quote(struct buffer *output, const char *text, size_t size);
