/* Builds a tree from TopicNamespace (1.3) and TopicSpace (2004) documents. */
#include "xml/document.h"

#include "base/text.h"
#include "topic/compiled.h"
#include "topic/node.h"
#include "xml/values.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define QOS_NAMESPACE "urn:wsnd:qos:1"
#define SPACES " \t\r\n"

static const char system_document[] = "<TopicNamespace xmlns='" TOPIC_SET_NAMESPACE "' final='true'"
                                      " xmlns:sys='" TOPIC_SYSTEM_NAMESPACE "'"
                                      " targetNamespace='" TOPIC_SYSTEM_NAMESPACE "'>"
                                      "<Topic name='SubscriptionEnded' final='true'/>"
                                      "<Topic name='MessagesDropped' final='true'/>"
                                      "<Topic name='FilterSuspended' final='true'/>"
                                      "<Topic name='TopicDeleted' final='true'/>"
                                      "<Topic name='LinkUp' final='true'/>"
                                      "<Topic name='LinkDown' final='true'/>"
                                      "<Topic name='CameraUp' final='true'/>"
                                      "<Topic name='CameraDown' final='true'/>"
                                      "</TopicNamespace>";

static const struct {
    const char *uri;
    const char *name;
} root_elements[] = {
    {TOPIC_SET_NAMESPACE, "TopicNamespace"},
    {"http://docs.oasis-open.org/wsn/2004/06/wsn-WS-Topics-1.2-draft-01.xsd", "TopicSpace"},
    {"http://www.ibm.com/xmlns/stdwip/web-services/WS-Topics", "TopicSpace"},
    {"http://www.ibm.com/xmlns/stdwip/web-services/WS-Topics", "topicSpace"},
};

static const char *const quality_names[] = {"Priority", "StartTime", "StopTime", "Timeout",
                                            "EventReliability"};

/* A top-level topic with a `parent`: it waits until every document is in. */
struct graft {
    const xmlNode *element;
    char *uri;
    char *parent_key;
    size_t depth;
};

struct loader {
    struct topic_tree *tree;
    xmlDoc **documents;
    size_t document_count;
    size_t document_capacity;
    struct graft *grafts;
    size_t graft_count;
    size_t graft_capacity;
    struct error *error;
};

static char *place_of(const xmlNode *element)
{
    return text_format("%s:%ld", (const char *)element->doc->URL, xmlGetLineNo(element));
}

/* Puts the element's place in front of the error. */
static bool blame(const struct loader *loader, const xmlNode *element)
{
    char *place = place_of(element);
    error_prefix(loader->error, "%s: ", place);
    free(place);
    return false;
}

#define FAIL(loader, element, ...)                                                                           \
    (error_set((loader)->error, ERROR_INVALID, __VA_ARGS__), blame(loader, element))

/* Gives the tree a string to own. */
static const char *keep_take(struct topic_tree *tree, char *text)
{
    char *kept = map_get_text(&tree->texts, text);
    if (kept) {
        free(text);
        return kept;
    }
    map_put_text(&tree->texts, text, text);
    return text;
}

static const char *namespace_of(const xmlNode *element)
{
    return element->ns ? (const char *)element->ns->href : "";
}

/* IBM's first version starts its names with a small letter. */
static bool is_child(const xmlNode *child, const char *name)
{
    const char *own = (const char *)child->name;
    return xml_node_is(child, namespace_of(child->parent), own) && strncasecmp(own, name, 1) == 0 &&
           strcmp(own + 1, name + 1) == 0 && (*own == *name || strstr(namespace_of(child), "ibm.com"));
}

/* `known` lists the unqualified attributes, each between spaces. A misspelt one would be a rule lost. */
static bool check_attributes(const struct loader *loader, const xmlNode *element, const char *known)
{
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        const char *uri = attribute->ns ? (const char *)attribute->ns->href : "";
        char *word = text_format(" %s%s ", *uri ? "qos:" : "", (const char *)attribute->name);
        bool is_known = (*uri && !text_equal(uri, QOS_NAMESPACE)) || strstr(known, word);
        free(word);
        if (!is_known)
            return FAIL(loader, element, "%s has no attribute \"%s\" here; it takes:%.*s",
                        (const char *)element->name, (const char *)attribute->name, (int)strlen(known) - 1,
                        known);
    }
    return true;
}

/* Passes over documentation and other people's extensions. */
static bool check_other_child(const struct loader *loader, const xmlNode *child, const char *expected)
{
    const char *uri = namespace_of(child);
    if (is_child(child, "documentation") ||
        (*uri && !text_equal(uri, namespace_of(child->parent)) && !text_equal(uri, QOS_NAMESPACE)))
        return true;
    return FAIL(loader, child, "unexpected element {%s}%s; expected %s", uri, (const char *)child->name,
                expected);
}

/* Leaves `flag` alone if the attribute is missing. */
static bool read_flag(const struct loader *loader, const xmlNode *element, const char *uri, const char *name,
                      bool *flag)
{
    xmlChar *text = xmlGetNsProp(element, (const xmlChar *)name, (const xmlChar *)uri);
    bool sound = !text || xsd_parse_boolean((const char *)text, flag, loader->error);
    xmlFree(text);
    if (!sound)
        error_prefix(loader->error, "%s: ", name);
    return sound || blame(loader, element);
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
    return sound || blame(loader, element);
}

static bool read_pattern(const struct loader *loader, const xmlNode *element, struct declaration *declaration)
{
    struct topic_tree *tree = loader->tree;
    if (declaration->rules.pattern)
        return FAIL(loader, element, "a topic has one MessagePattern at most; join them with \"and\"");
    declaration->pattern = (struct topic_pattern){
        .number = tree->pattern_count,
        .dialect = keep_take(tree, dialect_of(element, TOPIC_DIALECT_XPATH_URI)),
        .text = keep_take(tree, xml_node_text(element)),
        .namespaces = xml_node_scope(element),
        .place = keep_take(tree, place_of(element)),
    };
    declaration->rules.pattern = &declaration->pattern;
    tree->patterns = (const struct topic_pattern **)memory_reserve(
        (void *)tree->patterns, &tree->pattern_capacity, tree->pattern_count + 1, sizeof(void *));
    tree->patterns[tree->pattern_count++] = &declaration->pattern;
    return *declaration->pattern.text || FAIL(loader, element, "MessagePattern is empty");
}

static bool read_qualities(const struct loader *loader, const xmlNode *delivery,
                           struct declaration *declaration)
{
    struct topic_rules *rules = &declaration->rules;
    if (!declaration->qualities) {
        declaration->qualities = memory_array(COUNT_OF(quality_names), sizeof(struct topic_quality));
        for (size_t i = 0; i < rules->quality_count; i++)
            declaration->qualities[i] = rules->qualities[i];
        rules->qualities = declaration->qualities;
    }
    for (const xmlNode *child = xmlFirstElementChild((xmlNode *)delivery); child;
         child = xmlNextElementSibling((xmlNode *)child)) {
        const char *name = NULL;
        for (size_t i = 0; i < COUNT_OF(quality_names); i++)
            if (xml_node_is(child, QOS_NAMESPACE, quality_names[i]))
                name = quality_names[i];
        if (!name)
            return FAIL(loader, child,
                        "unexpected element {%s}%s; expected Priority, StartTime, StopTime, Timeout or "
                        "EventReliability, in " QOS_NAMESPACE,
                        namespace_of(child), (const char *)child->name);
        size_t slot = 0;
        while (slot < rules->quality_count && !text_equal(rules->qualities[slot].name, name))
            slot++;
        rules->quality_count += slot == rules->quality_count;
        declaration->qualities[slot] = (struct topic_quality){
            name, keep_take(loader->tree, xml_node_text(child)), keep_take(loader->tree, place_of(child))};
    }
    return true;
}

static struct topic_expression *read_expression(const struct loader *loader, const xmlNode *element,
                                                const char *dialect, const char *text)
{
    struct namespaces *scope = xml_node_scope(element);
    struct topic_source source = {.dialect = dialect, .text = text, .namespaces = scope, .strict = true};
    struct topic_expression *expression = topic_expression_parse(&source, NULL, loader->error);
    namespaces_unref(scope);
    if (!expression)
        blame(loader, element);
    return expression;
}

static bool read_alias(const struct loader *loader, const xmlNode *element, struct declaration *declaration)
{
    if (declaration->alias)
        return FAIL(loader, element, "a topic has one AliasRef at most; join them with \"|\"");
    char *dialect = dialect_of(element, TOPIC_DIALECT_FULL_URI);
    char *text = xml_node_text(element);
    declaration->alias = read_expression(loader, element, dialect, text);
    free(dialect);
    free(text);
    if (!declaration->alias)
        return false;
    list_append(&loader->tree->aliases, &declaration->link);
    return !declaration->alias->query ||
           FAIL(loader, element, "an XPath in AliasRef must be a union of plain paths");
}

/* Reads all of a Topic element but its child topics. */
static bool read_declaration(const struct loader *loader, const xmlNode *element,
                             struct declaration *declaration)
{
    if (!read_flag(loader, element, NULL, "final", &declaration->final) ||
        !read_flag(loader, element, QOS_NAMESPACE, "requireValid", &declaration->rules.require_valid) ||
        !read_message_types(loader, element, declaration))
        return false;

    bool has_children = false;
    for (const xmlNode *child = element->children; child; child = child->next) {
        bool sound = true;
        if (child->type != XML_ELEMENT_NODE)
            continue;
        if (is_child(child, "Topic"))
            has_children = true;
        else if (is_child(child, "MessagePattern"))
            sound = read_pattern(loader, child, declaration);
        else if (is_child(child, "AliasRef"))
            sound = read_alias(loader, child, declaration);
        else if (xml_node_is(child, QOS_NAMESPACE, "Delivery"))
            sound = read_qualities(loader, child, declaration);
        else
            sound = check_other_child(loader, child, "Topic, MessagePattern, AliasRef or qos:Delivery");
        if (!sound)
            return false;
    }
    if (declaration->alias && (has_children || declaration->rules.pattern))
        return FAIL(loader, element, "an alias can have neither child topics nor a MessagePattern");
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
        FAIL(loader, element, "Topic needs a name attribute");
    else if (!xml_is_ncname(name))
        FAIL(loader, element,
             "\"%.200s\" is not a topic name: use a letter or \"_\", then letters, digits and -_.", name);
    else
        key = text_format("%s%s%s%s%s%s", parent_key ? parent_key : "", parent_key ? "/" : "", uri ? "{" : "",
                          uri ? uri : "", uri ? "}" : "", name);
    free(name);
    if (key && !topic_key_is_valid(key)) {
        FAIL(loader, element, "a topic has at most %d levels and %d bytes", TOPIC_MAX_DEPTH,
             TOPIC_MAX_KEY_SIZE);
        free(key);
        return NULL;
    }
    return key;
}

/* Returns the topic's node, or NULL. */
static struct node *declare(const struct loader *loader, const xmlNode *element, const char *parent_key,
                            const char *uri)
{
    char *key = read_key(loader, element, parent_key, uri);
    if (!key)
        return NULL;
    struct path path;
    path_split(&path, key);
    struct node *node = tree_make_path(loader->tree, &path);
    if (node->declaration) {
        FAIL(loader, element, "topic %.200s is declared already, at %s", key, node->declaration->place);
        free(key);
        return NULL;
    }
    struct declaration *declaration = node->declaration = memory_new(sizeof *declaration);
    declaration->key = key;
    declaration->place = place_of(element);
    declaration->rules = *node_inherited_rules(node->parent);
    if (!check_attributes(loader, element,
                          uri ? " name messageTypes final parent qos:requireValid "
                              : " name messageTypes final qos:requireValid ") ||
        !read_declaration(loader, element, declaration))
        return NULL;
    node->kind = declaration->alias ? TOPIC_ALIAS : topic_key_is_system(key) ? TOPIC_SYSTEM : TOPIC_DECLARED;
    loader->tree->count++;

    for (const xmlNode *child = element->children; child; child = child->next)
        if (child->type == XML_ELEMENT_NODE && is_child(child, "Topic") && !declare(loader, child, key, NULL))
            return NULL;
    return node;
}

static bool read_top_level_topic(struct loader *loader, const xmlNode *element, const char *uri)
{
    char *text = xml_node_attribute(element, "parent");
    if (!text)
        return declare(loader, element, NULL, uri);
    struct topic_expression *parent = read_expression(loader, element, TOPIC_DIALECT_CONCRETE_URI, text);
    free(text);
    if (!parent)
        return false;
    struct path path;
    path_split(&path, parent->paths);
    loader->grafts = memory_reserve(loader->grafts, &loader->graft_capacity, loader->graft_count + 1,
                                    sizeof(struct graft));
    loader->grafts[loader->graft_count++] =
        (struct graft){element, text_duplicate(uri), text_duplicate(parent->paths), path.count};
    topic_expression_unref(parent);
    return true;
}

static bool attach(const struct loader *loader, const struct graft *graft)
{
    struct topic_tree *tree = loader->tree;
    struct path path;
    path_split(&path, graft->parent_key);
    if (!tree_permits(tree, &path, path.count, loader->error)) {
        error_prefix(loader->error, "parent: ");
        return blame(loader, graft->element);
    }
    const struct declaration *above = tree_make_path(tree, &path)->declaration;
    if (above && (above->final || above->alias))
        return FAIL(loader, graft->element, "the parent %.200s is %s (%s), so nothing can extend it",
                    graft->parent_key, above->alias ? "an alias" : "final", above->place);

    const struct node *node = declare(loader, graft->element, graft->parent_key, graft->uri);
    if (!node)
        return false;
    const struct node *root = map_get_text(&tree->top->children, node->text);
    if (map_get_text(&tree->grafts, node->text) || (root && root->declaration))
        return FAIL(loader, graft->element, "the document has two top-level topics named \"%s\"",
                    node->text + node->step.qualifier_size);
    map_put_text(&tree->grafts, node->text, text_duplicate(node->declaration->key));
    return true;
}

/* The shallowest first, since a parent may itself be an extension topic. */
static bool attach_grafts(const struct loader *loader)
{
    for (size_t depth = 1; depth <= TOPIC_MAX_DEPTH; depth++)
        for (size_t i = 0; i < loader->graft_count; i++)
            if (loader->grafts[i].depth == depth && !attach(loader, &loader->grafts[i]))
                return false;
    return true;
}

static void note_prefix(struct topic_tree *tree, const xmlNode *root, const char *uri)
{
    struct namespaces *scope = xml_node_scope(root);
    const char *prefix = namespaces_prefix_of(scope, uri);
    if (prefix && !namespaces_lookup(tree->prefixes, prefix)) {
        struct namespaces *more = namespaces_with(tree->prefixes, prefix, uri);
        namespaces_unref(tree->prefixes);
        tree->prefixes = more;
    }
    namespaces_unref(scope);
}

static bool read_space(struct loader *loader, const xmlNode *root, const char *uri)
{
    if (!uri || !path_allows_namespace(uri, strlen(uri)))
        return FAIL(loader, root, "%s needs a targetNamespace attribute that holds a URI",
                    (const char *)root->name);
    if (text_equal(uri, TOPIC_AD_HOC_NAMESPACE))
        return FAIL(loader, root,
                    "the ad-hoc namespace cannot have a document; choose another targetNamespace");

    const char *qualifier = keep_take(loader->tree, text_format("{%s}", uri));
    struct space *space = map_get_text(&loader->tree->spaces, qualifier);
    if (space)
        return FAIL(loader, root, "namespace %.200s has a document already, at %s", uri, space->place);
    space = memory_new(sizeof *space);
    space->place = place_of(root);
    map_put_text(&loader->tree->spaces, qualifier, space);
    note_prefix(loader->tree, root, uri);
    if (!read_flag(loader, root, NULL, "final", &space->final))
        return false;

    for (const xmlNode *child = root->children; child; child = child->next)
        if (child->type == XML_ELEMENT_NODE &&
            !(is_child(child, "Topic") ? read_top_level_topic(loader, child, uri)
                                       : check_other_child(loader, child, "Topic")))
            return false;
    return true;
}

/* `document` is NULL if it could not be parsed. */
static bool read_document_take(struct loader *loader, xmlDoc *document)
{
    if (!document)
        return false;
    loader->documents = (xmlDoc **)memory_reserve((void *)loader->documents, &loader->document_capacity,
                                                  loader->document_count + 1, sizeof(void *));
    loader->documents[loader->document_count++] = document;

    const xmlNode *root = xmlDocGetRootElement(document);
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(root_elements); i++)
        is_known |= xml_node_is(root, root_elements[i].uri, root_elements[i].name);
    if (!is_known)
        return FAIL(loader, root,
                    "the root element is {%s}%s; a topic document has TopicNamespace in " TOPIC_SET_NAMESPACE
                    ", or a 2004 TopicSpace",
                    namespace_of(root), (const char *)root->name);

    char *uri = xml_node_attribute(root, "targetNamespace");
    bool sound =
        check_attributes(loader, root, " name targetNamespace final ") && read_space(loader, root, uri);
    free(uri);
    return sound;
}

static bool loader_start(struct loader *loader, bool fixed, struct error *error)
{
    *loader = (struct loader){.tree = tree_new_empty(fixed), .error = error};
    return read_document_take(
        loader, xml_document_load("built-in", system_document, sizeof system_document - 1, error));
}

static struct topic_tree *loader_finish(struct loader *loader, bool sound)
{
    sound = sound && attach_grafts(loader);
    for (size_t i = 0; i < loader->graft_count; i++) {
        free(loader->grafts[i].uri);
        free(loader->grafts[i].parent_key);
    }
    free(loader->grafts);
    for (size_t i = 0; i < loader->document_count; i++)
        xmlFreeDoc(loader->documents[i]);
    free((void *)loader->documents);
    if (!sound) {
        topic_tree_free(loader->tree);
        return NULL;
    }
    tree_resolve_aliases(loader->tree);
    return loader->tree;
}

struct topic_tree *topic_tree_new(const struct topic_document *documents, size_t count, bool fixed,
                                  struct error *error)
{
    struct loader loader;
    bool sound = loader_start(&loader, fixed, error);
    for (size_t i = 0; sound && i < count; i++)
        sound = read_document_take(
            &loader, xml_document_load(documents[i].name, documents[i].data, documents[i].size, error));
    return loader_finish(&loader, sound);
}

/* Hidden files are editors' locks and the like. */
static int is_topic_document(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && strcasecmp(extension, ".xml") == 0;
}

static bool read_folder(struct loader *loader, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_topic_document, alphasort);
    if (count < 0)
        return error_set(loader->error, ERROR_SYSTEM, "cannot read the topic folder %s: %s", folder,
                         strerror(errno));
    bool sound = true;
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s%s%s", folder, text_ends(folder, "/") ? "" : "/", entries[i]->d_name);
        sound = sound && read_document_take(loader, xml_document_read_file(path, loader->error));
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
    return sound;
}

struct topic_tree *topic_tree_load(const char *folder, bool fixed, struct error *error)
{
    struct loader loader;
    bool sound = loader_start(&loader, fixed, error) && (!folder || !*folder || read_folder(&loader, folder));
    return loader_finish(&loader, sound);
}
