/* Keeps a web page on another site from driving the broker through its visitor's browser. Pure functions. */
#pragma once

#include "base/error.h"

/* Any of the strings may be NULL. */
struct origin_request {
    const char *host;       /* the Host header */
    const char *origin;     /* the Origin header */
    const char *public_url; /* server.public_url */
    const char *allowed;    /* auth.origins: origins with spaces between them */

    /* Set it for a broker without users on loopback: then Host must be an IP address, localhost or that of
     * `public_url`, since any other name may be one that a page has pointed at this machine. */
    bool check_host;
};

/* A request with an Origin passes only if that is the broker's own or an allowed one. This matters with users
 * too, since browsers resend passwords and certificates by themselves. Fails as ERROR_FORBIDDEN. */
bool origin_check(const struct origin_request *request, struct error *error);

/* Refuses a value of auth.origins (may be NULL) with an entry that no page could match. */
bool origin_check_list(const char *allowed, struct error *error);

/* Whether `allowed` lists `origin`: for answering with CORS headers. */
bool origin_is_listed(const char *origin, const char *allowed);
