/* The errors that an AMQP peer reports. */
#pragma once

#include "bridge/bridge.h"

#include <proton/condition.h>

/* Makes `words`, and what the condition says if it is set, the sentence of `error`. Returns that sentence. */
const char *amqp_condition_describe(pn_condition_t *condition, const char *words, struct error *error);

/* Whether it says that a message can never be taken. */
bool amqp_condition_blames_message(pn_condition_t *condition);

/* Gives the connection up. Unless the condition blames the broker's own state, it may be an answer to the
 * messages in flight, and counts against them: brokers report a message that is too large only as "failed".
 */
void amqp_condition_fail(struct bridge *bridge, pn_condition_t *condition, const char *words);
