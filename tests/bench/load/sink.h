/* The consumers. Endpoint N is the path /N on one of `hosts` listeners, each at a loopback address of its
 * own. What arrives is checked and entered in the ledger. */
#pragma once

#include "ledger.h"

enum {
    SINK_URL_SIZE = 64
};

struct sink;

struct sink *sink_new(int poller, struct ledger *ledger, size_t hosts);
void sink_free(struct sink *sink);
void sink_url(const struct sink *sink, size_t endpoint, char url[SINK_URL_SIZE]);
