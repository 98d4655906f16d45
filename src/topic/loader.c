#include "topic/loader.h"

#include "base/text.h"
#include "topic/compiled.h"
#include "xml/values.h"

#include <stdlib.h>
#include <strings.h>

#define QOS_NAMESPACE "urn:wsnd:qos:1"
#define SPACES " \t\r\n"

char *element_place(const xmlNode *element)
{
    return text_format("%s:%ld", (const char *)element->doc->URL, xmlGetLineNo(element));
}

bool loader_blame(const struct loader *loader, const xmlNode *element)
{
    char *place = element_place(element);
    error_prefix(loader->error, "%s: ", place);
    free(place);
    return false;
}

const char *loader_keep_take(struct topic_tree *tree, char *text)
{
    char *kept = map_get_text(&tree->texts, text);
    if (kept) {
        free(text);
        return kept;
    }
    map_put_text(&tree->texts, text, text);
    return text;
}

const char *element_namespace(const xmlNode *element)
{
    return element->ns ? (const char *)element->ns->href : "";
}

bool element_is_own(const xmlNode *child, const char *name)
{
    const char *own = (const char *)child->name;
    return xml_node_is(child, element_namespace(child->parent), own) && strncasecmp(own, name, 1) == 0 &&
           strcmp(own + 1, name + 1) == 0 && (*own == *name || strstr(element_namespace(child), "ibm.com"));
}

bool loader_check_attributes(const struct loader *loader, const xmlNode *element, const char *known)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        const char *uri = attribute->ns ? (const char *)attribute->ns->href : "";
        char *word = text_format(" %s%s ", *uri ? "qos:" : "", (const char *)attribute->name);
        bool is_known = (*uri && !text_equal(uri, QOS_NAMESPACE)) || strstr(known, word);
        free(word);
        if (!is_known)
            return LOADER_FAIL(loader, element, "%s has no attribute \"%s\" here; it takes:%.*s",
                               (const char *)element->name, (const char *)attribute->name,
                               (int)strlen(known) - 1, known);
    }
    return true;
}

bool loader_check_other_child(const struct loader *loader, const xmlNode *child, const char *expected)
{
    const char *uri = element_namespace(child);
    if (element_is_own(child, "documentation") ||
        (*uri && !text_equal(uri, element_namespace(child->parent)) && !text_equal(uri, QOS_NAMESPACE)))
        return true;
    if (!*uri)
        return LOADER_FAIL(loader, child, "%s is in no namespace; expected %s, in %s",
                           (const char *)child->name, expected, element_namespace(child->parent));
    return LOADER_FAIL(loader, child, "unexpected element {%s}%s; expected %s", uri,
                       (const char *)child->name, expected);
}

bool loader_read_flag(const struct loader *loader, const xmlNode *element, const char *uri, const char *name,
                      bool *flag)
{
    xmlChar *text = xmlGetNsProp(element, (const xmlChar *)name, (const xmlChar *)uri);
    bool sound = !text || xsd_parse_boolean((const char *)text, flag, loader->error);
    xmlFree(text);
    if (!sound)
        error_prefix(loader->error, "%s: ", name);
    return sound || loader_blame(loader, element);
}

static char *dialect_of(const xmlNode *element, const char *fallback)
{
    char *dialect = xml_node_attribute(element, "Dialect");
    if (!dialect)
        dialect = xml_node_attribute(element, "dialect");
    return dialect ? dialect : text_duplicate(fallback);
}

static bool read_message_types(const struct loader *loader, const xmlNode *element,
                               struct declaration *declaration)
{
    char *list = xml_node_attribute(element, "messageTypes");
    if (!list)
        return true;
    struct namespaces *scope = xml_node_scope(element);
    size_t *count = &declaration->rules.message_type_count;
    declaration->message_types = memory_array(strlen(list) / 2 + 1, sizeof(struct qname));
    declaration->rules.message_types = declaration->message_types;

    bool sound = true;
    bool takes_any = false;
    char *rest = NULL;
    for (char *word = strtok_r(list, SPACES, &rest); sound && word; word = strtok_r(NULL, SPACES, &rest)) {
        struct qname *type = &declaration->message_types[*count];
        sound = qname_resolve(type, word, scope, loader->error);
        if (!sound)
            break;
        (*count)++;
        takes_any |=
            text_equal(type->uri, "http://www.w3.org/2001/XMLSchema") && text_equal(type->name, "any");
    }
    while (takes_any && *count > 0)
        qname_fini(&declaration->message_types[--*count]);
    namespaces_unref(scope);
    free(list);
    if (!sound)
        error_prefix(loader->error, "messageTypes: ");
    return sound || loader_blame(loader, element);
}

static bool read_pattern(const struct loader *loader, const xmlNode *element, struct declaration *declaration)
{
    struct topic_tree *tree = loader->tree;
    if (declaration->rules.pattern)
        return LOADER_FAIL(loader, element, "a topic has one MessagePattern at most; join them with \"and\"");
    declaration->pattern = (struct topic_pattern){
        .number = tree->pattern_count,
        .dialect = loader_keep_take(tree, dialect_of(element, TOPIC_DIALECT_XPATH_URI)),
        .text = loader_keep_take(tree, xml_node_text(element)),
        .namespaces = xml_node_scope(element),
        .place = loader_keep_take(tree, element_place(element)),
    };
    declaration->rules.pattern = &declaration->pattern;
    tree->patterns = (const struct topic_pattern **)memory_reserve(
        (void *)tree->patterns, &tree->pattern_capacity, tree->pattern_count + 1, sizeof(void *));
    tree->patterns[tree->pattern_count++] = &declaration->pattern;
    return *declaration->pattern.text || LOADER_FAIL(loader, element, "MessagePattern is empty");
}

/* The core knows which names and values there are, and checks them when it loads the tree. */
static bool read_qualities(const struct loader *loader, const xmlNode *group, bool of_subscriptions,
                           struct declaration *declaration)
{
    struct topic_rules *rules = &declaration->rules;
    struct topic_quality *qualities =
        memory_array(rules->quality_count + xmlChildElementCount((xmlNode *)group), sizeof *qualities);
    for (size_t i = 0; i < rules->quality_count; i++)
        qualities[i] = rules->qualities[i];
    free(declaration->qualities);
    rules->qualities = declaration->qualities = qualities;
    for (const xmlNode *child = xmlFirstElementChild((xmlNode *)group); child;
         child = xmlNextElementSibling((xmlNode *)child)) {
        const char *name = (const char *)child->name;
        if (!xml_node_is(child, QOS_NAMESPACE, name))
            return LOADER_FAIL(loader, child,
                               "unexpected element {%s}%s; a quality of service is in " QOS_NAMESPACE,
                               element_namespace(child), name);
        size_t place = 0;
        while (place < rules->quality_count && !(text_equal(qualities[place].name, name) &&
                                                 qualities[place].of_subscriptions == of_subscriptions))
            place++;
        rules->quality_count += place == rules->quality_count;
        qualities[place] = (struct topic_quality){
            .name = loader_keep_take(loader->tree, text_duplicate(name)),
            .value = loader_keep_take(loader->tree, xml_node_text(child)),
            .place = loader_keep_take(loader->tree, element_place(child)),
            .of_subscriptions = of_subscriptions,
        };
    }
    return true;
}

struct topic_expression *loader_read_expression(const struct loader *loader, const xmlNode *element,
                                                const char *dialect, const char *text)
{
    struct namespaces *scope = xml_node_scope(element);
    struct topic_source source = {.dialect = dialect, .text = text, .namespaces = scope, .strict = true};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, loader->error);
    namespaces_unref(scope);
    if (!expression)
        loader_blame(loader, element);
    return expression;
}

static bool read_alias(const struct loader *loader, const xmlNode *element, struct declaration *declaration)
{
    if (declaration->alias)
        return LOADER_FAIL(loader, element, "a topic has one AliasRef at most; join them with \"|\"");
    char *dialect = dialect_of(element, TOPIC_DIALECT_FULL_URI);
    char *text = xml_node_text(element);
    declaration->alias = loader_read_expression(loader, element, dialect, text);
    free(dialect);
    free(text);
    if (!declaration->alias)
        return false;
    list_append(&loader->tree->aliases, &declaration->link);
    return !declaration->alias->query ||
           LOADER_FAIL(loader, element, "an XPath in AliasRef must be a union of plain paths");
}

/* Reads all of a Topic element but its child topics. */
static bool read_declaration(const struct loader *loader, const xmlNode *element,
                             struct declaration *declaration)
{
    if (!loader_read_flag(loader, element, NULL, "final", &declaration->final) ||
        !loader_read_flag(loader, element, QOS_NAMESPACE, "requireValid",
                          &declaration->rules.require_valid) ||
        !read_message_types(loader, element, declaration))
        return false;

    bool has_children = false;
    for (const xmlNode *child = element->children; child; child = child->next) {
        bool sound = true;
        if (child->type != XML_ELEMENT_NODE)
            continue;
        if (element_is_own(child, "Topic"))
            has_children = true;
        else if (element_is_own(child, "MessagePattern"))
            sound = read_pattern(loader, child, declaration);
        else if (element_is_own(child, "AliasRef"))
            sound = read_alias(loader, child, declaration);
        else if (xml_node_is(child, QOS_NAMESPACE, "Delivery"))
            sound = read_qualities(loader, child, false, declaration);
        else if (xml_node_is(child, QOS_NAMESPACE, "SubscriptionDefaults"))
            sound = read_qualities(loader, child, true, declaration);
        else
            sound = loader_check_other_child(
                loader, child, "Topic, MessagePattern, AliasRef, qos:Delivery or qos:SubscriptionDefaults");
        if (!sound)
            return false;
    }
    if (declaration->alias && (has_children || declaration->rules.pattern))
        return LOADER_FAIL(loader, element, "an alias can have neither child topics nor a MessagePattern");
    declaration->inherited = declaration->rules;
    declaration->inherited.message_types = NULL;
    declaration->inherited.message_type_count = 0;
    declaration->inherited.pattern = NULL;
    return true;
}

/* The key of a Topic element, for free(). `uri` is given for a top-level one, `parent_key` unless it is a
 * root. */
static char *read_key(const struct loader *loader, const xmlNode *element, const char *parent_key,
                      const char *uri)
{
    char *name = xml_node_attribute(element, "name");
    char *key = NULL;
    if (!name)
        LOADER_FAIL(loader, element, "Topic needs a name attribute");
    else if (!xml_is_ncname(name))
        LOADER_FAIL(loader, element,
                    "\"%.200s\" is not a topic name: use a letter or \"_\", then letters, digits and -_.",
                    name);
    else
        key = text_format("%s%s%s%s%s%s", parent_key ? parent_key : "", parent_key ? "/" : "", uri ? "{" : "",
                          uri ? uri : "", uri ? "}" : "", name);
    free(name);
    if (key && !topic_key_is_valid(key)) {
        LOADER_FAIL(loader, element, "a topic has at most %d levels and %d bytes", TOPIC_MAX_DEPTH,
                    TOPIC_MAX_KEY_SIZE);
        free(key);
        return NULL;
    }
    return key;
}

struct node *loader_declare(const struct loader *loader, const xmlNode *element, const char *parent_key,
                            const char *uri)
{
    char *key = read_key(loader, element, parent_key, uri);
    if (!key)
        return NULL;
    struct path path;
    path_split(&path, key);
    struct node *node = tree_make_path(loader->tree, &path);
    if (node->declaration) {
        LOADER_FAIL(loader, element, "topic %.200s is declared already, at %s", key,
                    node->declaration->place);
        free(key);
        return NULL;
    }
    struct declaration *declaration = node->declaration = memory_new(sizeof *declaration);
    declaration->key = key;
    declaration->place = element_place(element);
    declaration->rules = *node_inherited_rules(node->parent);
    if (!loader_check_attributes(loader, element,
                                 uri ? " name messageTypes final parent qos:requireValid "
                                     : " name messageTypes final qos:requireValid ") ||
        !read_declaration(loader, element, declaration))
        return NULL;
    node->kind = declaration->alias ? TOPIC_ALIAS : topic_key_is_system(key) ? TOPIC_SYSTEM : TOPIC_DECLARED;
    loader->tree->count++;

    for (const xmlNode *child = element->children; child; child = child->next)
        if (child->type == XML_ELEMENT_NODE && element_is_own(child, "Topic") &&
            !loader_declare(loader, child, key, NULL))
            return NULL;
    return node;
}
