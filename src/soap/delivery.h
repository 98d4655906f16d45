/* The half of a sink that every SOAP front end shares: it posts an envelope to a consumer, and turns the
 * reply into the delivery's outcome. All of it runs on the delivery's loop.
 *
 * The envelope is rendered once for a subscription, as a envelope_template with gaps. A sink's `send` then
 * goes:
 *
 *   outgoing = soap_delivery_begin(delivery, envelope_template, NULL);
 *   ...append further headers to outgoing->text...
 *   soap_delivery_begin_content(outgoing);
 *   ...append to outgoing->text, and call soap_delivery_add_payload()...
 *   soap_delivery_send(outgoing, client, timeout); */
#pragma once

#include "core/sink.h"
#include "soap/action_choice.h"
#include "soap/gsoap.h"
#include "soap/http_binding.h"
#include "soap/reference.h"
#include "soap/security/security.h"

enum envelope_template_gap {
    GAP_ACTION,
    GAP_MESSAGE_ID,
    GAP_HEADERS,
    GAP_CONTENT,
    GAP_COUNT
};

/* Embed it in the sink's cache. */
struct envelope_template {
    bool usually_unnamed;    /* set it after the init if Auto is to start with an empty SOAPAction */
    struct security *signer; /* likewise, if the deliveries are to be signed */
    bool is_bare;            /* and with that, if a payload is the whole Body */

    /* Its own. */
    struct url *url;
    enum envelope_version envelope;
    char *action;
    char message_id[HTTP_BINDING_ID_SIZE];
    char *pieces[GAP_COUNT + 1]; /* the text before each gap, and after the last */
    size_t piece_sizes[GAP_COUNT + 1];
};

/* Calls a generated stub with `content` as literal XML where the messages go. */
typedef void envelope_template_stub(struct soap *soap, char *content);

/* With no `stub`, the content is the whole of the Body. Fails on an address that is no http or https URL. */
bool envelope_template_init(struct envelope_template *envelope_template, const struct gsoap_form *form,
                            const struct reference *consumer, const char *action,
                            envelope_template_stub *stub, struct error *error);
void envelope_template_fini(struct envelope_template *envelope_template);

/* What sends the requests of a consumer that has an address and a login of its own. Embed it in your struct.
 */
struct soap_route {
    struct http_exchange *(*send)(struct soap_route *route, struct http_client *client, struct loop *loop,
                                  struct http_call call);
    void (*release)(struct soap_route *route);
};

struct soap_delivery {
    struct buffer text;
    struct soap_route *route; /* optional; released when the delivery is over */

    /* Its own. */
    struct delivery *delivery;
    struct envelope_template *envelope_template; /* until it is sent */
    enum envelope_version envelope;
    char *action;
    struct action_choice choice;
    struct buffer splices;            /* an array of struct splice */
    struct delivery_signing *signing; /* NULL if it is not signed */
    struct http_client *client;
    int64_t timeout;
    struct http_exchange *exchange;
    struct timer failure;
};

/* `action` replaces the template's, unless NULL. Takes the delivery's `handle`. */
struct soap_delivery *soap_delivery_begin(struct delivery *delivery,
                                          struct envelope_template *envelope_template, const char *action);
void soap_delivery_begin_content(struct soap_delivery *outgoing);

/* Without its processing instructions. A large payload is not copied. */
void soap_delivery_add_payload(struct soap_delivery *outgoing, const struct message *message);

/* Finishes the delivery later, and frees it then. */
void soap_delivery_send(struct soap_delivery *outgoing, struct http_client *client, int64_t timeout);

/* In place of all those, when there is no template: finishes the delivery later, as failed. */
void soap_delivery_fail(struct delivery *delivery, const char *cause);

/* The `cancel` and `connected` of such a sink. */
void soap_delivery_cancel(struct sink *sink, struct delivery *delivery);
bool soap_delivery_connected(struct sink *sink, struct delivery *delivery);
