/* What the HTTP server and client share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct http_header {
    const char *name;
    const char *value;
};

/* The value of the first header called `name`, in any case; NULL when there is none. */
const char *http_header_find(const struct http_header *headers, size_t count, const char *name);

/* Whether a comma-separated value, which may be NULL, holds `token` in any case. */
bool http_has_token(const char *value, const char *token);

/* "Not Found" for 404. */
const char *http_reason(int status);
