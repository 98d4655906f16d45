#include "filter/types_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/field.h"
#include "filter/nearest.h"
#include "xml/document.h"
#include "xml/escape.h"
#include "xml/scan.h"
#include "xml/values.h"
#include "xml/versions.h"

#include <stdlib.h>
#include <string.h>

#define QOS_NAMESPACE "urn:wsnd:qos:1"

/* What an event is an instance of, nearest first. */
struct lineage {
    const struct definition **items;
    size_t count;
    size_t capacity;
};

const struct definition *definition_find(const struct event_types *types, enum definition_kind kind,
                                         const char *name)
{
    return types && name ? map_get_text(&types->definitions[kind], name) : NULL;
}

const char *definition_local_name(const char *name)
{
    return strrchr(name, '}') ? strrchr(name, '}') + 1 : name;
}

bool definition_derives(const struct definition *type, const char *name)
{
    for (; type; type = type->base)
        if (text_equal(type->name, name) || text_equal(type->base_name, name))
            return true;
    return false;
}

static const xmlNode *own_type_of(const xmlNode *element)
{
    const xmlNode *type = schema_child(element, "complexType");

    return type ? type : schema_child(element, "simpleType");
}

static char *base_of(const xmlNode *type)
{
    const xmlNode *content = schema_child(type, "complexContent");

    if (!content)
        content = schema_is(type, "simpleType") ? type : schema_child(type, "simpleContent");
    const xmlNode *extension = schema_child(content, "extension");
    return schema_reference(extension ? extension : schema_child(content, "restriction"), "base");
}

/* Takes the qualities among the children of `holder`, and those in a qos:Delivery there. */
static void read_qualities(struct definition *definition, const xmlNode *holder)
{
    for (const xmlNode *node = holder ? holder->children : NULL; node; node = node->next) {
        if (schema_is(node, "appinfo") || xml_node_is(node, QOS_NAMESPACE, "Delivery")) {
            read_qualities(definition, node);
        } else if (xml_node_is(node, QOS_NAMESPACE, (const char *)node->name)) {
            char *value = xml_node_text(node);
            if (!definition->qualities)
                definition->qualities = json_object();
            json_object_set_new(definition->qualities, (const char *)node->name, json_string(value));
            free(value);
        }
    }
}

static void definition_free(void *pointer)
{
    struct definition *definition = pointer;

    if (!definition)
        return;
    free(definition->name);
    free(definition->base_name);
    json_decref(definition->qualities);
    free(definition);
}

static void define(struct event_types *types, const xmlNode *node, enum definition_kind kind)
{
    struct definition *definition = memory_new(sizeof *definition);
    char *name = xml_node_attribute(node, "name");
    const xmlNode *type = kind == DEFINITION_ELEMENT ? own_type_of(node) : node;

    definition->name = text_format("{%s}%s", schema_file_of(node)->uri, name ? name : "");
    definition->kind = kind;
    definition->node = node;
    definition->base_name = type ? base_of(type) : schema_reference(node, "type");
    definition->has_own_type = type && type != node;
    if (definition->has_own_type)
        read_qualities(definition, schema_child(type, "annotation"));
    read_qualities(definition, schema_child(node, "annotation"));
    types->has_qualities |= definition->qualities != NULL;
    definition_free(map_put_text(&types->definitions[kind], definition->name, definition));
    free(name);
}

static void define_all(struct event_types *types, const struct schema_file *file)
{
    for (const xmlNode *node = xmlDocGetRootElement(file->document)->children; node; node = node->next) {
        if (schema_is(node, "element"))
            define(types, node, DEFINITION_ELEMENT);
        else if (schema_is(node, "complexType") || schema_is(node, "simpleType"))
            define(types, node, DEFINITION_TYPE);
        else if (schema_is(node, "group"))
            define(types, node, DEFINITION_GROUP);
        else if (schema_is(node, "attributeGroup"))
            define(types, node, DEFINITION_ATTRIBUTE_GROUP);
    }
}

static void link_definitions(struct event_types *types)
{
    for (int kind = DEFINITION_ELEMENT; kind <= DEFINITION_TYPE; kind++) {
        MAP_EACH (entry, &types->definitions[kind]) {
            struct definition *definition = entry->value;
            char *head = schema_reference(definition->node, "substitutionGroup");
            definition->base = definition_find(types, DEFINITION_TYPE, definition->base_name);
            definition->head = definition_find(types, DEFINITION_ELEMENT, head);
            free(head);
        }
    }
}

static struct lineage lineage_new(const struct definition *element, const struct definition *type);

static void list_element_names(struct event_types *types)
{
    MAP_EACH (entry, &types->definitions[DEFINITION_ELEMENT]) {
        struct lineage lineage = lineage_new(entry->value, NULL);
        map_put_text(&types->element_names, definition_local_name(entry->key), types);
        for (size_t i = 0; i < lineage.count; i++)
            if (lineage.items[i]->qualities)
                map_put_text(&types->names_with_qualities, definition_local_name(entry->key), types);
        free(lineage.items);
    }
}

struct event_types *event_types_load(const char *folder, struct error *error)
{
    struct event_types *types = memory_new(sizeof *types);

    if (folder && *folder && !schemas_load(&types->schemas, folder, error)) {
        event_types_free(types);
        return NULL;
    }
    for (size_t i = 0; i < types->schemas.count; i++)
        define_all(types, &types->schemas.files[i]);
    link_definitions(types);
    list_element_names(types);
    return types;
}

void event_types_free(struct event_types *types)
{
    if (!types)
        return;
    for (int kind = 0; kind < DEFINITION_KINDS; kind++)
        map_fini(&types->definitions[kind], definition_free);
    map_fini(&types->element_names, NULL);
    map_fini(&types->names_with_qualities, NULL);
    schemas_fini(&types->schemas);
    free(types);
}

bool event_types_known(const struct event_types *types, const char *name, struct error *error)
{
    char wanted[128];
    struct nearest nearest = {.wanted = wanted};

    if (definition_find(types, DEFINITION_ELEMENT, name) || definition_find(types, DEFINITION_TYPE, name))
        return true;
    text_copy(wanted, sizeof wanted, definition_local_name(name));
    for (int kind = DEFINITION_ELEMENT; types && kind <= DEFINITION_TYPE; kind++)
        MAP_EACH (entry, &types->definitions[kind])
            nearest_offer(&nearest, definition_local_name(entry->key), entry->key);
    if (nearest.best)
        return error_set(error, ERROR_FILTER, "the event type \"%s\" is not known; did you mean \"%s\"?",
                         name, nearest.best);
    return error_set(error, ERROR_FILTER,
                     "the event type \"%s\" is not known, since the broker's topic folder has no XML Schema "
                     "(*.xsd) that defines any",
                     name);
}

static void lineage_add(struct lineage *lineage, const struct definition *definition)
{
    lineage->items =
        memory_reserve(lineage->items, &lineage->capacity, lineage->count + 1, sizeof(struct definition *));
    lineage->items[lineage->count++] = definition;
}

/* An element that declares no type has that of its head. */
static const struct definition *typed_element(const struct definition *element)
{
    while (element->head && !element->base_name && !element->has_own_type)
        element = element->head;
    return element;
}

static bool may_claim(const struct definition *element, const struct definition *type)
{
    element = typed_element(element);
    return !element->has_own_type &&
           (!element->base_name || text_equal(element->base_name, SCHEMA_ANY_TYPE) ||
            definition_derives(type, element->base_name));
}

/* Either may be NULL. Each element stands just before its own type. */
static struct lineage lineage_new(const struct definition *element, const struct definition *type)
{
    struct lineage lineage = {0};

    if (element && (!type || !may_claim(element, type)))
        type = typed_element(element)->base;
    for (; element; element = element->head) {
        for (; type && type != typed_element(element)->base; type = type->base)
            lineage_add(&lineage, type);
        lineage_add(&lineage, element);
    }
    for (; type; type = type->base)
        lineage_add(&lineage, type);
    return lineage;
}

static const struct definition *find_qualified(const struct event_types *types, enum definition_kind kind,
                                               const char *uri, const char *local)
{
    char *name = text_format("{%s}%s", uri, local);
    const struct definition *definition = definition_find(types, kind, name);

    free(name);
    return definition;
}

static const struct definition *claimed_type(const struct event_types *types, const struct xml_element *root)
{
    const char *text = xml_attribute(root, SCHEMA_INSTANCE_NAMESPACE, "type");
    struct namespaces *scope = text ? xml_scope(root, text) : NULL;
    const struct definition *type = NULL;
    struct qname qname;

    if (text && qname_resolve(&qname, text, scope, NULL)) {
        type = find_qualified(types, DEFINITION_TYPE, qname.uri, qname.name);
        qname_fini(&qname);
    }
    namespaces_unref(scope);
    return type;
}

/* Rules most events out by the bytes of their first tag, without a parser. */
static bool may_be_among(const struct map *names, struct xml_range tag)
{
    size_t start = 1;
    size_t end = 1;

    if (!tag.size)
        return false;
    for (; end < tag.size && !strchr(" \t\r\n", tag.data[end]); end++)
        if (tag.data[end] == ':')
            start = end + 1;
    return map_get(names, tag.data + start, end - start) || memmem(tag.data, tag.size, ":type", 5);
}

static struct lineage lineage_of(const struct event_types *types, const struct event *event)
{
    struct xml_range tag = event_start_tag(event);
    struct xml_scan_options options = {.max_attributes = tag.size};
    struct lineage lineage = {0};
    struct buffer text = {0};

    if (!types || !types->schemas.count || !may_be_among(&types->element_names, tag))
        return lineage;
    buffer_append(&text, tag.data, tag.size);
    buffer_append_text(&text, "/>");
    struct xml_tree *tree = xml_scan(text.data, text.size, &options, NULL);
    if (tree) {
        const struct xml_element *root = xml_tree_root(tree);
        lineage = lineage_new(find_qualified(types, DEFINITION_ELEMENT, root->uri, root->name),
                              claimed_type(types, root));
    }
    xml_tree_free(tree);
    buffer_fini(&text);
    return lineage;
}

/* The place of the first item with this name, or `count`. */
static size_t lineage_find(const struct lineage *lineage, const char *name)
{
    size_t place = 0;

    while (place < lineage->count && !text_equal(lineage->items[place]->name, name))
        place++;
    return place;
}

void event_types_of(const struct event_types *types, const struct event *event,
                    void (*visit)(const char *name, void *context), void *context)
{
    struct lineage lineage = lineage_of(types, event);

    for (size_t i = 0; i < lineage.count; i++)
        if (lineage_find(&lineage, lineage.items[i]->name) == i)
            visit(lineage.items[i]->name, context);
    free(lineage.items);
}

bool event_types_is(const struct event_types *types, const struct event *event, const char *name)
{
    struct lineage lineage = lineage_of(types, event);
    bool found = lineage_find(&lineage, name) < lineage.count;

    free(lineage.items);
    return found;
}

static bool visit_qualities(const struct lineage *lineage, quality_visit *visit, void *context,
                            struct error *error)
{
    for (size_t i = 0; i < lineage->count; i++) {
        const char *name = NULL;
        json_t *value = NULL;

        json_object_foreach (lineage->items[i]->qualities, name, value) {
            size_t nearest = 0;
            while (!json_object_get(lineage->items[nearest]->qualities, name))
                nearest++;
            if (nearest == i && !visit(name, json_string_value(value), context, error))
                return false;
        }
    }
    return true;
}

bool event_types_qualities(const struct event_types *types, const struct event *event, quality_visit *visit,
                           void *context, struct error *error)
{
    if (!types || !types->has_qualities ||
        !may_be_among(&types->names_with_qualities, event_start_tag(event)))
        return true;
    struct lineage lineage = lineage_of(types, event);
    bool good = visit_qualities(&lineage, visit, context, error);
    free(lineage.items);
    return good;
}

bool event_types_check_qualities(const struct event_types *types, quality_visit *visit, void *context,
                                 struct error *error)
{
    for (int kind = DEFINITION_ELEMENT; types && kind <= DEFINITION_TYPE; kind++) {
        MAP_EACH (entry, &types->definitions[kind]) {
            const struct definition *definition = entry->value;
            if (!visit_qualities(&(struct lineage){&definition, 1, 1}, visit, context, error))
                return schema_blame(definition->node, error);
        }
    }
    return true;
}

static void note_first_error(void *context, xml_report *cause)
{
    struct error *error = context;

    if (error->code == ERROR_NONE && cause->level >= XML_ERR_ERROR)
        schema_error(error, ERROR_PAYLOAD, cause);
}

bool event_types_validate(const struct event_types *types, struct event *event, struct error *error)
{
    struct error cause = {0};

    if (!types || !types->schemas.compiled)
        return error_set(
            error, ERROR_PAYLOAD,
            "the payload must be valid, but the broker's topic folder has no XML Schema (*.xsd)");
    if (!event_root(event))
        return error_set(error, ERROR_PAYLOAD, "the payload is not well-formed XML");
    xmlSchemaValidCtxt *validator = xmlSchemaNewValidCtxt(types->schemas.compiled);
    xmlSchemaSetValidStructuredErrors(validator, note_first_error, &cause);
    bool valid = xmlSchemaValidateDoc(validator, event->document) == 0;
    xmlSchemaFreeValidCtxt(validator);
    return valid || error_set(error, ERROR_PAYLOAD, "the payload is not valid: %s", cause.text);
}

static bool add_quality(const char *name, const char *value, void *object, struct error *error)
{
    (void)error;
    json_object_set_new(object, name, json_string(value));
    return true;
}

static json_t *describe(const struct event_types *types, const struct definition *definition)
{
    bool is_element = definition->kind == DEFINITION_ELEMENT;
    struct lineage lineage = is_element ? lineage_new(definition, NULL) : lineage_new(NULL, definition);
    const struct definition *base = is_element ? typed_element(definition)->base : definition->base;
    const char *abstract_text = field_attribute(definition->node, NULL, "abstract");
    bool abstract = false;
    json_t *qualities = json_object();
    struct buffer file = {0};

    if (abstract_text)
        xsd_parse_boolean(abstract_text, &abstract, NULL);
    visit_qualities(&lineage, add_quality, qualities, NULL);
    xml_sanitize(&file, schema_file_of(definition->node)->name,
                 strlen(schema_file_of(definition->node)->name));
    json_t *object =
        json_pack("{ss ss sb ss? ss? so so ss}", "name", definition->name, "kind",
                  is_element ? "element" : "type", "abstract", abstract, "base", base ? base->name : NULL,
                  "head", definition->head ? definition->head->name : NULL, "fields",
                  definition_fields(types, definition), "qualities", qualities, "file", buffer_text(&file));
    buffer_fini(&file);
    free(lineage.items);
    return object;
}

static int compare_definitions(const void *left, const void *right)
{
    const struct definition *first = *(const struct definition *const *)left;
    const struct definition *second = *(const struct definition *const *)right;
    int order = strcmp(first->name, second->name);

    return order ? order : (int)first->kind - (int)second->kind;
}

json_t *event_types_to_json(const struct event_types *types)
{
    json_t *array = json_array();
    struct lineage all = {0};

    for (int kind = DEFINITION_ELEMENT; types && kind <= DEFINITION_TYPE; kind++)
        MAP_EACH (entry, &types->definitions[kind])
            lineage_add(&all, entry->value);
    if (all.count)
        qsort(all.items, all.count, sizeof(struct definition *), compare_definitions);
    for (size_t i = 0; i < all.count; i++)
        json_array_append_new(array, describe(types, all.items[i]));
    free(all.items);
    return array;
}
