/* What every SOAP request that we send needs from HTTP and WS-Addressing. Any thread. */
#pragma once

#include "net/http/client.h"
#include "soap/versions.h"

/* How HTTP names the action: a SOAPAction header in SOAP 1.1, a parameter of the media type in 1.2. */
struct http_binding_label {
    char *content_type;
    struct http_header header;
    size_t header_count; /* 0 or 1 */
};

/* With no `action`, the header is empty or the parameter absent, which leaves the action to wsa:Action. */
void http_binding_label_init(struct http_binding_label *label, enum envelope_version version,
                             const char *action);
void http_binding_label_fini(struct http_binding_label *label);

/* The value of wsa:To for `address`, of which `url` is the parsed form: never with credentials. For free().
 */
char *http_binding_to(const char *address, const struct url *url);

enum {
    HTTP_BINDING_ID_SIZE = sizeof "urn:uuid:00000000-0000-4000-8000-000000000000"
};

/* A random wsa:MessageID. */
void http_binding_new_id(char id[HTTP_BINDING_ID_SIZE]);

/* Turns one into the next, which is as unique and costs no call to the random generator. */
void http_binding_next_id(char id[HTTP_BINDING_ID_SIZE]);
