/* Bridges that were added to a running broker. Each is a record, whose key is its name and whose value is a
 * JSON object: "protocol", "keys" (those of a section, as text), "password" and "namespaces". Any thread. */
#pragma once

#include "bridge/bridge.h"

#define RECORD_BRIDGE "bridge"

/* {"name": record} of those that speak `protocol`, or of all for NULL; the caller releases it. */
json_t *added_bridges(struct broker *broker, const char *protocol);

/* The section that a record stands for, for section_free(). */
struct section *added_bridge_section(const char *name, const json_t *record, struct error *error);

/* Blocks, as bridge_definition_read() does. */
struct bridge_definition *added_bridge_definition(const struct bridge_protocol *protocol, const char *name,
                                                  const json_t *record, struct error *error);
