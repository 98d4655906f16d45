/* From flags and words, as people type them, to topics, filters, policies and times. */
#pragma once

#include "wsnctl/session.h"
#include "xml/times.h"

extern const struct flag filter_flags[];
extern const struct flag policy_flags[];
extern const struct flag quality_flags[]; /* of a message */

/* One part of a filter, as in core/resource.h, in the plainest dialect that can say it. */
json_t *flags_topic(struct session *session, const char *text, struct error *error);

/* A whole filter: any of `topics`, a list that ends with NULL, and all of the filter flags. */
json_t *flags_filter(struct session *session, const char *const *topics, struct error *error);

/* Sets the fields for which there is a flag. */
bool flags_policy(const struct session *session, struct qos_policy *policy, struct error *error);

/* Appends the children of a Delivery header, with the prefix "qos", for the quality flags. */
bool flags_qualities(const struct session *session, struct buffer *output, struct error *error);

/* "10m", "PT10M", a dateTime or "never", as a `termination` of client_operations.h; for free(). */
char *flags_lease(const char *text, struct error *error);

/* A place in the history, as StartFrom spells it: an age becomes a time in `spare`. NULL stays NULL. */
const char *flags_past(const char *text, char spare[XSD_TIME_SIZE]);
