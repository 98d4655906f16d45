/* Bayeux 1.0 at /cometd: browsers subscribe and publish on the broker's topics.
 *
 * A request takes this way:
 *   http.c, socket.c   a transport receives it, on any loop
 *   batch.c            reads its messages, as commands
 *   exchange.c         carries those to their session's loop, and the replies back
 *   session.c          runs them in order: handshake.c, connect.c, subscribe.c, publish.c */
#pragma once

#include "frontend/module.h"

extern const struct module bayeux_module;
