/* How the API writes and reads times, topics and messages. Any thread.
 *
 * A topic's name is "m:Quotes/ACME" where the broker has a prefix for each of its namespaces, and otherwise
 * its key. Either is read. */
#pragma once

#include "frontend/api.h"
#include "xml/namespaces.h"

/* RFC 3339; null for 0 and TIME_NEVER. */
json_t *api_value_time(int64_t time);

/* A copy of a module's status or the core's report, with "since" and "last_error_time" as such times. */
json_t *api_value_status(json_t *status);

/* The statuses of one kind as an array of those, each with its "name". */
json_t *api_value_statuses(struct broker *broker, const char *kind);

/* A new set: those of frontend/prefixes.h, with the call's "namespaces" argument over them. */
struct namespaces *api_value_read_prefixes(const struct api_call *call, struct error *error);

/* Both for free(). */
char *api_value_topic_name(const char *key, const struct namespaces *prefixes);
char *api_value_read_topic(const struct api_call *call, const char *name, struct error *error);

/* The payload is cut, and marked so, beyond `payload_limit` bytes. */
json_t *api_value_message(const struct message *message, const struct namespaces *prefixes,
                          size_t payload_limit);
