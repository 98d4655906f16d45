/* Sessions that are kept in the store, and so are good on every node and after a restart.
 *
 * Such a session is a stored pull point, whose form says what the handshake settled, and the stored
 * subscriptions that feed it, each of which names its channel. The clientId is the pull point's id and then a
 * secret, of which the store has only a hash. A `struct session` is then one node's copy of those records:
 * it is made when a request comes, compared with the catalog at each use, and dropped soon after the last.
 * Nothing else about the client is kept on any node, so a connect writes no record. */
#pragma once

#include "bayeux/session.h"

/* Adds to the record of a session's pull point what makes it a stored one, and makes the clientId's secret.
 */
void stored_describe(json_t *record, const struct settings *settings, const char *peer,
                     char secret[RANDOM_ID_SIZE]);

/* Whether a clientId, with its quotes, has the shape of a stored session's. */
bool stored_is_client(struct span client);

/* Brings the copy up to this node's catalog. False if there is no such session, the secret is wrong, or its
 * user has been removed, which ends it. */
bool stored_refresh(struct session *session);

/* Ends the subscription of a channel at its client's wish, so with no notice. `done`, which may be NULL, is
 * called later, with NULL once it has ended. */
void stored_cancel(struct session *session, const struct channel *channel,
                   void (*done)(void *context, const struct error *error), void *context);

/* For each loop, when this node has ended a stored resource of any kind. The notice of a channel's end goes
 * into the pull point as a message with no topic, and so reaches the client on whichever node. */
void stored_ended(struct bayeux_loop *per_loop, const struct resource *resource, enum end_reason reason);
