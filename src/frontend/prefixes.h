/* The prefixes that may begin a topic's name where no XML declares them: in a channel, a path, an argument
 * of the API, or a request that leaves its declaration out. They are those of the topic documents and, over
 * them, those of [namespaces]. Where neither has the prefix or the namespace, ONVIF's tns1 and those that
 * were offered count too. The daemon has one set, which it replaces at a reload. Any thread. */
#pragma once

#include "base/config.h"
#include "core/broker.h"
#include "xml/namespaces.h"

struct prefixes;

struct prefixes *prefixes_new(struct broker *broker, const struct config *config);
void prefixes_free(struct prefixes *prefixes);

/* Once the broker has the new topic documents. */
void prefixes_reload(struct prefixes *prefixes, const struct config *config);

/* A peer's own prefix. Returns whether it was taken: not if either is known already, if the prefix is the
 * name of a root topic, or if there are too many. */
bool prefixes_offer(struct prefixes *prefixes, const char *prefix, const char *uri);

/* The present set, for the caller to unref. */
struct namespaces *prefixes_get(struct prefixes *prefixes);

/* The same for a thread that asks often, and keeps its reference in `held`, which starts as NULL. It takes a
 * lock only after a reload. The result is valid until the next call with `held`. */
const struct namespaces *prefixes_hold(struct prefixes *prefixes, struct namespaces **held);

/* A new set: `declared`, and the broker's binding of each other prefix that `text` uses. None is added under
 * server.strict, or if `prefixes` is NULL. */
struct namespaces *prefixes_complete(struct prefixes *prefixes, const struct namespaces *declared,
                                     const char *text);

/* Stores such bindings in the subscriptions and registrations whose topics were read without them. Call it
 * once the broker has started, and after each reload. It blocks until they are stored, for which `loop` must
 * be running on another thread. */
void prefixes_complete_stored(struct prefixes *prefixes, struct loop *loop);

/* [namespaces] alone, for the caller to unref. */
struct namespaces *prefixes_configured(const struct config *config);

/* A part of a record's filter (core/resource.h), with those of `prefixes` that its text uses. */
json_t *prefixes_filter_part(const char *kind, const char *dialect, const char *text,
                             const struct namespaces *prefixes);
