/* Private to this folder: paths, which are what every dialect compiles to.
 *
 * A path is written as a key is, and may also hold wildcard steps:
 *     *            one level; as the root, any root but a system topic
 *     {uri}*       as the root only: any root in that namespace, where "{}" is the ad-hoc one
 *     prefix:*     as the root only: any root with that undeclared prefix
 *     **           a gap: any number of levels, or none; never the root
 * In a run of wildcards the one gap comes last, so equal paths are equal strings. A union is paths joined by
 * "|", where topic_key_next() stops. */
#pragma once

#include "topic/key.h"

#include <stdint.h>
#include <string.h>

#define TOPIC_AD_HOC_NAMESPACE "http://docs.oasis-open.org/wsn/2004/06/TopicSpaces/adHoc"

/* The steps of a key or a path, in place. */
struct path {
    size_t count;
    struct topic_step steps[2 * TOPIC_MAX_DEPTH];
};

/* Splits the path at `text`. Returns the union's next path, or NULL. */
const char *path_split(struct path *path, const char *text);

/* The size of the text of the first `count` steps. */
size_t path_size(const struct path *path, size_t count);

/* How many steps come before the first wildcard. */
size_t path_concrete_count(const struct path *path);

bool path_matches(const struct path *path, const struct path *key);
bool path_overlaps(const struct path *left, const struct path *right);

/* Matching tracks a set of positions in the key, where bit n means "after n steps". It never backtracks. */
typedef uint64_t positions;

static inline positions positions_after_any(positions at, const struct path *key)
{
    return (at << 1) & ((UINT64_C(2) << key->count) - 1);
}

static inline positions positions_after_gap(positions at, const struct path *key)
{
    return (at | -at) & ((UINT64_C(2) << key->count) - 1);
}

/* Those of `at` where the key's next step is `step`. */
positions positions_before(positions at, const struct path *key, const struct topic_step *step);

static inline bool step_is_gap(const struct topic_step *step)
{
    return step->size == 2 && step->text[0] == '*';
}

static inline bool step_is_wildcard(const struct topic_step *step)
{
    return step->text[step->qualifier_size] == '*';
}

static inline bool step_equal(const struct topic_step *left, const struct topic_step *right)
{
    return left->size == right->size && memcmp(left->text, right->text, left->size) == 0;
}

static inline bool step_has_namespace(const struct topic_step *step)
{
    return step->text[0] == '{';
}

/* Whether an XML element could have this name. */
static inline bool step_is_qname(const struct topic_step *step)
{
    return step_has_namespace(step) || (step->qualifier_size == 0 && step->text[0] != '<');
}

bool step_is_system(const struct topic_step *step);
char *step_namespace(const struct topic_step *step); /* for free(); the step must have one */

/* Whether a key can hold this URI: between braces, or as an opaque topic. */
bool path_allows_namespace(const char *uri, size_t size);
bool path_allows_opaque(const char *uri, size_t size);

/* Collects the paths of a union, a step at a time. Zero-initialise it. */
struct path_list {
    char **paths;
    size_t count;
    size_t capacity;
    struct buffer open; /* the path being built */
    size_t depth;
    bool gap_pending;
};

void path_list_fini(struct path_list *list);

/* Returns the buffer to which the caller appends the step's text. */
struct buffer *path_list_open_step(struct path_list *list);
void path_list_add_any(struct path_list *list);
void path_list_add_gap(struct path_list *list);

/* Fails as ERROR_TOPIC_EXPRESSION for a path that is too deep or too long. */
bool path_list_end_path(struct path_list *list, struct error *error);

/* Adds a finished path. */
void path_list_add(struct path_list *list, const struct path *path);

/* Sorts the paths and drops repeats. */
void path_list_normalize(struct path_list *list);
