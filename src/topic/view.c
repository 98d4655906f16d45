#include "topic/view.h"

#include "base/log.h"
#include "base/text.h"
#include "topic/node.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    /* libxml2 merges two node sets in quadratic time, and nothing can stop it meanwhile. */
    MAX_ELEMENTS = 10000,
    MAX_CACHED_BYTES = 32 << 20,
    MAX_FAILURES = 1024,
    LOG_INTERVAL = 60000
};

/* The elements of the topics that one query selects, sorted by address. */
struct selection {
    size_t count;
    const xmlNode *elements[];
};

struct view {
    pthread_mutex_t lock;
    xmlDoc *document;
    uint64_t generation;
    char *new_topic;       /* the key of a topic that the document has and the tree does not */
    struct map elements;   /* from a node's address */
    const xmlNode *newest; /* the element of that topic */
    struct map selections; /* by canonical text */
    size_t cached_bytes;
    struct map failures; /* from canonical text to the tree's size then: no use in trying a larger tree */
};

struct view *view_new(void)
{
    struct view *view = memory_new(sizeof *view);
    pthread_mutex_init(&view->lock, NULL);
    return view;
}

static void forget_selections(struct view *view)
{
    map_fini(&view->selections, free);
    view->cached_bytes = 0;
}

static void forget_document(struct view *view)
{
    forget_selections(view);
    map_fini(&view->elements, NULL);
    xmlFreeDoc(view->document);
    free(view->new_topic);
    view->document = NULL;
    view->new_topic = NULL;
}

void view_free(struct view *view)
{
    forget_document(view);
    map_fini(&view->failures, free);
    pthread_mutex_destroy(&view->lock);
    free(view);
}

static xmlDoc *document_new(void)
{
    xmlDoc *document = xmlNewDoc((const xmlChar *)"1.0");
    xmlNode *root = xmlNewDocNode(document, NULL, (const xmlChar *)"TopicSet", NULL);
    xmlSetNs(root, xmlNewNs(root, (const xmlChar *)TOPIC_SET_NAMESPACE, (const xmlChar *)"wstop"));
    xmlDocSetRootElement(document, root);
    return document;
}

static void mark_as_topic(xmlNode *element)
{
    xmlSetNsProp(element, xmlDocGetRootElement(element->doc)->ns, (const xmlChar *)"topic",
                 (const xmlChar *)"true");
}

static xmlNode *add_element(const struct topic_tree *tree, xmlNode *parent, const struct topic_step *step)
{
    char *name = memory_copy(step->text + step->qualifier_size, step->size - step->qualifier_size);
    xmlNode *element = xmlNewDocNode(parent->doc, NULL, (const xmlChar *)name, NULL);
    free(name);
    if (step_has_namespace(step)) {
        char *uri = step_namespace(step);
        const char *prefix = namespaces_prefix_of(tree ? tree->prefixes : NULL, uri);
        xmlSetNs(element,
                 xmlNewNs(element, (const xmlChar *)uri, (const xmlChar *)(prefix ? prefix : "tns")));
        free(uri);
    }
    return xmlAddChild(parent, element);
}

static bool is_selected(const xmlXPathObject *result, const xmlNode *element)
{
    const xmlNodeSet *nodes = result->type == XPATH_NODESET ? result->nodesetval : NULL;
    for (int i = 0; nodes && i < nodes->nodeNr; i++)
        if (nodes->nodeTab[i] == element)
            return true;
    return false;
}

static bool is_visible(const struct viewer *viewer, const struct path *key, size_t count)
{
    if (!viewer)
        return true;
    char *ancestor = memory_copy(key->steps[0].text, path_size(key, count));
    bool visible = viewer->visible(viewer->context, ancestor);
    free(ancestor);
    return visible;
}

/* Judges by a document that holds the topic and its ancestors alone. */
static bool path_selects(const struct topic_tree *tree, const struct query *query, const struct path *key,
                         const struct viewer *viewer, bool *selected, struct error *error)
{
    xmlDoc *document = document_new();
    xmlNode *element = xmlDocGetRootElement(document);
    const struct node *node = tree ? tree->top : NULL;
    for (size_t i = 0; i < key->count; i++) {
        element = add_element(tree, element, &key->steps[i]);
        node = node ? map_get(&node->children, key->steps[i].text, key->steps[i].size) : NULL;
        if (!tree || i + 1 == key->count ||
            (node && node->kind != TOPIC_ABSENT && is_visible(viewer, key, i + 1)))
            mark_as_topic(element);
    }
    xmlXPathObject *result = query_run(query, document, key->count, error);
    bool ran = result != NULL;
    *selected = ran && is_selected(result, element);
    xmlXPathFreeObject(result);
    xmlFreeDoc(document);
    return ran;
}

static xmlNode *element_of(const struct view *view, const struct node *node)
{
    return map_get(&view->elements, (const void *)&node, sizeof(void *));
}

static void add_subtree(const struct topic_tree *tree, const struct node *node, xmlNode *element)
{
    map_put(&tree->view->elements, (const void *)&node, sizeof(void *), element);
    if (node->kind != TOPIC_ABSENT)
        mark_as_topic(element);
    LIST_EACH (link, &node->child_list)
        if (step_is_qname(&NODE_OF(link)->step))
            add_subtree(tree, NODE_OF(link), add_element(tree, element, &NODE_OF(link)->step));
}

/* Brings the document up to date, with `new_topic` in it unless that is NULL. */
static void prepare(const struct topic_tree *tree, const struct path *new_topic)
{
    struct view *view = tree->view;
    const char *key = new_topic ? new_topic->steps[0].text : NULL;
    if (view->document && view->generation == tree->generation && text_equal(view->new_topic, key))
        return;
    forget_document(view);
    view->generation = tree->generation;
    view->document = document_new();
    add_subtree(tree, tree->top, xmlDocGetRootElement(view->document));
    if (new_topic) {
        size_t depth;
        xmlNode *element = element_of(view, tree_walk(tree, new_topic, new_topic->count, &depth));
        for (; depth < new_topic->count; depth++)
            element = add_element(tree, element, &new_topic->steps[depth]);
        mark_as_topic(element);
        view->newest = element;
        view->new_topic = text_duplicate(key);
    }
    xmlXPathOrderDocElems(view->document);
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t) * (const xmlNode *const *)left;
    uintptr_t b = (uintptr_t) * (const xmlNode *const *)right;
    return (a > b) - (a < b);
}

static struct selection *selection_new(const xmlXPathObject *result)
{
    const xmlNodeSet *nodes = result->type == XPATH_NODESET ? result->nodesetval : NULL;
    size_t most = nodes ? (size_t)nodes->nodeNr : 0;
    struct selection *selection = memory_new(sizeof *selection + most * sizeof(void *));
    for (size_t i = 0; i < most; i++)
        if (nodes->nodeTab[i]->type == XML_ELEMENT_NODE && nodes->nodeTab[i]->properties)
            selection->elements[selection->count++] = nodes->nodeTab[i];
    qsort((void *)selection->elements, selection->count, sizeof(void *), compare_addresses);
    return selection;
}

/* What the query selects in the prepared document, or NULL. */
static const struct selection *select_topics(const struct topic_tree *tree, const struct query *query,
                                             struct error *error)
{
    struct view *view = tree->view;
    const char *canonical = query_canonical(query);
    struct selection *selection = map_get_text(&view->selections, canonical);
    if (selection)
        return selection;

    xmlXPathObject *result = query_run(query, view->document, tree->size, error);
    free(map_remove_text(&view->failures, canonical));
    if (!result) {
        if (view->failures.count == MAX_FAILURES)
            map_fini(&view->failures, free);
        map_put_text(&view->failures, canonical, memory_copy(&tree->size, sizeof tree->size));
        return NULL;
    }
    selection = selection_new(result);
    xmlXPathFreeObject(result);
    if (view->cached_bytes > MAX_CACHED_BYTES)
        forget_selections(view);
    view->cached_bytes += strlen(canonical) + (selection->count + 16) * sizeof(void *);
    map_put_text(&view->selections, canonical, selection);
    return selection;
}

static bool check_size(const struct topic_tree *tree, const struct query *query, struct error *error)
{
    return tree->size <= MAX_ELEMENTS ||
           error_set(
               error, ERROR_TOPIC_EXPRESSION,
               "the XPath topic expression \"%.200s\" needs the whole topic set, which has over %d topics; "
               "test only names and ancestors, or use the Full dialect",
               query_text(query), MAX_ELEMENTS);
}

static bool whole_set_selects(const struct topic_tree *tree, const struct query *query,
                              const struct path *key, bool *selected, struct error *error)
{
    struct view *view = tree->view;
    if (!check_size(tree, query, error))
        return false;
    const size_t *failed_at = map_get_text(&view->failures, query_canonical(query));
    if (failed_at && tree->size >= *failed_at)
        return error_set(error, ERROR_TOPIC_EXPRESSION,
                         "the XPath topic expression \"%.200s\" failed, or cost too much, on this topic set",
                         query_text(query));

    const struct node *node = tree_find(tree, key);
    bool exists = node && node->kind != TOPIC_ABSENT;
    prepare(tree, exists ? NULL : key);
    const struct selection *selection = select_topics(tree, query, error);
    if (!selection)
        return false;
    const xmlNode *element = exists ? element_of(view, node) : view->newest;
    *selected = bsearch((const void *)&element, (const void *)selection->elements, selection->count,
                        sizeof(void *), compare_addresses);
    return true;
}

enum filter_result view_evaluate(const struct topic_tree *tree, const struct query *query,
                                 const struct path *key, const struct viewer *viewer)
{
    static struct log_gate gate;

    if (step_is_system(&key->steps[0]) && !query_names_system(query))
        return FILTER_FALSE;
    for (size_t i = 0; i < key->count; i++)
        if (!step_is_qname(&key->steps[i]))
            return FILTER_FALSE;

    bool selected = false;
    bool ran;
    struct error error;
    if (!tree || query_is_local(query)) {
        ran = path_selects(tree, query, key, viewer, &selected, &error);
    } else {
        pthread_mutex_lock(&tree->view->lock);
        ran = whole_set_selects(tree, query, key, &selected, &error);
        pthread_mutex_unlock(&tree->view->lock);
    }
    if (!ran && tree && log_gate_pass(&gate, LOG_INTERVAL))
        log_warning("a topic cannot be matched: %s", error.text);
    if (!ran)
        return FILTER_OVERRAN;
    return selected ? FILTER_TRUE : FILTER_FALSE;
}

struct probe {
    const struct topic_tree *tree;
    const struct query *query;
    bool selects;
};

static void try_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *context)
{
    (void)kind;
    (void)rules;
    struct probe *probe = context;
    struct path path;
    path_split(&path, key);
    probe->selects = probe->selects || view_evaluate(probe->tree, probe->query, &path, NULL) == FILTER_TRUE;
}

bool view_try(const struct topic_tree *tree, const struct query *query, bool *selects, struct error *error)
{
    bool ran;
    if (query_is_local(query)) {
        struct path sample;
        path_split(&sample, "a/b/c/d/e/f/g/h");
        ran = path_selects(NULL, query, &sample, NULL, selects, error);
    } else if (!check_size(tree, query, error)) {
        ran = false;
    } else {
        pthread_mutex_lock(&tree->view->lock);
        prepare(tree, NULL);
        ran = select_topics(tree, query, error);
        pthread_mutex_unlock(&tree->view->lock);
    }
    struct probe probe = {tree, query, false};
    if (ran && tree->fixed)
        topic_tree_each(tree, NULL, try_topic, &probe);
    *selects = probe.selects;
    return ran;
}
