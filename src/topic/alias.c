/* Aliases: topics of a 2004 TopicSpace that stand for whatever their AliasRef selects. */
#include "topic/compiled.h"
#include "topic/node.h"

#include <stdlib.h>

/* The aliases found so far, each once: that is what ends a cycle. */
struct closure {
    const struct topic_tree *tree;
    struct map found;
    const struct declaration **queue;
    size_t count;
    size_t capacity;
};

static void note(struct closure *closure, const struct declaration *alias)
{
    if (map_put_text(&closure->found, alias->key, (void *)alias))
        return;
    closure->queue = (const struct declaration **)memory_reserve((void *)closure->queue, &closure->capacity,
                                                                 closure->count + 1, sizeof(void *));
    closure->queue[closure->count++] = alias;
}

static const struct declaration *alias_at(const struct topic_tree *tree, const struct path *path)
{
    const struct node *node = tree_find(tree, path);
    return node && node->kind == TOPIC_ALIAS ? node->declaration : NULL;
}

/* Adds the paths of `expression` that do not name an alias, and notes the aliases that it selects. */
static void gather(struct closure *closure, struct path_list *list, const struct topic_expression *expression)
{
    struct path path;
    for (const char *next = expression_first_path(expression); next;) {
        next = path_split(&path, next);
        const struct declaration *alias = alias_at(closure->tree, &path);
        if (alias)
            note(closure, alias);
        else
            path_list_add(list, &path);
    }
    if (expression->is_key)
        return;
    LIST_EACH (link, &closure->tree->aliases) {
        const struct declaration *alias = CONTAINER_OF(link, struct declaration, link);
        if (topic_tree_selects(closure->tree, expression, alias->key))
            note(closure, alias);
    }
}

struct topic_expression *topic_tree_expand(const struct topic_tree *tree,
                                           const struct topic_expression *expression)
{
    if (list_empty(&tree->aliases))
        return topic_expression_ref(expression);

    struct closure closure = {.tree = tree};
    struct path_list list = {0};
    gather(&closure, &list, expression);
    for (size_t i = 0; i < closure.count; i++)
        gather(&closure, &list, closure.queue[i]->alias);

    struct topic_expression *expanded = closure.count > 0
                                            ? expression_new_take(&list, query_ref(expression->query))
                                            : topic_expression_ref(expression);
    path_list_fini(&list);
    map_fini(&closure.found, NULL);
    free((void *)closure.queue);
    return expanded;
}

bool topic_tree_has_aliases(const struct topic_tree *tree)
{
    return !list_empty(&tree->aliases);
}

void topic_tree_each_alias_of(const struct topic_tree *tree, const char *key, topic_key_visit *visit,
                              void *context)
{
    LIST_EACH (link, &tree->aliases) {
        const struct declaration *alias = CONTAINER_OF(link, struct declaration, link);
        if (topic_tree_selects(tree, alias->resolved, key))
            visit(alias->key, context);
    }
}

void tree_resolve_aliases(struct topic_tree *tree)
{
    LIST_EACH (link, &tree->aliases) {
        struct declaration *alias = CONTAINER_OF(link, struct declaration, link);
        alias->resolved = topic_tree_expand(tree, alias->alias);
    }
}
