/* Finds the values, such as subscriptions, whose expressions select a topic.
 *
 * Paths are kept in a trie, so the cost follows the matches. A query has no paths, and is never found.
 * Any number of threads may match at once, while none changes the index. */
#pragma once

#include "topic/expression.h"

struct topic_index;
struct topic_entry;

struct topic_index *topic_index_new(void);
void topic_index_free(struct topic_index *index); /* once it is empty */

/* Returns what topic_index_remove() takes. One value, never NULL, may be added under several expressions. */
struct topic_entry *topic_index_add(struct topic_index *index, const struct topic_expression *expression,
                                    void *value);
void topic_index_remove(struct topic_index *index, struct topic_entry *entry); /* accepts NULL */

/* Calls `visit` once for each value that matches. */
void topic_index_match(const struct topic_index *index, const char *key,
                       void (*visit)(void *value, void *context), void *context);
