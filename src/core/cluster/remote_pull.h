/* A pull on a shared store. It goes to whichever node runs the pull point, and follows it to another, so the
 * caller does not notice a change of owner. */
#pragma once

#include "core/cluster/node_rpc.h"
#include "core/pull.h"

/* On the caller's loop. The relay is `pull->relay` until the completion is posted. */
void relay_start(struct broker *broker, const struct resource *pull_point, struct pull *pull);
void relay_cancel(struct relay *relay);

/* The owner's side, on the pull point's loop. These take the question. */
void relay_serve(struct question *question);
void relay_serve_hurry(struct question *question);
