/* XML Schema's boolean, integer and base64Binary. Outer white space is ignored. Failures are ERROR_INVALID.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

bool xsd_parse_boolean(const char *text, bool *value, struct error *error);
bool xsd_parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                       struct error *error);

/* Appends one unbroken line. */
void base64_encode(struct buffer *output, const void *data, size_t size);

/* Appends the bytes; white space may stand anywhere. On bad text, appends nothing and returns false. */
bool base64_decode(struct buffer *output, const char *text, size_t size);
