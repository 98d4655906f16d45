/* A set of topics, written in any dialect. Immutable and counted, so threads may share one.
 *
 * Every dialect compiles to a union of paths. So does an XPath that is only a union of paths; any other is
 * kept as a query on the TopicSet document. An expression that does not name the system namespace selects no
 * system topic. Aliases mean nothing here: see topic_tree_expand(). */
#pragma once

#include "topic/key.h"

struct topic_expression;

/* Fails as ERROR_TOPIC_DIALECT or ERROR_TOPIC_EXPRESSION. The caller limits the length of the text. */
struct topic_expression *topic_expression_parse(const struct topic_source *source, const char **leniency,
                                                struct error *error);

/* An operator's expression, in the Full dialect. It is read strictly, since there an undeclared prefix is a
 * slip that would silently select nothing. Only spaces around "|" are forgiven. */
struct topic_expression *
topic_expression_parse_configured(const char *text, const struct namespaces *namespaces, struct error *error);

struct topic_expression *topic_expression_ref(const struct topic_expression *expression);
void topic_expression_unref(struct topic_expression *expression);

/* The same whatever the dialect, the prefixes, and the order or repetition of a union's members. */
const char *topic_expression_canonical(const struct topic_expression *expression);

/* Whether it is a query, whose meaning can depend on which topics exist. */
bool topic_expression_is_query(const struct topic_expression *expression);

/* Whether a query names the system namespace, without which it selects no system topic. */
bool topic_expression_names_system(const struct topic_expression *query);

/* The key, if the expression names exactly one topic in any topic set; else NULL. */
const char *topic_expression_key(const struct topic_expression *expression);

/* Whether a step is text that no namespace qualifies: a URI, or a name with a prefix that was not declared.
 * Each such prefix becomes a key of the object `prefixes`, unless that is NULL. */
bool topic_expression_is_literal(const struct topic_expression *expression, json_t *prefixes);

/* The members of the union, in canonical order; a query has none. Each is returned as a new expression.
 * "//name" counts as two: the root, and the topics below any root. */
size_t topic_expression_path_count(const struct topic_expression *expression);
struct topic_expression *topic_expression_path(const struct topic_expression *expression, size_t number);

/* A query is judged as if the topic and its ancestors were the only topics: topic_tree_selects() is exact. */
bool topic_expression_matches(const struct topic_expression *expression, const char *key);

/* Whether some topic, existing or not, could match both. With a query: always true. */
bool topic_expression_overlaps(const struct topic_expression *left, const struct topic_expression *right);

/* Whether it can match nothing but `key` and the topics below it. With a query: always false. */
bool topic_expression_is_within(const struct topic_expression *expression, const char *key);

/* Spells it as topic_key_spell() does, and returns the plainest dialect that can say it. */
enum topic_dialect topic_expression_spell(const struct topic_expression *expression,
                                          const struct namespaces *preferred,
                                          struct topic_spelling *spelling);

/* Whether a topic without a prefix is in this default namespace, which may be NULL. It is not in a
 * protocol's. */
bool topic_takes_default_namespace(const char *uri);
