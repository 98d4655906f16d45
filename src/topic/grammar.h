/* Private to this folder: reads the text of a topic expression into paths. */
#pragma once

#include "topic/path.h"

/* Adds the paths of `source`, whose text is trimmed. Fails as ERROR_TOPIC_EXPRESSION; for TOPIC_XPATH that
 * only means that the text is more than a union of plain paths. */
bool grammar_read(struct path_list *list, const struct topic_source *source, enum topic_dialect dialect,
                  const char **leniency, struct error *error);

/* A new set of the bindings that the text uses, with the well-known prefixes that it fails to declare. */
struct namespaces *grammar_bindings(const struct topic_source *source, const char **leniency);
