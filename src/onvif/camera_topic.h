/* The topic that a camera means, whatever Dialect it gives and however it spells the steps. Any thread. */
#pragma once

#include "topic/key.h"

/* Reads `text` as one path. A character that a name cannot hold becomes _xHHHH_, as in SQL/XML; empty steps
 * and a final "." go; a path that is too deep or too long is cut. Returns the key, for free(), and fills
 * `spelling`; or NULL if `text` has no step at all. */
char *camera_topic_key(const char *text, const struct namespaces *scope, struct topic_spelling *spelling);
