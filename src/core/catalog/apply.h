/* Committed changes, on their way to the catalog and the shards. */
#pragma once

#include "core/broker.h"
#include "store/store.h"

struct store_hooks apply_hooks(struct broker *broker);

/* On the store's thread. */
void apply_resource(struct broker *broker, enum resource_kind kind, const struct store_record *record);

/* Applies a change to a local resource, which the store never sees; NULL `text` removes it. Fails as the
 * store does on a wrong version. Any thread. */
bool apply_local(struct broker *broker, enum resource_kind kind, const char *id, const char *text,
                 uint64_t version, struct error *error);
