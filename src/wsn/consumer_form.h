/* How a subscriber spoke, and so how its consumer is addressed. Subscribe stores it with the subscription,
 * as JSON that the core does not read, and the delivery sink takes it from there. */
#pragma once

#include "soap/reference.h"
#include "wsn/paths.h"
#include "wsn/version.h"

#define WSN_SINK_NAME "wsn" /* the "sink" of the subscriptions that have such a form */

#define WEBHOOK_SINK_NAME "webhook" /* in its place, for a format other than SOAP */

enum consumer_format {
    FORMAT_SOAP,
    FORMAT_XML,
    FORMAT_JSON
};
extern const char *const consumer_format_names[]; /* "soap", "xml" and "json" */

/* From its name, in any case. Fails as ERROR_POLICY_UNSUPPORTED. */
bool consumer_format_parse(const char *name, enum consumer_format *format, struct error *error);

/* That of any subscription's stored form, which may be NULL. */
enum consumer_format consumer_form_format(const json_t *object);

struct consumer_form {
    enum consumer_format format;
    const struct wsn_version *version;
    enum envelope_version envelope;
    struct reference consumer; /* with the version of WS-Addressing, and the headers to echo */
    bool raw;                  /* bare payloads instead of Notify */
    bool plain;                /* without Info, as a camera would send it */
    bool sign;                 /* the subscriber signed */
    bool blank_action; /* the subscriber named no action in SOAPAction, so at first a Notify names none */
    enum topic_dialect dialect; /* of its topic expression; Concrete if it had none */
    int64_t own_bytes_room;     /* see message_headers.h */
    char *base_url; /* its own address is this, WSN_SUBSCRIPTIONS_PATH, and its id; "" if unknown */
};

/* Whether a request can carry only one message. The drafts have a header for each, and peers limit the parts
 * of a signature. */
bool consumer_form_is_single(const struct consumer_form *form);

json_t *consumer_form_to_json(const struct consumer_form *form);

/* A failure leaves `form` zeroed. */
bool consumer_form_from_json(struct consumer_form *form, const json_t *object, struct error *error);
void consumer_form_fini(struct consumer_form *form);
