/* A message is matched once, before any envelope exists, so a path through the Envelope and its Body is
 * rewritten to start at the payload's document node, which has the Body's children. That is exact as long as
 * no path selects a node outside the payload. Whatever might is refused: under not() it would widen the
 * filter.
 */
#include "filter/xpath.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define SOAP_1_1 "http://schemas.xmlsoap.org/soap/envelope/"
#define SOAP_1_2 "http://www.w3.org/2003/05/soap-envelope"

/* The least depth that a node can have. */
enum {
    DEPTH_OUTSIDE = 0,
    DEPTH_PAYLOAD = 1
};

struct rewrite {
    const char *soap;
    struct error *error;
};

/* All the elements that a delivery has around its payload, reference parameters apart. */
static const char *const outer_names[] = {"Envelope",  "Header", "Body",  "Action",
                                          "MessageID", "To",     "Topic", "Info"};
static const char *const outer_namespaces[] = {"http://schemas.xmlsoap.org/", SOAP_1_2,
                                               "http://www.w3.org/2005/08/addressing",
                                               "http://docs.oasis-open.org/wsn/b-2", "urn:wsnd:federation:1"};

static bool rewrite_term(const struct rewrite *rewrite, struct term *term, int depth);

static bool refuse(const struct rewrite *rewrite, const struct term *term)
{
    return error_set(rewrite->error, ERROR_SELECTOR,
                     "column %u: the context is the SOAP Envelope, and only the content of its Body can be "
                     "filtered on. Start each path with s:Body/, /s:Envelope/s:Body/ or //NAME, where s is "
                     "\"%s\", and do not lead it out of the event",
                     (unsigned)term->column, rewrite->soap);
}

static bool is_soap_step(const struct rewrite *rewrite, const struct term *step, const char *name)
{
    return step && step->detail == AXIS_CHILD && step->test == TEST_NAME && !step->first &&
           text_equal(step->text, name) && text_equal(term_uri(step), rewrite->soap);
}

static bool is_any_node(const struct term *step, enum axis axis)
{
    return step && step->detail == axis && step->test == TEST_NODE && !step->first;
}

static void drop_first_step(struct term *path)
{
    struct term *step = path->first;

    path->first = step->next;
    term_free(step);
}

/* The NAME of a step "*[local-name() = 'NAME']", or NULL. */
static const char *name_in_predicate(const struct term *step)
{
    const struct term *test = step->first;

    if (!test || test->kind != TERM_COMPARE || test->detail != OPERATION_EQUAL)
        return NULL;
    const struct term *call = test->first;
    bool names = call->kind == TERM_FUNCTION && text_equal(call->text, "local-name") && !call->first &&
                 call->next->kind == TERM_STRING;
    return names ? call->next->text : NULL;
}

/* Whether a step to elements at any depth can reach none but the payload's. */
static bool names_payload(const struct term *step)
{
    if (step->test > TEST_ANY_NAME)
        return false;
    if (step->test == TEST_NAME || *term_uri(step)) {
        for (size_t i = 0; i < COUNT_OF(outer_namespaces); i++)
            if (text_starts(term_uri(step), outer_namespaces[i]))
                return false;
        return true;
    }
    const char *name = name_in_predicate(step);
    for (size_t i = 0; name && i < COUNT_OF(outer_names); i++)
        if (text_equal(name, outer_names[i]))
            return false;
    return name != NULL;
}

/* For a path that starts at the Envelope or at its document. */
static bool enter_payload(const struct rewrite *rewrite, struct term *path)
{
    bool at_envelope = path->detail == PATH_FROM_CONTEXT;

    path->detail = PATH_FROM_DOCUMENT;
    while (is_any_node(path->first, AXIS_SELF))
        drop_first_step(path);
    if (!at_envelope && is_soap_step(rewrite, path->first, "Envelope")) {
        drop_first_step(path);
        at_envelope = true;
    }
    if (at_envelope && is_soap_step(rewrite, path->first, "Body")) {
        drop_first_step(path);
        return true;
    }
    const struct term *step = path->first;
    if (is_any_node(step, AXIS_DESCENDANT_OR_SELF))
        return step->next && step->next->detail == AXIS_CHILD && names_payload(step->next);
    return step && step->detail == AXIS_DESCENDANT && names_payload(step);
}

/* The least depth after a step, or -1 if the step can tell the document node from the Body. */
static int depth_after(const struct term *step, int depth)
{
    switch (step->detail) {
    case AXIS_CHILD:
    case AXIS_DESCENDANT:
    case AXIS_ATTRIBUTE:
        return depth + 1;
    case AXIS_SELF:
    case AXIS_DESCENDANT_OR_SELF:
        return depth > DEPTH_OUTSIDE || is_any_node(step, step->detail) ? depth : -1;
    case AXIS_FOLLOWING_SIBLING:
    case AXIS_PRECEDING_SIBLING:
        return depth > DEPTH_OUTSIDE ? depth : -1;
    case AXIS_FOLLOWING:
        return depth > DEPTH_OUTSIDE ? DEPTH_PAYLOAD : -1;
    case AXIS_PARENT:
        return depth > DEPTH_PAYLOAD ? depth - 1 : -1;
    default:
        return -1;
    }
}

static bool rewrite_each(const struct rewrite *rewrite, struct term *first, int depth)
{
    for (struct term *term = first; term; term = term->next)
        if (!rewrite_term(rewrite, term, depth))
            return false;
    return true;
}

static bool rewrite_path(const struct rewrite *rewrite, struct term *path, int depth)
{
    struct term *step = path->first;

    if (path->detail == PATH_FROM_PRIMARY) {
        if (!rewrite_term(rewrite, step, depth))
            return false;
        step = step->next;
        depth = DEPTH_PAYLOAD;
    } else if (path->detail == PATH_FROM_DOCUMENT || depth == DEPTH_OUTSIDE) {
        if (!enter_payload(rewrite, path))
            return refuse(rewrite, path);
        step = path->first;
        depth = DEPTH_OUTSIDE;
    }
    for (; step; step = step->next) {
        depth = depth_after(step, depth);
        if (depth < 0)
            return refuse(rewrite, step);
        if (!rewrite_each(rewrite, step->first, depth))
            return false;
    }
    return depth > DEPTH_OUTSIDE || refuse(rewrite, path);
}

static bool reads_context_node(const struct term *call)
{
    static const char *const blind[] = {"true", "false", "position", "last"};

    for (size_t i = 0; i < COUNT_OF(blind); i++)
        if (text_equal(call->text, blind[i]))
            return false;
    return !call->first || text_equal(call->text, "lang");
}

static bool rewrite_term(const struct rewrite *rewrite, struct term *term, int depth)
{
    if (term->kind == TERM_PATH)
        return rewrite_path(rewrite, term, depth);
    if (term->kind == TERM_FILTER)
        return rewrite_term(rewrite, term->first, depth) &&
               rewrite_each(rewrite, term->first->next, DEPTH_PAYLOAD);
    if (term->kind == TERM_FUNCTION && depth == DEPTH_OUTSIDE && reads_context_node(term))
        return refuse(rewrite, term);
    return rewrite_each(rewrite, term->first, depth);
}

bool xpath_leave_envelope(struct term *tree, bool soap_1_2, struct error *error)
{
    return rewrite_term(&(struct rewrite){soap_1_2 ? SOAP_1_2 : SOAP_1_1, error}, tree, DEPTH_OUTSIDE);
}
