/* An element whose text is an expression in some Dialect: a topic, a selector or a query. */
#pragma once

#include "base/settings.h"
#include "soap/leniency.h"
#include "topic/expression.h"
#include "xml/tree.h"

struct prefixes;

struct expression {
    struct topic_source source; /* borrows from the element */
    struct namespaces *scope;   /* the bindings that the text uses */
};

/* The bindings that `text` uses: those in scope at the element, and else those of `prefixes`, if not NULL. */
struct namespaces *expression_scope(const struct xml_element *element, const char *text,
                                    struct prefixes *prefixes);

/* Fails as `code` if the element has child elements, or its text is over limits.max_expression_length.
 * Only after a success does it need expression_fini(). */
bool expression_read(struct expression *expression, const struct xml_element *element,
                     const struct settings *settings, struct prefixes *prefixes, enum error_code code,
                     struct error *error);
void expression_fini(struct expression *expression);

/* The Dialect attribute, however it is spelt; NULL if there is none or it is empty. */
const char *expression_dialect(const struct xml_element *element);

/* As topic_key_parse() and topic_expression_parse(), noting any leniency. */
char *expression_topic_key(const struct expression *expression, struct topic_spelling *spelling,
                           struct leniency *leniency, struct error *error);
struct topic_expression *expression_topics(const struct expression *expression, struct leniency *leniency,
                                           struct error *error);

/* Appends such an element, self-contained. `dialect` may be NULL. */
void expression_write(struct buffer *output, const struct namespace_binding *family, const char *name,
                      const char *dialect, const char *text, const struct namespaces *namespaces);
