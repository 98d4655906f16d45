#include "filter/constraint_omg.h"

#include "base/text.h"
#include "filter/structured.h"
#include "xml/document.h"

#include <string.h>
#include <strings.h>

static bool is_structured_event(const xmlNode *root)
{
    return xml_node_is(root, STRUCTURED_EVENT_NAMESPACE, "StructuredEvent");
}

static bool is_named(const struct term *component, const char *name)
{
    return component && component->kind == TERM_NAME && text_equal(component->text, name);
}

static const char *marking(const xmlNode *node, const char *name)
{
    return node && node->type == XML_ELEMENT_NODE ? field_attribute(node, STRUCTURED_EVENT_NAMESPACE, name)
                                                  : NULL;
}

/* Each "*" takes as little as it can, and only the last one that was passed is ever asked for more. */
static bool matches(const char *pattern, const char *text, struct meter *meter)
{
    const char *after_star = NULL;
    const char *resume = NULL;

    while (*text && meter_add_steps(meter, 1)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static const char *implied_text(const xmlNode *root, const char *name)
{
    if (text_equal(name, "domain_name"))
        return root->ns ? (const char *)root->ns->href : "";
    return text_equal(name, "type_name") ? (const char *)root->name : NULL;
}

static bool header_matches(const xmlNode *root, const char *name, const char *pattern, struct meter *meter)
{
    if (!is_structured_event(root))
        return matches(pattern, implied_text(root, name), meter);
    const xmlNode *node = field_find(root, name, meter);
    xmlChar *storage = NULL;
    bool matched = matches(pattern, node ? field_text(node, &storage, meter) : "", meter);

    xmlFree(storage);
    return matched;
}

bool omg_has_type(const xmlNode *root, const char *domain, const char *type, struct meter *meter)
{
    return header_matches(root, "type_name", type, meter) &&
           header_matches(root, "domain_name", domain, meter);
}

const xmlNode *omg_start(const xmlNode *root, const struct term **component, struct meter *meter)
{
    const struct term *first = *component;

    if (!is_structured_event(root)) {
        if (is_named(first, "filterable_data") && first->next && first->next->kind == TERM_NAME &&
            !field_find(root, first->text, meter))
            *component = first->next;
        return root;
    }
    if (!header_matches(root, "type_name", "%ANY", meter))
        return root;
    const xmlNode *body = field_seek(root->children, "remainder_of_body", meter);
    bool is_of_wrapper = first && first->kind == TERM_NAME && !(body && field_find(body, first->text, meter));

    return is_of_wrapper ? root : body;
}

bool omg_is_implied(const char *name)
{
    return text_equal(name, "domain_name") || text_equal(name, "type_name");
}

const char *omg_field_text(const xmlNode *root, const xmlNode *node, const struct term *field)
{
    const struct term *last = term_last(field);

    if (!last)
        return NULL;
    if (!node)
        return last->kind == TERM_NAME && !is_structured_event(root) ? implied_text(root, last->text) : NULL;
    if (last->kind == TERM_REPOSITORY_ID)
        return marking(node, "id") ? marking(node, "id") : "";
    return last->kind == TERM_TYPE_ID ? marking(node, "type") : NULL;
}

bool omg_is_default(const xmlNode *discriminator)
{
    return marking(discriminator, "default") != NULL;
}

const xmlNode *omg_union_member(const xmlNode *node, const struct term *label, struct meter *meter)
{
    const xmlNode *discriminator = field_seek(node->children, "_d", meter);
    xmlChar *storage = NULL;

    if (!discriminator)
        return NULL;
    const char *text = field_text(discriminator, &storage, meter);
    bool is_boolean = text_equal(text, "true") || text_equal(text, "false");
    bool chosen = label->detail ? omg_is_default(discriminator)
                  : is_boolean  ? strcasecmp(text, label->text) == 0
                                : text_equal(text, label->text + (*label->text == '+' && label->text[1]));

    xmlFree(storage);
    return chosen ? field_seek(discriminator->next, NULL, meter) : NULL;
}
