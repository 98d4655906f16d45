/* Writes the answer to a command into its `reply`. Pure functions. */
#pragma once

#include "bayeux/batch.h"

/* `members` is more JSON members, each after a comma, or "". */
void reply_success(struct command *command, const char *members);

/* The error reads "CODE::sentence", in the few characters that Bayeux allows there; `ext.detail` has the
 * sentence as it is. ERROR_NOT_FOUND stands for an unknown client: 402, with the advice to handshake. */
void reply_failure(struct command *command, const struct error *error);

/* Appends an array with one such failure, for a request whose messages could not be read. */
void reply_write_refusal(struct buffer *output, const struct error *error);

/* The code of such an error, which is an HTTP status but for 402. */
int reply_status(const struct error *error);
