#include "topic/path.h"

#include "base/memory.h"
#include "xml/encoding.h"

#include <assert.h>
#include <stdlib.h>

const char *path_split(struct path *path, const char *text)
{
    struct topic_step step;
    path->count = 0;
    while (topic_key_next(&text, &step)) {
        assert(path->count < COUNT_OF(path->steps));
        path->steps[path->count++] = step;
    }
    assert(path->count > 0);
    return *text == '|' ? text + 1 : NULL;
}

size_t path_size(const struct path *path, size_t count)
{
    const struct topic_step *last = &path->steps[count - 1];
    return (size_t)(last->text - path->steps[0].text) + last->size;
}

size_t path_concrete_count(const struct path *path)
{
    size_t count = 0;
    while (count < path->count && !step_is_wildcard(&path->steps[count]))
        count++;
    return count;
}

bool step_is_system(const struct topic_step *step)
{
    return topic_key_is_system(step->text);
}

char *step_namespace(const struct topic_step *step)
{
    return memory_copy(step->text + 1, step->qualifier_size - 2);
}

/* Whether the root `step` takes `other`, or some of it if that is a wildcard too. */
static bool root_admits(const struct topic_step *step, const struct topic_step *other)
{
    if (!step_is_wildcard(step))
        return step_equal(step, other);
    if (step->qualifier_size == 0)
        return !step_is_system(other);
    if (strncmp(step->text, "{}", 2) == 0 && other->qualifier_size == 0)
        return true;
    return step->qualifier_size == other->qualifier_size &&
           memcmp(step->text, other->text, step->qualifier_size) == 0;
}

positions positions_before(positions at, const struct path *key, const struct topic_step *step)
{
    positions found = 0;
    for (size_t i = 0; i < key->count; i++)
        if ((at >> i & 1) && step_equal(&key->steps[i], step))
            found |= UINT64_C(1) << i;
    return found;
}

bool path_matches(const struct path *path, const struct path *key)
{
    positions at = root_admits(&path->steps[0], &key->steps[0]) ? 2 : 0;
    for (size_t i = 1; at && i < path->count; i++) {
        const struct topic_step *step = &path->steps[i];
        if (step_is_gap(step))
            at = positions_after_gap(at, key);
        else if (step_is_wildcard(step))
            at = positions_after_any(at, key);
        else
            at = positions_before(at, key, step) << 1;
    }
    return at >> key->count & 1;
}

bool path_overlaps(const struct path *left, const struct path *right)
{
    if (!root_admits(&left->steps[0], &right->steps[0]) && !root_admits(&right->steps[0], &left->steps[0]))
        return false;

    /* meet[i][j]: the steps of `left` from i and those of `right` from j can match the same levels. */
    bool meet[COUNT_OF(left->steps) + 1][COUNT_OF(right->steps) + 1];
    meet[1][1] = false;
    for (size_t i = left->count; i >= 1; i--) {
        for (size_t j = right->count; j >= 1; j--) {
            const struct topic_step *a = i < left->count ? &left->steps[i] : NULL;
            const struct topic_step *b = j < right->count ? &right->steps[j] : NULL;
            if ((a && step_is_gap(a)) || (b && step_is_gap(b)))
                meet[i][j] = (a && meet[i + 1][j]) || (b && meet[i][j + 1]);
            else if (a && b)
                meet[i][j] =
                    meet[i + 1][j + 1] && (step_is_wildcard(a) || step_is_wildcard(b) || step_equal(a, b));
            else
                meet[i][j] = !a && !b;
        }
    }
    return meet[1][1];
}

static bool is_printable_without(const char *text, size_t size, const char *excluded)
{
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)text[i] < ' ' || strchr(excluded, text[i]))
            return false;
    return size > 0 && utf8_span(text, size) == size;
}

bool path_allows_namespace(const char *uri, size_t size)
{
    return is_printable_without(uri, size, "{}");
}

bool path_allows_opaque(const char *uri, size_t size)
{
    return is_printable_without(uri, size, " <>|*") && memchr(uri, ':', size);
}

void path_list_fini(struct path_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free((void *)list->paths);
    buffer_fini(&list->open);
    *list = (struct path_list){0};
}

static void write_pending_gap(struct path_list *list)
{
    if (list->gap_pending)
        buffer_append_text(&list->open, "/**");
    list->gap_pending = false;
}

struct buffer *path_list_open_step(struct path_list *list)
{
    write_pending_gap(list);
    if (list->depth++ > 0)
        buffer_append_byte(&list->open, '/');
    return &list->open;
}

void path_list_add_any(struct path_list *list)
{
    buffer_append_text(&list->open, list->depth++ > 0 ? "/*" : "*");
}

void path_list_add_gap(struct path_list *list)
{
    list->gap_pending = true;
}

static void add_text(struct path_list *list, const char *text, size_t size)
{
    list->paths =
        (char **)memory_reserve((void *)list->paths, &list->capacity, list->count + 1, sizeof(char *));
    list->paths[list->count++] = memory_copy(text, size);
}

bool path_list_end_path(struct path_list *list, struct error *error)
{
    if (list->depth > TOPIC_MAX_DEPTH)
        return error_set(error, ERROR_TOPIC_EXPRESSION, "a topic has at most %d levels, and this one has %zu",
                         TOPIC_MAX_DEPTH, list->depth);
    if (list->open.size > TOPIC_MAX_KEY_SIZE)
        return error_set(error, ERROR_TOPIC_EXPRESSION,
                         "a topic takes at most %d bytes with its namespace URIs, and this one takes more",
                         TOPIC_MAX_KEY_SIZE);
    write_pending_gap(list);
    add_text(list, list->open.data, list->open.size);
    buffer_truncate(&list->open, 0);
    list->depth = 0;
    return true;
}

void path_list_add(struct path_list *list, const struct path *path)
{
    add_text(list, path->steps[0].text, path_size(path, path->count));
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void path_list_normalize(struct path_list *list)
{
    if (list->count < 2)
        return;
    qsort((void *)list->paths, list->count, sizeof(char *), compare_paths);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->paths[i], list->paths[kept - 1]) == 0)
            free(list->paths[i]);
        else
            list->paths[kept++] = list->paths[i];
    }
    list->count = kept;
}
