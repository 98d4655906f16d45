/* /meta/connect: a session holds one, and answers it with what its pull point has.
 *
 * Every pull is an acknowledged one. A client with CometD's extension names the last batch that it got; for
 * any other, connecting again stands for that. So what is pulled for a peer that has gone is never lost.
 *
 * The next connect of a stored session may reach another node, so there the pull point alone knows what was
 * sent: the number that the client names is the batch's own name. It is random, so that a request which comes
 * late cannot give another batch the same one. Without the extension all batches have one name, and messages
 * that were pulled and not sent are given back at once. */
#pragma once

#include "bayeux/session.h"

void connect_start(struct session *session, struct command *command);

/* Answers the held connect, if there is one, with no deliveries. `members` is as for reply_success(). */
void connect_release(struct session *session, const char *members);

/* Tells the client that the broker has ended its subscription to `channel`. */
void connect_tell_unsubscribed(struct session *session, const char *channel, enum end_reason reason);

/* Appends the message that says so. */
void connect_write_unsubscribed(struct buffer *output, const char *channel, enum end_reason reason);

/* Appends the member that tells a client how to go on connecting. */
void connect_write_advice(struct buffer *members, const struct settings *settings);
