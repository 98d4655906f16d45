/* Private to this folder: reading topic documents. document.c reads their top level, loader.c each Topic.
 * Every failure is left in the loader's error, with file and line. */
#pragma once

#include "topic/node.h"
#include "xml/document.h"

struct loader {
    struct topic_tree *tree;
    xmlDoc **documents;
    size_t document_count;
    size_t document_capacity;
    struct extension *extensions;
    size_t extension_count;
    size_t extension_capacity;
    struct error *error;
};

char *element_place(const xmlNode *element);

/* Puts the element's place in front of the error. */
bool loader_blame(const struct loader *loader, const xmlNode *element);

/* Gives the tree a string to own. */
const char *loader_keep_take(struct topic_tree *tree, char *text);

const char *element_namespace(const xmlNode *element);

/* IBM's first version starts its names with a small letter. */
bool element_is_own(const xmlNode *child, const char *name);

/* `known` lists the unqualified attributes, each between spaces. A misspelt one would be a rule lost. */
bool loader_check_attributes(const struct loader *loader, const xmlNode *element, const char *known);

/* Passes over documentation and other people's extensions. */
bool loader_check_other_child(const struct loader *loader, const xmlNode *child, const char *expected);

/* Leaves `flag` alone if the attribute is missing. */
bool loader_read_flag(const struct loader *loader, const xmlNode *element, const char *uri, const char *name,
                      bool *flag);

struct topic_expression *loader_read_expression(const struct loader *loader, const xmlNode *element,
                                                const char *dialect, const char *text);

/* Returns the topic's node, or NULL. */
struct node *loader_declare(const struct loader *loader, const xmlNode *element, const char *parent_key,
                            const char *uri);

#define LOADER_FAIL(loader, element, ...)                                                                    \
    (error_set((loader)->error, ERROR_INVALID, __VA_ARGS__), loader_blame(loader, element))
