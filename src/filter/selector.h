/* A compiled condition on an event: XPath 1.0, ONVIF's subset of it, or the OMG constraint language.
 *
 * The payload's root element is the context node. A selector is immutable and counted, and any number of
 * threads may evaluate it at once. Preconditions are selectors too. */
#pragma once

#include "filter/evaluator.h"
#include "filter/event.h"

#define SELECTOR_DIALECT_XPATH "http://www.w3.org/TR/1999/REC-xpath-19991116"
#define SELECTOR_DIALECT_CONSTRAINT "urn:wsnd:filter:etcl"
#define SELECTOR_DIALECT_ITEM_FILTER "http://www.onvif.org/ver10/tev/messageContentFilter/ItemFilter"

/* XPath whose context node is the SOAP Envelope around the payload, as in WS-Eventing 2004/08. An expression
 * that could see anything outside the Body's content is refused. */
#define SELECTOR_DIALECT_ENVELOPE_1_1 "urn:wsnd:filter:envelope:1.1"
#define SELECTOR_DIALECT_ENVELOPE_1_2 "urn:wsnd:filter:envelope:1.2"

/* Constraints as a CORBA filter has them: see filter/constraint_omg.h. */
#define SELECTOR_DIALECT_OMG "urn:wsnd:filter:omg"

struct selector;

/* A `dialect` of NULL or "" means XPath. `namespaces` may be NULL. Every failure is ERROR_SELECTOR, which the
 * caller changes for a precondition. The caller also applies limits.max_expression_length, so that lowering
 * the limit leaves stored selectors alone. */
struct selector *selector_compile(const char *dialect, const char *text, const struct namespaces *namespaces,
                                  struct error *error);
bool selector_dialect_known(const char *dialect);

/* One selector that holds when both do, so that an index can use either. Both may be NULL, for "always". */
struct selector *selector_both(const struct selector *left, const struct selector *right);

struct selector *selector_ref(const struct selector *selector);
void selector_unref(struct selector *selector);

/* The same for selectors that differ only in spacing, abbreviations or prefixes. A key of this process; not
 * for people. */
const char *selector_canonical(const struct selector *selector);

/* Whether the result can change with the event's `now` alone. */
bool selector_uses_time(const struct selector *selector);

/* False only if the result cannot depend on the root's child elements that have this local name. */
bool selector_may_read(const struct selector *selector, const char *name);

/* An error during evaluation is FILTER_FALSE. */
enum filter_result selector_evaluate(const struct selector *selector, struct evaluator *evaluator,
                                     struct event *event, enum budget budget);

/* Appends the value of an XPath selector as XML content: each node as xml_node_write() gives it, or else the
 * escaped text of the string, number or boolean. Fails, and appends nothing, as ERROR_UNSUPPORTED for a
 * constraint, or as ERROR_TOO_LARGE when the budget runs out or the result is over limits.max_body_size. */
bool selector_query(const struct selector *selector, struct evaluator *evaluator, struct event *event,
                    enum budget budget, struct buffer *output, struct error *error);
