#include "base/memory.h"
#include "base/text.h"
#include "xml/tree_private.h"
#include "xml/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_BLOCK_SIZE = 4096,
    LARGEST_BLOCK_SIZE = 1 << 20
};

struct tree_block {
    struct tree_block *next;
};

struct xml_tree *tree_new(void)
{
    struct xml_tree *tree = memory_resize(NULL, 1, sizeof *tree + FIRST_BLOCK_SIZE);

    *tree = (struct xml_tree){
        .spare = (char *)(tree + 1), .spare_size = FIRST_BLOCK_SIZE, .block_size = FIRST_BLOCK_SIZE};
    return tree;
}

static char *add_block(struct xml_tree *tree, size_t size)
{
    struct tree_block *block = memory_resize(NULL, 1, sizeof *block + size);

    block->next = tree->blocks;
    tree->blocks = block;
    tree->allocated += size;
    return (char *)(block + 1);
}

void *tree_allocate(struct xml_tree *tree, size_t size)
{
    size = (size + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
    if (size > tree->spare_size) {
        if (size > tree->block_size / 2)
            return add_block(tree, size);
        if (tree->block_size < LARGEST_BLOCK_SIZE)
            tree->block_size *= 2;
        tree->spare = add_block(tree, tree->block_size);
        tree->spare_size = tree->block_size;
    }
    tree->spare += size;
    tree->spare_size -= size;
    return tree->spare - size;
}

const char *tree_copy(struct xml_tree *tree, const char *text, size_t size)
{
    if (!size)
        return "";

    char *copy = tree_allocate(tree, size + 1);

    memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

void xml_tree_free(struct xml_tree *tree)
{
    if (!tree)
        return;
    while (tree->blocks) {
        struct tree_block *block = tree->blocks;

        tree->blocks = block->next;
        free(block);
    }
    buffer_fini(&tree->source.storage);
    free(tree);
}

size_t xml_tree_size(const struct xml_tree *tree)
{
    return tree ? FIRST_BLOCK_SIZE + tree->allocated + tree->source.storage.size : 0;
}

const struct xml_element *xml_tree_root(const struct xml_tree *tree)
{
    return tree ? &tree->root->element : NULL;
}

void xml_tree_keep_source(struct xml_tree *tree)
{
    struct xml_source *source = &tree->source;

    if (source->storage.size)
        return;
    buffer_append(&source->storage, source->data, source->size);
    for (struct tree_node *node = tree->root; node; node = node->following) {
        node->element.outer.data = source->storage.data + (node->element.outer.data - source->data);
        node->element.inner.data = source->storage.data + (node->element.inner.data - source->data);
    }
    source->data = source->storage.data;
}

bool xml_is(const struct xml_element *element, const char *uri, const char *name)
{
    return element && strcmp(element->name, name) == 0 && (!uri || strcmp(element->uri, uri) == 0);
}

const struct xml_element *xml_first_child(const struct xml_element *element)
{
    return element ? element->children : NULL;
}

static const struct xml_element *find_from(const struct xml_element *element, const char *uri,
                                           const char *name)
{
    while (element && !xml_is(element, uri, name))
        element = element->next;
    return element;
}

const struct xml_element *xml_child(const struct xml_element *element, const char *uri, const char *name)
{
    return find_from(xml_first_child(element), uri, name);
}

const struct xml_element *xml_next(const struct xml_element *element, const char *uri, const char *name)
{
    return element ? find_from(element->next, uri, name) : NULL;
}

const char *xml_child_text(const struct xml_element *element, const char *uri, const char *name)
{
    const struct xml_element *child = xml_child(element, uri, name);

    return child ? child->text : NULL;
}

const char *xml_attribute(const struct xml_element *element, const char *uri, const char *name)
{
    for (size_t i = 0; element && i < element->attribute_count; i++) {
        const struct xml_attribute *attribute = &element->attributes[i];

        if (strcmp(attribute->name, name) == 0 && (!uri || strcmp(attribute->uri, uri) == 0))
            return attribute->value;
    }
    return NULL;
}

bool xml_is_nil(const struct xml_element *element)
{
    const char *text = xml_attribute(element, "http://www.w3.org/2001/XMLSchema-instance", "nil");
    bool nil = false;

    return text && xsd_parse_boolean(text, &nil, NULL) && nil;
}

static const struct namespace_binding *find_binding(const void *context, const char *prefix, size_t size)
{
    for (const struct xml_element *element = context; element; element = element->parent) {
        for (size_t i = 0; i < element->declaration_count; i++) {
            const struct namespace_binding *binding = &element->declarations[i];

            if (strncmp(binding->prefix, prefix, size) == 0 && !binding->prefix[size])
                return binding;
        }
    }
    return NULL;
}

const char *xml_lookup(const struct xml_element *element, const char *prefix)
{
    const struct namespace_binding *binding = find_binding(element, prefix, strlen(prefix));

    if (!binding)
        return namespaces_lookup(NULL, prefix);
    return binding->uri[0] ? binding->uri : NULL;
}

struct namespaces *xml_scope(const struct xml_element *element, const char *expression)
{
    if (expression)
        return namespaces_gather(find_binding, element, expression);

    struct namespace_binding bindings[TREE_MAX_SCOPE];
    size_t first = TREE_MAX_SCOPE;

    for (; element; element = element->parent)
        for (size_t i = 0; i < element->declaration_count; i++)
            bindings[--first] = element->declarations[i];
    return namespaces_new(bindings + first, TREE_MAX_SCOPE - first);
}
