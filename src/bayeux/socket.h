/* The WebSocket transport: each frame is a batch. A socket belongs to no session, and may outlive any. */
#pragma once

#include "bayeux/bayeux_private.h"

/* Answers the request, whose origin has been checked. */
void socket_accept(struct bayeux *bayeux, struct http_request *request);
