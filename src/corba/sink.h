/* Pushes a proxy supplier's messages to its consumer. */
#pragma once

#include "corba/service.h"

struct corba_sink {
    struct sink sink;
    const struct corba_service *service;
};

/* And adds it to the broker. */
void corba_sink_init(struct corba_sink *sink, const struct corba_service *service);

/* Whether this failure of a call to a consumer or a supplier means that it has gone for good. `strikes`
 * counts those in a row that say so. */
bool corba_peer_has_gone(const struct giop_response *response, bool is_persistent, unsigned *strikes);
