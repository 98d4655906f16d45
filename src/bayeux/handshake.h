/* /meta/handshake: logs the client in, and makes its session. */
#pragma once

#include "bayeux/exchange.h"

void handshake_start(struct bayeux_site *site, struct command *command);
