/* Which fields a type can have, read from its schema, and whether a selector names any other.
 * Where the schema is hard to follow, this errs on the side of allowing a field. */
#include "filter/types_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/field.h"
#include "filter/nearest.h"
#include "filter/selector_private.h"
#include "xml/document.h"

#include <stdlib.h>
#include <string.h>

struct member {
    char *name; /* "{uri}local" */
    const xmlNode *declaration;
};

/* The child elements and attributes that some element may have. */
struct shape {
    const struct event_types *types;
    bool with_subtypes;
    bool any_element;
    bool any_attribute;
    struct member *members;
    size_t count;
    size_t capacity;
    struct map seen; /* the schema's nodes that have been taken in */
};

struct check {
    const char *type_name;
    const struct shape *root;
    struct error *error;
};

static void add_content(struct shape *shape, const xmlNode *holder);
static bool check_term(const struct check *check, const struct term *term, const struct shape *context);

static void shape_fini(struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        free(shape->members[i].name);
    free(shape->members);
    map_fini(&shape->seen, NULL);
}

static const struct definition *referred(const struct shape *shape, const xmlNode *node,
                                         const char *attribute, enum definition_kind kind)
{
    char *name = schema_reference(node, attribute);
    const struct definition *definition = definition_find(shape->types, kind, name);

    free(name);
    return definition;
}

static void add_member_take(struct shape *shape, char *name, const xmlNode *declaration)
{
    if (!name)
        return;
    shape->members =
        memory_reserve(shape->members, &shape->capacity, shape->count + 1, sizeof *shape->members);
    shape->members[shape->count++] = (struct member){name, declaration};
}

static bool substitutes(const struct definition *element, const struct definition *head)
{
    while (element && element != head)
        element = element->head;
    return element != NULL;
}

static char *local_declaration_name(const xmlNode *node)
{
    char *form = xml_node_attribute(node, "form");
    char *local = xml_node_attribute(node, "name");

    if (!form)
        form = xml_node_attribute(xmlDocGetRootElement(node->doc),
                                  schema_is(node, "element") ? "elementFormDefault" : "attributeFormDefault");
    char *name =
        local ? text_format("{%s}%s", text_equal(form, "qualified") ? schema_file_of(node)->uri : "", local)
              : NULL;
    free(form);
    free(local);
    return name;
}

static void add_declaration(struct shape *shape, const xmlNode *node)
{
    const struct definition *global =
        schema_is(node, "element") ? referred(shape, node, "ref", DEFINITION_ELEMENT) : NULL;

    if (!global) {
        add_member_take(shape,
                        field_attribute(node, NULL, "ref") ? schema_reference(node, "ref")
                                                           : local_declaration_name(node),
                        node);
        return;
    }
    MAP_EACH (entry, &shape->types->definitions[DEFINITION_ELEMENT]) {
        const struct definition *element = entry->value;
        if (substitutes(element, global))
            add_member_take(shape, text_duplicate(element->name), element->node);
    }
}

static void add_definition(struct shape *shape, const struct definition *definition)
{
    if (definition)
        add_content(shape, definition->node);
}

static void add_extended(struct shape *shape, const xmlNode *extension)
{
    char *base = schema_reference(extension, "base");

    if (text_equal(base, SCHEMA_ANY_TYPE))
        shape->any_element = shape->any_attribute = true;
    free(base);
}

static void add_content(struct shape *shape, const xmlNode *holder)
{
    uintptr_t key = (uintptr_t)holder;

    if (map_put(&shape->seen, &key, sizeof key, shape))
        return;
    for (const xmlNode *node = holder->children; node; node = node->next) {
        if (schema_is(node, "element") || schema_is(node, "attribute")) {
            add_declaration(shape, node);
        } else if (schema_is(node, "group") || schema_is(node, "attributeGroup")) {
            add_definition(
                shape, referred(shape, node, "ref",
                                schema_is(node, "group") ? DEFINITION_GROUP : DEFINITION_ATTRIBUTE_GROUP));
        } else if (node->type == XML_ELEMENT_NODE && !schema_is(node, "annotation")) {
            shape->any_element |= schema_is(node, "any");
            shape->any_attribute |= schema_is(node, "anyAttribute");
            if (schema_is(node, "extension"))
                add_extended(shape, node);
            add_definition(shape, referred(shape, node, "base", DEFINITION_TYPE));
            add_content(shape, node);
        }
    }
}

/* With xsi:type, any subtype can stand where a named type does. */
static void add_named_type(struct shape *shape, const char *name)
{
    if (!name || text_equal(name, SCHEMA_ANY_TYPE)) {
        shape->any_element = shape->any_attribute = true;
        return;
    }
    add_definition(shape, definition_find(shape->types, DEFINITION_TYPE, name));
    MAP_EACH (entry, &shape->types->definitions[DEFINITION_TYPE])
        if (shape->with_subtypes && definition_derives(entry->value, name))
            add_definition(shape, entry->value);
}

static void add_element(struct shape *shape, const xmlNode *element)
{
    char *type = schema_reference(element, "type");
    const struct definition *head = referred(shape, element, "substitutionGroup", DEFINITION_ELEMENT);

    if (schema_child(element, "complexType") || schema_child(element, "simpleType"))
        add_content(shape, element);
    else if (head && !type)
        add_element(shape, head->node);
    else
        add_named_type(shape, type);
    free(type);
}

static void add_instances(struct shape *shape, const char *name)
{
    const struct definition *head = definition_find(shape->types, DEFINITION_ELEMENT, name);
    bool is_type = definition_find(shape->types, DEFINITION_TYPE, name) != NULL;

    if (is_type)
        add_named_type(shape, name);
    MAP_EACH (entry, &shape->types->definitions[DEFINITION_ELEMENT]) {
        const struct definition *element = entry->value;
        if (substitutes(element, head) || (is_type && definition_derives(element->base, name)))
            add_element(shape, element->node);
    }
}

json_t *definition_fields(const struct event_types *types, const struct definition *definition)
{
    struct shape shape = {.types = types};
    struct map listed = {0};
    json_t *names = json_array();

    if (definition->kind == DEFINITION_ELEMENT)
        add_element(&shape, definition->node);
    else
        add_definition(&shape, definition);
    for (size_t i = 0; i < shape.count; i++) {
        const char *local = definition_local_name(shape.members[i].name);
        if (!map_put_text(&listed, local, names))
            json_array_append_new(names, json_string(local));
    }
    map_fini(&listed, NULL);
    shape_fini(&shape);
    return names;
}

/* A step of an XPath names either an element or an attribute; a constraint's name is both. */
static bool can_name(const struct term *step, bool attribute)
{
    return step->kind == TERM_NAME || (step->detail == AXIS_ATTRIBUTE) == attribute;
}

static bool refuse_name(const struct check *check, const struct shape *shape, const struct term *step,
                        const char *name)
{
    char wanted[128];
    struct nearest nearest = {.wanted = wanted};
    const char *mark = "";

    text_copy(wanted, sizeof wanted, step->text);
    for (size_t i = 0; i < shape->count; i++) {
        nearest_offer(&nearest, definition_local_name(shape->members[i].name), shape->members[i].name);
        if (nearest.best == shape->members[i].name)
            mark =
                step->kind == TERM_STEP && schema_is(shape->members[i].declaration, "attribute") ? "@" : "";
    }
    if (!nearest.best)
        return error_set(check->error, ERROR_SELECTOR,
                         "column %u: in an event of type %s, no field is found at the place of \"%s\"",
                         step->column, check->type_name, name);
    return error_set(check->error, ERROR_SELECTOR,
                     "column %u: an event of type %s has no field \"%s\" there; did you mean \"%s%s\"?",
                     step->column, check->type_name, name, mark,
                     step->kind == TERM_NAME || text_starts(nearest.best, "{}")
                         ? definition_local_name(nearest.best)
                         : nearest.best);
}

/* Fills `inner` with what the field that `step` names may hold. */
static bool enter(const struct check *check, const struct shape *shape, const struct term *step,
                  struct shape *inner)
{
    char *name =
        *term_uri(step) ? text_format("{%s}%s", term_uri(step), step->text) : text_duplicate(step->text);
    bool open =
        (shape->any_element && can_name(step, false)) || (shape->any_attribute && can_name(step, true));
    bool found = open || text_equal(term_uri(step), SCHEMA_INSTANCE_NAMESPACE);

    inner->any_element = inner->any_attribute = open;
    for (size_t i = 0; i < shape->count; i++) {
        const struct member *member = &shape->members[i];
        bool attribute = schema_is(member->declaration, "attribute");
        bool local_only = step->kind == TERM_NAME || text_starts(member->name, "{}");
        if (!can_name(step, attribute) ||
            !text_equal(name, local_only ? definition_local_name(member->name) : member->name))
            continue;
        found = true;
        if (!attribute)
            add_element(inner, member->declaration);
    }
    if (!found)
        refuse_name(check, shape, step, name);
    free(name);
    return found;
}

static bool check_predicates(const struct check *check, const struct term *step, const struct shape *shape)
{
    TERM_EACH (predicate, step)
        if (!check_term(check, predicate, shape))
            return false;
    return true;
}

/* Follows steps or components for as long as they go down by name. */
static bool check_steps(const struct check *check, const struct term *step, const struct shape *shape)
{
    for (; step && (step->kind == TERM_INDEX || (step->kind == TERM_STEP && step->detail == AXIS_SELF));
         step = step->next)
        if (!check_predicates(check, step, shape))
            return false;
    if (!step || (step->kind != TERM_NAME &&
                  (step->kind != TERM_STEP || step->test != TEST_NAME || step->detail > AXIS_ATTRIBUTE)))
        return true;

    struct shape inner = {.types = shape->types, .with_subtypes = true};
    bool good = enter(check, shape, step, &inner) && check_predicates(check, step, &inner) &&
                check_steps(check, step->next, &inner);
    shape_fini(&inner);
    return good;
}

static bool check_term(const struct check *check, const struct term *term, const struct shape *context)
{
    const struct term *first = term->first;

    if (term->kind == TERM_FIELD || (term->kind == TERM_PATH && term->detail == PATH_FROM_CONTEXT))
        return check_steps(check, first, context);
    if (term->kind == TERM_PATH && term->detail == PATH_FROM_DOCUMENT)
        return !first || first->detail != AXIS_CHILD ||
               (check_predicates(check, first, check->root) && check_steps(check, first->next, check->root));
    if (term->kind == TERM_PATH || term->kind == TERM_FILTER)
        return check_term(check, first, context);
    return check_predicates(check, term, context);
}

static bool check_selector(const struct check *check, const struct selector *selector)
{
    struct term_room room;

    if (selector->form == SELECTOR_BOTH)
        return check_selector(check, selector_part(selector, 0)) &&
               check_selector(check, selector_part(selector, 1));
    return check_term(check, selector_tree(selector, &room), check->root);
}

bool event_types_check_selector(const struct event_types *types, const char *name,
                                const struct selector *selector, struct error *error)
{
    struct shape root = {.types = types, .with_subtypes = true};

    if (!event_types_known(types, name, error))
        return false;
    /* In these two vocabularies an event chooses the names of its fields. */
    if (!selector || text_starts(name, "{" STRUCTURED_EVENT_NAMESPACE "}") ||
        text_starts(name, "{" JSON_XML_NAMESPACE "}"))
        return true;
    add_instances(&root, name);
    bool good = check_selector(&(struct check){name, &root, error}, selector);
    shape_fini(&root);
    return good;
}
