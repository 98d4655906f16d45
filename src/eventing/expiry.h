/* Expires, in the requests and replies of both versions. */
#pragma once

#include "eventing/target.h"
#include "xml/times.h"

/* Grants what a Subscribe or Renew asks for, or the default if it names no time. Less than that is granted
 * only where the standard allows it, and then the reply says so. Fails as ERROR_TERMINATION_TIME. */
bool expiry_grant(struct call *call, int64_t *expires, struct error *error);

/* The two members of a generated reply, of which each version has one. */
struct expiry_reply {
    char *granted; /* GrantedExpires */
    char *expires; /* Expires; NULL for no expiry */
    char text[XSD_TIME_SIZE];
};

void expiry_describe(struct expiry_reply *reply, struct call *call, int64_t expires);
