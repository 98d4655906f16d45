/* The half of a sink that every SOAP front end shares: it posts an envelope to a consumer, and turns the
 * reply into the delivery's outcome. All of it runs on the delivery's loop.
 *
 * The envelope is rendered once for a subscription, as a stencil with gaps. A sink's `send` then goes:
 *
 *   posting = posting_begin(delivery, stencil, NULL);
 *   ...append further headers to posting->text...
 *   posting_begin_content(posting);
 *   ...append to posting->text, and call posting_add_payload()...
 *   posting_send(posting, client, timeout); */
#pragma once

#include "core/sink.h"
#include "soap/gsoap.h"
#include "soap/http_binding.h"
#include "soap/reference.h"

enum stencil_gap {
    GAP_ACTION,
    GAP_MESSAGE_ID,
    GAP_HEADERS,
    GAP_CONTENT,
    GAP_COUNT
};

/* Embed it in the sink's cache. Its members are its own. */
struct stencil {
    struct url *url;
    enum envelope_version envelope;
    char *action;
    struct transport_label label;
    char message_id[TRANSPORT_ID_SIZE];
    char *pieces[GAP_COUNT + 1]; /* the text before each gap, and after the last */
    size_t piece_sizes[GAP_COUNT + 1];
};

/* Calls a generated stub with `content` as literal XML where the messages go. */
typedef void stencil_stub(struct soap *soap, char *content);

/* With no `stub`, the content is the whole of the Body. Fails on an address that is no http or https URL. */
bool stencil_init(struct stencil *stencil, const struct bridge_form *form, const struct reference *consumer,
                  const char *action, stencil_stub *stub, struct error *error);
void stencil_fini(struct stencil *stencil);

struct posting_splice;

struct posting {
    struct buffer text;

    /* Its own. */
    struct delivery *delivery;
    struct stencil *stencil; /* until it is sent */
    const char *action;
    struct posting_splice *splices;
    size_t splice_count;
    struct http_exchange *exchange;
    struct timer failure;
};

/* `action` replaces the stencil's, unless NULL. Takes the delivery's `handle`. */
struct posting *posting_begin(struct delivery *delivery, struct stencil *stencil, const char *action);
void posting_begin_content(struct posting *posting);

/* At most once for each of the delivery's messages. A large payload is not copied. */
void posting_add_payload(struct posting *posting, const struct message *message);

/* Finishes the delivery later, and frees the posting then. */
void posting_send(struct posting *posting, struct http_client *client, int64_t timeout);

/* In place of all those, when there is no stencil: finishes the delivery later, as failed. */
void posting_fail(struct delivery *delivery, const char *cause);

/* The `cancel` and `connected` of such a sink. */
void posting_cancel(struct sink *sink, struct delivery *delivery);
bool posting_connected(struct sink *sink, struct delivery *delivery);
