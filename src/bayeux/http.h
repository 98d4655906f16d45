/* The HTTP side of /cometd: origins and CORS, long-polling, callback-polling, and the way to a WebSocket. */
#pragma once

#include "bayeux/bayeux_private.h"

struct http_route bayeux_route(struct bayeux *bayeux);
