/* /meta/handshake: logs the client in, and makes its session. */
#pragma once

#include "bayeux/exchange.h"

void handshake_start(struct bayeux_loop *per_loop, struct command *command);
