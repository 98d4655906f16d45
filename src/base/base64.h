/* Base64, as HTTP, MIME and XML Schema have it. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Appends one unbroken line. */
void base64_encode(struct buffer *output, const void *data, size_t size);

/* Appends the bytes; white space may stand anywhere. On bad text, appends nothing and returns false. */
bool base64_decode(struct buffer *output, const char *text, size_t size);
