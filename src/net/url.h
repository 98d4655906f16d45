/* http and https URLs, and the percent-encoding of their parts. Pure functions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

struct url_scheme {
    const char *name;
    uint16_t default_port;
    bool secure;
};

/* The scheme that `text` starts with, in any case and with its "://"; NULL if it is not one that wsnd speaks.
 */
const struct url_scheme *url_scheme_of(const char *text);

/* Immutable, and one block of memory. No part holds a space or a control character, except the credentials.
 */
struct url {
    bool secure;
    uint16_t port;
    const char *scheme;    /* in lower case */
    const char *host;      /* in lower case; an IPv6 address has no brackets */
    const char *authority; /* for the Host header: "example.org", "[::1]:8420" */
    const char *origin;    /* names the destination, always with a port: "http://example.org:80" */
    const char *target;    /* path and query, at least "/"; the fragment is dropped */
    const char *user;      /* decoded; NULL without credentials */
    const char *password;  /* decoded; NULL only when `user` is */
};

/* Ignores outer white space, and percent-encodes spaces and non-ASCII bytes in the target.
 * Fails with ERROR_INVALID, in words that never repeat the credentials. */
struct url *url_parse(const char *text, struct error *error);
void url_free(struct url *url);

/* The same for another protocol, with its plain and its secure scheme, which outlive the result. */
struct url *url_parse_as(const char *text, const struct url_scheme schemes[2], struct error *error);

/* A copy of any address, fit to be shown: a password in it becomes "***". NULL for NULL. The caller frees it.
 */
char *url_mask(const char *text);

/* Undoes percent-encoding. NULL for a broken escape or an encoded NUL. The caller frees the result. */
char *url_decode(const char *text, size_t size);

/* Appends `text` with everything but letters, digits, "-._~" and the characters in `keep` encoded. */
void url_encode(struct buffer *buffer, const char *text, const char *keep);

/* The decoded value of the first `name` in a query or form ("a=1&b=x+y"); "" for a bare name; NULL when it is
 * absent or broken, or `query` is NULL. The caller frees the result. */
char *url_query_value(const char *query, const char *name);
