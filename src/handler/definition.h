/* What a [handler] section says. Immutable and counted, so threads may share it. */
#pragma once

#include "handler/stylesheet.h"
#include "topic/expression.h"
#include "webhook/webhook.h"

struct handler_definition {
    char *name; /* that of its subscription, such as "handler tidy" */
    struct topic_expression *topics;
    char *publish_to;              /* a topic's key; NULL if it stands in front of its topics */
    struct stylesheet *stylesheet; /* one of these two */
    struct webhook *webhook;
    enum webhook_format format;
    atomic_uint references;
};

/* Reads its files, and compiles its stylesheet. Main thread. Errors name the file and line. */
struct handler_definition *handler_definition_read(const struct config *config, const struct section *section,
                                                   struct error *error);
struct handler_definition *handler_definition_ref(struct handler_definition *definition);
void handler_definition_unref(struct handler_definition *definition);

/* Reads every section, and refuses a cycle among them. */
bool handler_definitions_check(const struct config *config, struct error *error);
