/* The generator's connections to one broker, for publishing and for consuming. What arrives is checked and
 * entered in the load's ledger.
 *
 * Each program links one implementation: soap_session.c, or peer_session.c for brokers of other protocols. */
#pragma once

#include "load.h"

struct session *session_new(struct load *load);
void session_free(struct session *session);

/* Each returns how many lasting subscriptions there are afterwards. */
size_t session_subscribe(struct session *session);
size_t session_unsubscribe(struct session *session);

void session_begin_run(struct session *session);
void session_tick(struct session *session, int64_t elapsed); /* often, while the run publishes */
void session_end_run(struct session *session);               /* waits for the last acknowledgement */

bool session_ready(const struct session *session); /* a publisher awaits no acknowledgement */
void session_publish(struct session *session, uint64_t id);
