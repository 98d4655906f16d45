/* XPath 1.0. For src/filter, and for the topic expressions of topic/query.c.
 *
 * We parse it, to refuse at once what libxml2 would only fail on later, and to give the index a tree.
 * libxml2 evaluates it, from a text that we write back with calls to a meter in it: its own step limit sees
 * neither string work nor the steps that compare every node of one set with every node of another. */
#pragma once

#include "filter/event.h"
#include "filter/meter.h"
#include "filter/term.h"

#include <libxml/xpath.h>

extern const char *const xpath_axis_names[AXIS_COUNT];
extern const char *const xpath_test_names[TEST_COUNT]; /* NULL for the tests by name */

/* With `item_filter`, ONVIF's item elements need no prefix, and "tt" needs no declaration. */
struct term *xpath_parse(const char *text, const struct namespaces *namespaces, bool item_filter,
                         struct error *error);

/* Turns a tree whose context is a SOAP Envelope into one that gives the same value on the payload alone.
 * Fails where there is none, and leaves the tree fit only to be freed. */
bool xpath_leave_envelope(struct term *tree, bool soap_1_2, struct error *error);

/* Whether a tree has only logic, and paths of plain names that are perhaps compared with a literal or
 * searched for one. Such a tree can be evaluated without libxml2's evaluator. The result means nothing if the
 * meter has overrun. */
bool xpath_is_plain(const struct term *tree);
bool xpath_plain_holds(const struct term *tree, const xmlNode *root, struct meter *meter);

/* XPath's number(), which also reads an exponent. NaN for any other text, such as "-" or "12E". */
double xpath_number(const char *text);
bool xpath_numbers_compare(enum operation operation, double left, double right);

/* Adds the functions named exact-…, which take the place of libxml2's own conversions. */
void xpath_number_register(xmlXPathContext *context);

/* What libxml2 compiles. The prefix "n0" stands for uris[0], and so on; the URIs belong to the tree. */
struct xpath_source {
    struct buffer text;
    const char **uris;
    size_t uri_count;
    size_t uri_capacity;
};

void xpath_source_init(struct xpath_source *source, const struct term *tree);
void xpath_source_fini(struct xpath_source *source);

/* One thread's libxml2 context, with a bounded cache of compiled expressions. libxml2 writes to a compiled
 * expression while it runs, and one takes kilobytes, so selectors neither share nor keep them. */
struct xpath_machine;

struct xpath_machine *xpath_machine_new(void);
void xpath_machine_free(struct xpath_machine *machine);

/* `key` identifies `tree`, and the event has a root. Returns an object for xmlXPathFreeObject(); or NULL,
 * after an error or when the meter has overrun. */
xmlXPathObject *xpath_machine_run(struct xpath_machine *machine, const char *key, const struct term *tree,
                                  struct event *event, struct meter *meter);
