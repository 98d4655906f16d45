/* The constraints of filter objects as selectors of SELECTOR_DIALECT_OMG. Any thread. */
#pragma once

#include "base/buffer.h"
#include "corba/model/directory.h"
#include "filter/selector.h"

/* Appends a string literal. */
void corba_constraint_quote(struct buffer *text, const char *value);

/* Appends the condition that one constraint of a filter's record stands for, with its event types. */
void corba_constraint_write(struct buffer *text, const json_t *constraint);

/* Whether a caller's expression is sound, so that it can be joined to others. */
bool corba_constraint_check(const char *expression, const struct settings *settings, struct error *error);

/* Both give NULL for what cannot be compiled. A filter holds if any of its constraints does. */
struct selector *corba_constraint_compile(const json_t *constraint);
struct selector *corba_filter_compile(const json_t *record);

/* The condition under which an event passes a proxy and its admin, for free(); NULL if all do. Each passes
 * what any of its filters matches, or everything if it has none, and the admin's operator joins the two. */
char *corba_proxy_condition(struct corba_directory *directory, const struct corba_lineage *lineage);
