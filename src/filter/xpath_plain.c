/* The commonest XPaths, evaluated straight from the tree. Among 100,000 selectors the one that matches is
 * seldom in a thread's cache, and compiling it costs as much as all the rest of the match. */
#include "filter/xpath.h"

#include "base/text.h"
#include "filter/field.h"

#include <string.h>

/* What some node must satisfy; with no literal, any node does. */
struct demand {
    const struct term *literal;
    enum operation operation;
    struct meter *meter;
    const xmlNode *found; /* the last node that was tried */
};

static bool is_plain_path(const struct term *path)
{
    if (path->kind != TERM_PATH || path->detail == PATH_FROM_PRIMARY || !path->first)
        return false;
    TERM_EACH (step, path)
        if (step->first || step->test != TEST_NAME ||
            (step->detail != AXIS_CHILD && (step->detail != AXIS_ATTRIBUTE || step->next)))
            return false;
    return true;
}

/* contains() or starts-with(), of a path and a literal. */
static bool is_plain_search(const struct term *call)
{
    return (text_equal(call->text, "contains") || text_equal(call->text, "starts-with")) &&
           is_plain_path(call->first) && call->first->next->kind == TERM_STRING;
}

bool xpath_is_plain(const struct term *tree)
{
    if (tree->kind == TERM_FUNCTION)
        return is_plain_search(tree);
    if (tree->kind == TERM_COMPARE)
        return is_plain_path(tree->first) &&
               (tree->first->next->kind == TERM_STRING || tree->first->next->kind == TERM_NUMBER);
    if (tree->kind != TERM_AND && tree->kind != TERM_OR && tree->kind != TERM_NOT)
        return is_plain_path(tree);
    TERM_EACH (operand, tree)
        if (!xpath_is_plain(operand))
            return false;
    return true;
}

static bool compare_text(const char *text, const struct demand *demand)
{
    const struct term *literal = demand->literal;

    if (literal->kind == TERM_STRING && demand->operation <= OPERATION_UNEQUAL)
        return text_equal(text, literal->text) == (demand->operation == OPERATION_EQUAL);
    return xpath_numbers_compare(demand->operation, xpath_number(text), literal->number);
}

static bool satisfies(const xmlNode *node, struct demand *demand)
{
    xmlChar *storage = NULL;
    bool holds = !demand->literal || compare_text(field_text(node, &storage, demand->meter), demand);

    xmlFree(storage);
    demand->found = node;
    return holds;
}

static bool has_name(const xmlChar *name, const xmlNs *space, const struct term *step)
{
    return text_equal((const char *)name, step->text) &&
           text_equal(space ? (const char *)space->href : "", term_uri(step));
}

static bool reaches(const xmlNode *node, const struct term *step, struct demand *demand)
{
    if (!step)
        return satisfies(node, demand);
    if (step->detail == AXIS_ATTRIBUTE) {
        for (const xmlAttr *attribute = node->type == XML_ELEMENT_NODE ? node->properties : NULL;
             attribute && meter_add_steps(demand->meter, 1); attribute = attribute->next)
            if (has_name(attribute->name, attribute->ns, step))
                return satisfies((const xmlNode *)attribute, demand);
        return false;
    }
    for (const xmlNode *child = node->children; child && meter_add_steps(demand->meter, 1);
         child = child->next)
        if (child->type == XML_ELEMENT_NODE && has_name(child->name, child->ns, step) &&
            reaches(child, step->next, demand))
            return true;
    return false;
}

/* A string function reads the first node alone, or "" if there is none. */
static bool search_text(const struct term *call, const xmlNode *node, struct meter *meter)
{
    xmlChar *storage = NULL;
    const char *whole = node ? field_text(node, &storage, meter) : "";
    const char *part = call->first->next->text;
    bool found = text_equal(call->text, "contains") ? strstr(whole, part) != NULL : text_starts(whole, part);

    xmlFree(storage);
    return found;
}

bool xpath_plain_holds(const struct term *tree, const xmlNode *root, struct meter *meter)
{
    if (tree->kind == TERM_NOT)
        return !xpath_plain_holds(tree->first, root, meter);
    if (tree->kind == TERM_AND || tree->kind == TERM_OR) {
        TERM_EACH (operand, tree)
            if (xpath_plain_holds(operand, root, meter) == (tree->kind == TERM_OR))
                return tree->kind == TERM_OR;
        return tree->kind == TERM_AND;
    }
    const struct term *path = tree->kind == TERM_PATH ? tree : tree->first;
    struct demand demand = {tree->kind == TERM_COMPARE ? path->next : NULL, tree->detail, meter, NULL};
    bool reached = meter_check_time(meter) &&
                   reaches(path->detail == PATH_FROM_DOCUMENT ? root->parent : root, path->first, &demand);
    return tree->kind == TERM_FUNCTION ? search_text(tree, demand.found, meter) : reached;
}
