/* Termination times. What is asked for is granted exactly, or refused; it is never shortened in silence. */
#pragma once

#include "base/settings.h"
#include "core/resource.h"
#include "wsn/value.h"
#include "xml/times.h"

struct wsn_services;

/* The latest termination time that would be granted at `now`, or TIME_NEVER. Only subscriptions have a limit.
 */
int64_t lease_limit(const struct settings *settings, enum resource_kind kind, int64_t now);

/* For a request that names no time. */
int64_t lease_default(const struct settings *settings, enum resource_kind kind, int64_t now);

/* `text` is a dateTime or a duration, or NULL for no expiry. Fails as ERROR_TERMINATION_TIME. */
bool lease_grant(const struct wsn_services *services, enum resource_kind kind, int64_t now, const char *text,
                 int64_t *expires, struct error *error);

/* The value of "expires" in a record or a patch. */
json_t *lease_to_json(int64_t expires);

/* Returns `text`, or NULL for no expiry. */
char *lease_format(char text[XSD_TIME_SIZE], int64_t expires);

/* Reads the child of `operation` that asks for a termination time. */
bool lease_read(struct value *asked, const struct xml_element *operation, const char *name,
                struct error *error);
