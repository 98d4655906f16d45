#include "topic/tree.h"

#include "base/text.h"
#include "topic/compiled.h"
#include "topic/node.h"
#include "topic/view.h"

#include <stdlib.h>

static struct node *node_new(struct node *parent, const struct topic_step *step)
{
    struct node *node = memory_new(sizeof *node + step->size + 1);
    memcpy(node->text, step->text, step->size);
    node->step = (struct topic_step){node->text, step->size, step->qualifier_size};
    node->parent = parent;
    list_init(&node->child_list);
    if (parent) {
        map_put(&parent->children, step->text, step->size, node);
        list_append(&parent->child_list, &node->link);
    }
    return node;
}

static void declaration_free(struct declaration *declaration)
{
    if (!declaration)
        return;
    for (size_t i = 0; i < declaration->rules.message_type_count; i++)
        qname_fini(&declaration->message_types[i]);
    free(declaration->message_types);
    namespaces_unref((struct namespaces *)declaration->pattern.namespaces);
    free(declaration->qualities);
    topic_expression_unref(declaration->alias);
    topic_expression_unref(declaration->resolved);
    free(declaration->key);
    free(declaration->place);
    free(declaration);
}

/* Frees the node and all below it, and leaves its parent untouched. */
static void node_free(struct topic_tree *tree, struct node *node)
{
    LIST_EACH (link, &node->child_list)
        node_free(tree, NODE_OF(link));
    tree->count -= node->kind != TOPIC_ABSENT;
    tree->size--;
    map_fini(&node->children, NULL);
    declaration_free(node->declaration);
    free(node);
}

const struct topic_rules *node_inherited_rules(const struct node *node)
{
    static const struct topic_rules none = {0};
    for (; node; node = node->parent)
        if (node->declaration)
            return &node->declaration->inherited;
    return &none;
}

static const struct topic_rules *node_rules(const struct node *node)
{
    return node->declaration ? &node->declaration->rules : node_inherited_rules(node);
}

void node_extend_key(const struct node *node, struct buffer *key)
{
    if (key->size > 0)
        buffer_append_byte(key, '/');
    buffer_append(key, node->text, node->step.size);
}

struct topic_tree *tree_new_empty(bool fixed)
{
    struct topic_tree *tree = memory_new(sizeof *tree);
    tree->top = node_new(NULL, &(struct topic_step){"", 0, 0});
    list_init(&tree->aliases);
    tree->view = view_new();
    tree->fixed = fixed;
    return tree;
}

static void space_free(void *value)
{
    struct space *space = value;
    free(space->place);
    free(space);
}

void topic_tree_free(struct topic_tree *tree)
{
    if (!tree)
        return;
    view_free(tree->view);
    node_free(tree, tree->top);
    map_fini(&tree->spaces, space_free);
    map_fini(&tree->extensions, free);
    map_fini(&tree->texts, free);
    free((void *)tree->patterns);
    namespaces_unref(tree->prefixes);
    free(tree);
}

bool topic_tree_is_fixed(const struct topic_tree *tree)
{
    return tree->fixed;
}

size_t topic_tree_count(const struct topic_tree *tree)
{
    return tree->count;
}

size_t topic_tree_size(const struct topic_tree *tree)
{
    return tree->size;
}

const struct namespaces *topic_tree_prefixes(const struct topic_tree *tree)
{
    return tree->prefixes;
}

size_t topic_tree_pattern_count(const struct topic_tree *tree)
{
    return tree->pattern_count;
}

const struct topic_pattern *topic_tree_pattern(const struct topic_tree *tree, size_t number)
{
    return tree->patterns[number];
}

struct node *tree_walk(const struct topic_tree *tree, const struct path *path, size_t count, size_t *depth)
{
    struct node *node = tree->top;
    for (*depth = 0; *depth < count; (*depth)++) {
        struct node *child = map_get(&node->children, path->steps[*depth].text, path->steps[*depth].size);
        if (!child)
            break;
        node = child;
    }
    return node;
}

struct node *tree_find(const struct topic_tree *tree, const struct path *path)
{
    size_t depth;
    struct node *node = tree_walk(tree, path, path->count, &depth);
    return depth == path->count ? node : NULL;
}

static struct node *find_key(const struct topic_tree *tree, const char *key)
{
    struct path path;
    path_split(&path, key);
    return tree_find(tree, &path);
}

enum topic_kind topic_tree_kind(const struct topic_tree *tree, const char *key)
{
    const struct node *node = find_key(tree, key);
    return node ? node->kind : TOPIC_ABSENT;
}

/* The words for a declared child of `parent` that `step` may be a misspelling of, for free(). */
static char *suggestion(const struct node *parent, const struct topic_step *step)
{
    char name[64];
    if (step->size - step->qualifier_size >= sizeof name)
        return text_duplicate("");
    text_copy(name, step->size - step->qualifier_size + 1, step->text + step->qualifier_size);
    const char *nearest = NULL;
    size_t least = 3;
    LIST_EACH (link, &parent->child_list) {
        const struct node *child = NODE_OF(link);
        if (child->kind == TOPIC_ADDED)
            break; /* the declared ones come first */
        if (child->step.qualifier_size != step->qualifier_size ||
            memcmp(child->text, step->text, step->qualifier_size) != 0)
            continue;
        size_t distance = text_distance(name, child->text + step->qualifier_size);
        if (distance < least) {
            nearest = child->text + step->qualifier_size;
            least = distance;
        }
    }
    return nearest ? text_format("; did you mean \"%s\"?", nearest) : text_duplicate("");
}

/* Refuses the topic at the first `count` steps, whose step at `depth` is missing from `parent`. */
static bool refuse(const struct path *path, size_t count, const struct node *parent, size_t depth,
                   const char *reason, struct error *error)
{
    char *hint = depth < count ? suggestion(parent, &path->steps[depth]) : NULL;
    size_t size = path_size(path, count);
    error_set(error, ERROR_TOPIC_NOT_SUPPORTED, "there is no topic %.*s, and %s%s",
              (int)(size < 300 ? size : 300), path->steps[0].text, reason, hint ? hint : "");
    free(hint);
    return false;
}

bool tree_permits(const struct topic_tree *tree, const struct path *path, size_t count, struct error *error)
{
    size_t depth;
    const struct node *node = tree_walk(tree, path, count, &depth);
    if (depth < count && node->declaration && (node->declaration->final || node->declaration->alias))
        return refuse(path, count, node, depth,
                      node->declaration->alias ? "an alias has no children" : "the topic above it is final",
                      error);

    for (size_t i = depth; i < count; i++) {
        const struct topic_step *step = &path->steps[i];
        const char *extensioned = map_get(&tree->extensions, step->text, step->size);
        if (extensioned)
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "%.*s extends another topic; its only path is %s", (int)step->size, step->text,
                             extensioned);
        const struct space *space = map_get(&tree->spaces, step->text, step->qualifier_size);
        if (space && space->final)
            return refuse(path, count, node, depth, "its namespace is final", error);
    }
    return true;
}

struct node *tree_make_path(struct topic_tree *tree, const struct path *path)
{
    size_t depth;
    struct node *node = tree_walk(tree, path, path->count, &depth);
    for (; depth < path->count; depth++, tree->size++)
        node = node_new(node, &path->steps[depth]);
    return node;
}

void topic_tree_each_missing_step(const struct topic_tree *tree, const char *key, topic_key_visit *visit,
                                  void *context)
{
    struct path path;
    size_t depth;
    path_split(&path, key);
    tree_walk(tree, &path, path.count, &depth);
    while (depth < path.count) {
        char *step = memory_copy(key, path_size(&path, ++depth));
        visit(step, context);
        free(step);
    }
}

bool topic_tree_can_add(const struct topic_tree *tree, const char *key, struct error *error)
{
    struct path path;
    path_split(&path, key);
    return tree_permits(tree, &path, path.count, error);
}

bool topic_tree_add(struct topic_tree *tree, const char *key, struct error *error)
{
    struct path path;
    path_split(&path, key);
    if (!tree_permits(tree, &path, path.count, error))
        return false;
    struct node *node = tree_make_path(tree, &path);
    if (node->kind == TOPIC_ABSENT) {
        node->kind = TOPIC_ADDED;
        tree->count++;
        tree->generation++;
    }
    return true;
}

static const struct declaration *first_declaration(const struct node *node)
{
    const struct declaration *found = node->declaration;
    for (const struct list *link = node->child_list.next; !found && link != &node->child_list;
         link = link->next)
        found = first_declaration(NODE_OF(link));
    return found;
}

bool topic_tree_can_remove(const struct topic_tree *tree, const char *key, struct error *error)
{
    const struct node *node = find_key(tree, key);
    if (!node)
        return error_set(error, ERROR_NOT_FOUND, "there is no topic %s", key);
    if (node->kind == TOPIC_SYSTEM)
        return error_set(error, ERROR_CONFLICT, "%s is a system topic, and cannot be deleted", key);
    const struct declaration *declaration = first_declaration(node);
    if (declaration)
        return error_set(error, ERROR_CONFLICT, "%.300s %s declared at %s; remove it there and reload", key,
                         node->declaration ? "is" : "has a topic below it that is", declaration->place);
    return true;
}

bool topic_tree_remove(struct topic_tree *tree, const char *key, struct error *error)
{
    if (!topic_tree_can_remove(tree, key, error))
        return false;
    struct node *node = find_key(tree, key);
    while (node->parent != tree->top && node->parent->kind == TOPIC_ABSENT &&
           node->parent->children.count == 1)
        node = node->parent;
    map_remove(&node->parent->children, node->text, node->step.size);
    list_remove(&node->link);
    node_free(tree, node);
    tree->generation++;
    return true;
}

/* Calls `test` on the topics at and below `node`, whose key is in `key`, until one passes. */
static bool any_topic(const struct node *node, struct buffer *key,
                      bool (*test)(const struct node *node, const char *key, const void *context),
                      const void *context)
{
    if (node->kind != TOPIC_ABSENT && test(node, key->data, context))
        return true;
    size_t size = key->size;
    LIST_EACH (link, &node->child_list) {
        node_extend_key(NODE_OF(link), key);
        if (any_topic(NODE_OF(link), key, test, context))
            return true;
        buffer_truncate(key, size);
    }
    return false;
}

struct traversal {
    topic_visit *visit;
    void *context;
};

static bool visit_topic(const struct node *node, const char *key, const void *context)
{
    const struct traversal *traversal = context;
    traversal->visit(key, node->kind, node_rules(node), traversal->context);
    return false;
}

void topic_tree_each(const struct topic_tree *tree, const char *key, topic_visit *visit, void *context)
{
    const struct node *node = key ? find_key(tree, key) : tree->top;
    if (!node)
        return;
    struct buffer text = {0};
    buffer_append_text(&text, key ? key : "");
    any_topic(node, &text, visit_topic, &(struct traversal){visit, context});
    buffer_fini(&text);
}

bool topic_tree_check_publish(const struct topic_tree *tree, const char *key, struct topic_target *target,
                              struct error *error)
{
    struct path path;
    size_t depth;
    path_split(&path, key);
    const struct node *node = tree_walk(tree, &path, path.count, &depth);
    bool exists = depth == path.count && node->kind != TOPIC_ABSENT;

    if (exists && node->kind == TOPIC_ALIAS) {
        const struct topic_expression *resolved = node->declaration->resolved;
        if (topic_expression_key(resolved))
            return topic_tree_check_publish(tree, topic_expression_key(resolved), target, error);
        if (!expression_first_path(resolved))
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED, "%s is an alias that leads to no topic", key);
        return error_set(error, ERROR_TOPIC_MULTIPLE,
                         "%.200s is an alias of several topics; publish on one of %s", key,
                         topic_expression_canonical(resolved));
    }
    if (!exists && !tree_permits(tree, &path, path.count, error))
        return false;
    if (!exists && tree->fixed)
        return refuse(&path, path.count, node, depth, "the topic set is fixed", error);
    *target = (struct topic_target){key, !exists, exists ? node_rules(node) : node_inherited_rules(node)};
    return true;
}

static bool matches_path(const struct node *node, const char *key, const void *context)
{
    (void)node;
    struct path steps;
    path_split(&steps, key);
    return path_matches(context, &steps);
}

static bool selects_some_topic(const struct topic_tree *tree, const struct path *path)
{
    size_t count = path_concrete_count(path);
    size_t depth;
    const struct node *node = tree_walk(tree, path, count, &depth);
    if (depth < count)
        return false;
    struct buffer key = {0};
    buffer_append(&key, path->steps[0].text, count ? path_size(path, count) : 0);
    bool found = any_topic(node, &key, matches_path, path);
    buffer_fini(&key);
    return found;
}

/* Whether `path` is the half of a "//name" that tries the name as a root: nobody named that root outright. */
static bool is_half_of_search(const struct topic_expression *expression, const struct path *path)
{
    const struct topic_step *root = &path->steps[0];
    size_t size = path_size(path, path->count);
    struct path other;
    for (const char *next = expression->paths; next;) {
        next = path_split(&other, next);
        if (other.count != path->count + 2 || !step_is_wildcard(&other.steps[0]) ||
            !step_is_gap(&other.steps[1]))
            continue;
        /* The namespace is on the other's root in the Full dialect, and on its name in XPath. */
        size_t moved = other.steps[0].qualifier_size;
        const char *tail = other.steps[2].text;
        size_t tail_size = path_size(&other, other.count) - (size_t)(tail - other.steps[0].text);
        if (moved + tail_size == size && memcmp(root->text, other.steps[0].text, moved) == 0 &&
            memcmp(root->text + moved, tail, tail_size) == 0)
            return true;
    }
    return false;
}

bool topic_tree_check_subscribe(const struct topic_tree *tree, const struct topic_expression *expression,
                                struct error *error)
{
    bool selects = false;
    if (expression->query && !view_try(tree, expression->query, &selects, error))
        return false;
    struct path path;
    for (const char *next = expression_first_path(expression); next;) {
        next = path_split(&path, next);
        if (!tree_permits(tree, &path, path_concrete_count(&path), error) &&
            !is_half_of_search(expression, &path))
            return false;
        selects = selects || (tree->fixed && selects_some_topic(tree, &path));
    }
    if (tree->fixed && !selects)
        return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                         "%.300s selects no topic, and the topic set is fixed",
                         expression->query ? query_text(expression->query) : expression->paths);
    return true;
}

bool topic_tree_selects(const struct topic_tree *tree, const struct topic_expression *expression,
                        const char *key)
{
    return topic_tree_evaluate(tree, expression, key, NULL, NULL) == FILTER_TRUE;
}

bool topic_tree_query_is_local(const struct topic_tree *tree, const struct topic_expression *expression)
{
    return expression->query && query_is_local(expression->query) && list_empty(&tree->aliases);
}

enum filter_result topic_tree_evaluate(const struct topic_tree *tree,
                                       const struct topic_expression *expression, const char *key,
                                       topic_test *visible, void *context)
{
    struct path path;
    path_split(&path, key);
    if (expression_paths_match(expression, &path))
        return FILTER_TRUE;
    if (!expression->query)
        return FILTER_FALSE;
    return view_evaluate(tree, expression->query, &path, visible ? &(struct viewer){visible, context} : NULL);
}
