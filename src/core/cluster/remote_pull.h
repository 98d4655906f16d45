/* A pull on a shared store. It goes to whichever node runs the pull point, and follows it to another, so the
 * caller does not notice a change of owner. */
#pragma once

#include "core/cluster/node_rpc.h"
#include "core/pull.h"

/* On the caller's loop. It is `pull->remote` until the completion is posted. */
void remote_pull_start(struct node_rpc *rpc, const struct resource *pull_point, struct pull *pull);
void remote_pull_cancel(struct remote_pull *remote);

/* The owner's side, on the pull point's loop. These take the request. */
void remote_pull_serve(struct node_rpc_request *request);
void remote_pull_serve_end_wait(struct node_rpc_request *request);
