/* Private to this folder: the inside of an expression. */
#pragma once

#include "topic/expression.h"
#include "topic/path.h"
#include "topic/query.h"

#include <stdatomic.h>

/* It selects what its paths or its query select. Only expanding aliases gives both, or neither. */
struct topic_expression {
    struct query *query; /* or NULL */
    char *canonical;     /* NULL when `paths` says it all */
    atomic_uint references;
    bool is_key;
    char paths[]; /* a sorted union */
};

/* Normalises `list`, and takes over the reference to `query`. */
struct topic_expression *expression_new_take(struct path_list *list, struct query *query);

/* Where to start path_split(); NULL if there is no path. */
static inline const char *expression_first_path(const struct topic_expression *expression)
{
    return expression->paths[0] ? expression->paths : NULL;
}

bool expression_paths_match(const struct topic_expression *expression, const struct path *key);
