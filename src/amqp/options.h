/* The keys of an [amqp] section that other bridges do not have. Immutable once read. */
#pragma once

#include "bridge/definition.h"

struct amqp_options {
    char *address;    /* as it was written */
    const char *name; /* the destination's, inside `address` */
    bool is_topic;    /* else a queue */
    bool receives;
    char *into; /* a topic's key; this and the rest may be NULL */
    struct topic_expression *accept;
    char *jms_selector;
    char *client_id;
};

/* For struct bridge_protocol. */
bool amqp_options_read(struct bridge_definition *definition, const struct section *section,
                       const struct namespaces *prefixes, struct error *error);
void amqp_options_free(void *state);
