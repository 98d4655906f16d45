/* What the nodes of a shared store tell each other about themselves. */
#pragma once

#include "core/broker.h"

/* The store's `report` hook: this node's counts and statuses. */
json_t *node_status_report(void *context);

/* Adds the other nodes' statuses of `kind` to `statuses`, under the names that it lacks. */
void node_status_add_statuses(struct broker *broker, const char *kind, json_t *statuses);
