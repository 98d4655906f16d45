/* Object references: IORs, and the corbaloc URLs that stand for them. Immutable; any thread.
 * NULL is the nil reference. */
#pragma once

#include "base/error.h"
#include "giop/cdr.h"

enum {
    IOR_PROFILE_IIOP = 0,
    IOR_MOST_ENDPOINTS = 8, /* further ones are kept, and never tried */
    IOR_MOST_BYTES = 16384
};

struct ior_endpoint {
    char *host;
    uint16_t port;
    bool secure;     /* by TLS */
    const char *key; /* the object's key there */
    size_t key_size;
    struct cdr_format format; /* the best that it reads */
    bool has_code_sets;       /* it says which it reads */
};

struct ior {
    const char *type_id; /* may be "" */
    struct ior_endpoint endpoints[IOR_MOST_ENDPOINTS];
    size_t endpoint_count; /* 0 if it has no IIOP profile */
    struct buffer encoded; /* all of it, as an encapsulation */
};

/* One of our own objects. */
struct ior_address {
    const char *host;
    uint16_t port;
    bool secure;
};

/* IIOP 1.2, with UTF-8, ISO 8859-1 and UTF-16. */
struct ior *ior_new(const char *type_id, const struct ior_address *address, const void *key, size_t key_size);
struct ior *ior_copy(const struct ior *ior);
void ior_free(struct ior *ior);

/* NULL for nil, and if the reader fails. */
struct ior *ior_read(struct cdr_reader *reader);
void ior_write(struct cdr_writer *writer, const struct ior *ior);

/* Reads "IOR:..." or "corbaloc:...", with any white space around it. Fails with ERROR_INVALID, also for nil
 * and for a reference with no IIOP address. */
struct ior *ior_parse(const char *text, struct error *error);
char *ior_text(const struct ior *ior); /* "IOR:...", for free() */

/* The format in which to write arguments for it. */
struct cdr_format ior_format(const struct ior *ior);

/* Whether it can be called. Fails with ERROR_INVALID for nil, and for a reference with no IIOP address. */
bool ior_check(const struct ior *ior, struct error *error);
