/* A SOAP envelope that came from outside, request or reply, after the one guarded scan. Any thread. */
#pragma once

#include "soap/versions.h"
#include "xml/scan.h"

struct envelope {
    enum envelope_version version; /* from its namespace; if it could not be read, a guess */
    bool foreign;                  /* the root is an Envelope of a SOAP version that we do not speak */
    bool addressed;                /* it has a header of WS-Addressing */
    enum addressing_version addressing;

    /* Each is NULL if absent. */
    const struct xml_element *header; /* its children may be for others: see envelope_header() */
    const struct xml_element *body;
    const struct xml_element *operation; /* the Body's first child */
    const char *action;
    const char *message_id;
    const char *relates_to;
    const char *to;

    struct xml_tree *tree;
    struct buffer unwrapped; /* the source, if it came as MTOM */
};

/* Borrows `data`. MTOM is inlined, up to `max_size`. Call envelope_fini() even after a failure; `tree` is
 * then set if the data was sound XML and only not an envelope. */
bool envelope_read(struct envelope *envelope, const char *data, size_t size,
                   const struct xml_scan_options *options, size_t max_size, struct error *error);
void envelope_fini(struct envelope *envelope);

/* Whether a document's root is the Envelope of any SOAP, even of a version that we do not speak. */
bool envelope_is_root(const struct xml_element *root);

/* For the fault about a request that cannot be read. `content_type` may be NULL. */
enum envelope_version envelope_guess_version(const char *data, size_t size, const char *content_type);

/* Whether a header is meant for us: it names no actor or role, or SOAP's own "next" or "ultimateReceiver". */
bool envelope_header_is_ours(const struct envelope *envelope, const struct xml_element *header);

/* The first such header of that name, and the one of the same name after `header`; or NULL. */
const struct xml_element *envelope_header(const struct envelope *envelope, const char *uri, const char *name);
const struct xml_element *envelope_next_header(const struct envelope *envelope,
                                               const struct xml_element *header);

/* Whether a header is meant for us and marked mustUnderstand. */
bool envelope_must_understand(const struct envelope *envelope, const struct xml_element *header);

/* A fault that a peer sent. The strings live as long as the envelope. */
struct envelope_fault {
    bool by_sender;                   /* Client or Sender: the same message would be refused again */
    const char *code;                 /* the innermost code or subcode, without its prefix */
    const char *reason;               /* never NULL */
    const struct xml_element *detail; /* the typed fault's element, or NULL */
};

/* False if the body is not a fault. */
bool envelope_read_fault(const struct envelope *envelope, struct envelope_fault *fault);
