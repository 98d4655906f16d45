/* The prefixes that may begin a topic's name where no XML declares them: in a channel, a path or an argument
 * of the API. They are those of the topic documents and, over them, those of [namespaces].
 * The daemon has one set, which it replaces at a reload. Any thread. */
#pragma once

#include "base/config.h"
#include "core/broker.h"
#include "xml/namespaces.h"

struct prefixes;

struct prefixes *prefixes_new(struct broker *broker, const struct config *config);
void prefixes_free(struct prefixes *prefixes);

/* Once the broker has the new topic documents. */
void prefixes_reload(struct prefixes *prefixes, const struct config *config);

/* The present set, for the caller to unref. */
struct namespaces *prefixes_get(struct prefixes *prefixes);

/* The same for a thread that asks often, and keeps its reference in `held`, which starts as NULL. It takes a
 * lock only after a reload. The result is valid until the next call with `held`. */
const struct namespaces *prefixes_hold(struct prefixes *prefixes, struct namespaces **held);

/* [namespaces] alone, for the caller to unref. */
struct namespaces *prefixes_configured(const struct config *config);
