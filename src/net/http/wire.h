/* Writing the pieces of an HTTP message, and reading the values that need more than a comparison. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "net/http/http.h"

#include <stdint.h>

enum {
    HTTP_DATE_SIZE = 32
};

/* Each appends one line. Whatever the name and value hold, it stays one header. */
void http_write_header(struct buffer *head, const char *name, const char *value);
void http_write_content_length(struct buffer *head, size_t size);
void http_write_basic(struct buffer *head, const char *name, const char *user, const char *password);

void http_write_number(struct buffer *head, size_t number);
void http_format_date(char text[HTTP_DATE_SIZE], int64_t time);

/* The wait that a Retry-After value asks for at wall time `now`; 0 for NULL, nonsense or the past. */
int64_t http_retry_after(const char *value, int64_t now);

/* Replaces a gzip, zlib or raw deflate `body` with what it holds.
 * Fails with ERROR_TOO_LARGE as soon as that passes `limit`, or with ERROR_MALFORMED. */
bool http_inflate(struct buffer *body, size_t limit, struct error *error);
