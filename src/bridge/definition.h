/* A bridge's section, read and checked. Immutable once it is read.
 *
 * Every protocol declares these keys in sections.def, and they are read here: url, user, password_file, ca,
 * certificate, key, send, where and policy. */
#pragma once

#include "frontend/module.h"
#include "topic/expression.h"

struct bridge_protocol;

struct bridge_definition {
    const struct bridge_protocol *protocol;
    char *name;
    char *title; /* "mqtt home" */
    struct url *url;
    char *user; /* this and the next three may be NULL */
    char *password;
    struct tls *tls; /* its own; without it, that of [tls] applies */
    struct topic_expression *send;

    json_t *details; /* an object whose members join the status; the protocol may add to it */
    void *options;   /* the protocol's */
    char *summary;   /* of all keys and the password: a reload reconnects only if this has changed */
};

/* Blocks while it reads the files that the section names. Errors start with the file and line. `password` is
 * that of an added bridge, or NULL. */
struct bridge_definition *bridge_definition_read(const struct bridge_protocol *protocol,
                                                 const struct section *section, const char *password,
                                                 const struct namespaces *prefixes, struct error *error);
void bridge_definition_free(struct bridge_definition *definition);

/* For a protocol's `read`: the key of the one topic that `key` names, for free(), or NULL if it is not given.
 */
bool bridge_definition_topic(const struct section *section, const char *key,
                             const struct namespaces *prefixes, char **topic, struct error *error);
