/* A request's wsa:ReplyTo and wsa:FaultTo. Every answer goes back on the request's own connection. */
#pragma once

#include "soap/envelope.h"

/* Zero-initialise it. */
struct reply_address {
    char *reply_headers; /* the reference parameters, as XML; NULL for none */
    char *fault_headers;
    const struct xml_element *elsewhere; /* one that must be understood, and that names another address */
};

/* An address that is not the anonymous one is passed over, with its parameters. Fails on an anonymous
 * reference that cannot be read. Call reply_address_fini() even then. */
bool reply_address_read(struct reply_address *address, const struct envelope *envelope, struct error *error);
void reply_address_fini(struct reply_address *address);
