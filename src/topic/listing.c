#include "topic/listing.h"

#include "base/text.h"
#include "topic/node.h"

#include <stdlib.h>

struct topic_listing {
    struct buffer keys; /* each with its NUL */
    struct map aliases; /* from a key to what it stands for */
    struct namespaces *prefixes;
    bool fixed;

    topic_test *keep;
    void *context;
};

static void list_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *context)
{
    struct topic_listing *listing = context;

    (void)kind;
    (void)rules;
    if (!listing->keep || listing->keep(listing->context, key))
        buffer_append(&listing->keys, key, strlen(key) + 1);
}

struct topic_listing *topic_listing_new(const struct topic_tree *tree, topic_test *keep, void *context)
{
    struct topic_listing *listing = memory_new(sizeof *listing);

    *listing = (struct topic_listing){
        .prefixes = namespaces_ref(tree->prefixes), .fixed = tree->fixed, .keep = keep, .context = context};
    topic_tree_each(tree, NULL, list_topic, listing);
    LIST_EACH (link, &tree->aliases) {
        const struct declaration *alias = CONTAINER_OF(link, struct declaration, link);

        map_put_text(&listing->aliases, alias->key, topic_expression_ref(alias->resolved));
    }
    return listing;
}

static void add_topic(struct topic_tree *tree, const char *key, const struct topic_expression *resolved)
{
    struct path path;

    path_split(&path, key);
    struct node *node = tree_make_path(tree, &path);
    node->kind = resolved ? TOPIC_ALIAS : TOPIC_ADDED;
    tree->count++;
    if (!resolved)
        return;
    node->declaration = memory_new(sizeof *node->declaration);
    node->declaration->key = text_duplicate(key);
    node->declaration->alias = topic_expression_ref(resolved);
    node->declaration->resolved = topic_expression_ref(resolved);
    list_append(&tree->aliases, &node->declaration->link);
}

static void release_expression(void *expression)
{
    topic_expression_unref(expression);
}

struct topic_tree *topic_listing_build_take(struct topic_listing *listing, topic_test *keep, void *context)
{
    struct topic_tree *tree = tree_new_empty(listing->fixed);

    tree->prefixes = listing->prefixes;
    for (size_t at = 0; at < listing->keys.size; at += strlen(listing->keys.data + at) + 1) {
        const char *key = listing->keys.data + at;

        if (!keep || keep(context, key))
            add_topic(tree, key, map_get_text(&listing->aliases, key));
    }
    map_fini(&listing->aliases, release_expression);
    buffer_fini(&listing->keys);
    free(listing);
    return tree;
}
