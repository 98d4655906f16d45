/* Builds a tree from TopicNamespace (1.3) and TopicSpace (2004) documents. */
#include "base/text.h"
#include "topic/compiled.h"
#include "topic/loader.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

static const char system_document[] = "<TopicNamespace xmlns='" TOPIC_SET_NAMESPACE "' final='true'"
                                      " xmlns:sys='" TOPIC_SYSTEM_NAMESPACE "'"
                                      " targetNamespace='" TOPIC_SYSTEM_NAMESPACE "'>"
                                      "<Topic name='SubscriptionEnded' final='true'/>"
                                      "<Topic name='MessagesDropped' final='true'/>"
                                      "<Topic name='FilterSuspended' final='true'/>"
                                      "<Topic name='TopicDeleted' final='true'/>"
                                      "<Topic name='LinkUp' final='true'/>"
                                      "<Topic name='LinkDown' final='true'/>"
                                      "<Topic name='BridgeUp' final='true'/>"
                                      "<Topic name='BridgeDown' final='true'/>"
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

/* A top-level topic with a `parent`: it waits until every document is in. */
struct extension {
    const xmlNode *element;
    char *uri;
    char *parent_key;
    size_t depth;
};

static bool read_top_level_topic(struct loader *loader, const xmlNode *element, const char *uri)
{
    char *text = xml_node_attribute(element, "parent");
    if (!text)
        return loader_declare(loader, element, NULL, uri);
    struct topic_expression *parent =
        loader_read_expression(loader, element, TOPIC_DIALECT_CONCRETE_URI, text);
    free(text);
    if (!parent)
        return false;
    struct path path;
    path_split(&path, parent->paths);
    loader->extensions = memory_reserve(loader->extensions, &loader->extension_capacity,
                                        loader->extension_count + 1, sizeof(struct extension));
    loader->extensions[loader->extension_count++] =
        (struct extension){element, text_duplicate(uri), text_duplicate(parent->paths), path.count};
    topic_expression_unref(parent);
    return true;
}

static bool attach(const struct loader *loader, const struct extension *extension)
{
    struct topic_tree *tree = loader->tree;
    struct path path;
    path_split(&path, extension->parent_key);
    if (!tree_permits(tree, &path, path.count, loader->error)) {
        error_prefix(loader->error, "parent: ");
        return loader_blame(loader, extension->element);
    }
    const struct declaration *above = tree_make_path(tree, &path)->declaration;
    if (above && (above->final || above->alias))
        return LOADER_FAIL(loader, extension->element,
                           "the parent %.200s is %s (%s), so nothing can extend it", extension->parent_key,
                           above->alias ? "an alias" : "final", above->place);

    const struct node *node =
        loader_declare(loader, extension->element, extension->parent_key, extension->uri);
    if (!node)
        return false;
    const struct node *root = map_get_text(&tree->top->children, node->text);
    if (map_get_text(&tree->extensions, node->text) || (root && root->declaration))
        return LOADER_FAIL(loader, extension->element, "the document has two top-level topics named \"%s\"",
                           node->text + node->step.qualifier_size);
    map_put_text(&tree->extensions, node->text, text_duplicate(node->declaration->key));
    return true;
}

/* The shallowest first, since a parent may itself be an extension topic. */
static bool attach_extensions(const struct loader *loader)
{
    for (size_t depth = 1; depth <= TOPIC_MAX_DEPTH; depth++)
        for (size_t i = 0; i < loader->extension_count; i++)
            if (loader->extensions[i].depth == depth && !attach(loader, &loader->extensions[i]))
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
        return LOADER_FAIL(loader, root, "%s needs a targetNamespace attribute that holds a URI",
                           (const char *)root->name);
    if (text_equal(uri, TOPIC_AD_HOC_NAMESPACE))
        return LOADER_FAIL(loader, root,
                           "the ad-hoc namespace cannot have a document; choose another targetNamespace");

    const char *qualifier = loader_keep_take(loader->tree, text_format("{%s}", uri));
    struct space *space = map_get_text(&loader->tree->spaces, qualifier);
    if (space)
        return LOADER_FAIL(loader, root, "namespace %.200s has a document already, at %s", uri, space->place);
    space = memory_new(sizeof *space);
    space->place = element_place(root);
    map_put_text(&loader->tree->spaces, qualifier, space);
    note_prefix(loader->tree, root, uri);
    if (!loader_read_flag(loader, root, NULL, "final", &space->final))
        return false;

    for (const xmlNode *child = root->children; child; child = child->next)
        if (child->type == XML_ELEMENT_NODE &&
            !(element_is_own(child, "Topic") ? read_top_level_topic(loader, child, uri)
                                             : loader_check_other_child(loader, child, "Topic")))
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
        return LOADER_FAIL(
            loader, root,
            "the root element is {%s}%s; a topic document has TopicNamespace in " TOPIC_SET_NAMESPACE
            ", or a 2004 TopicSpace",
            element_namespace(root), (const char *)root->name);

    char *uri = xml_node_attribute(root, "targetNamespace");
    bool sound = loader_check_attributes(loader, root, " name targetNamespace final ") &&
                 read_space(loader, root, uri);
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
    sound = sound && attach_extensions(loader);
    for (size_t i = 0; i < loader->extension_count; i++) {
        free(loader->extensions[i].uri);
        free(loader->extensions[i].parent_key);
    }
    free(loader->extensions);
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
