#include "topic/index.h"

#include "base/hash_table.h"
#include "base/list.h"
#include "topic/compiled.h"

#include <assert.h>
#include <stdlib.h>

/* The entries whose paths end here, and the steps that go on from here. */
struct branch {
    struct hash_link sibling;
    struct branch *parent;
    struct hash_table children; /* by the text of a step */
    struct list members;
    bool has_any; /* among the children */
    bool has_gap;
    char step[];
};

struct member {
    struct list link;
    struct branch *branch;
    void *value;
};

struct topic_entry {
    size_t count;
    struct member members[];
};

struct topic_index {
    struct branch *paths;
};

static struct branch *branch_new(struct branch *parent, const char *step, size_t size)
{
    struct branch *branch = memory_new(FLEXIBLE_SIZE(struct branch, step, size + 1));
    branch->parent = parent;
    list_init(&branch->members);
    memcpy(branch->step, step, size);
    return branch;
}

static struct branch *branch_find(const struct branch *parent, const char *step, size_t size)
{
    HASH_EACH_WITH (link, &parent->children, hash_bytes(step, size)) {
        struct branch *child = CONTAINER_OF(link, struct branch, sibling);
        if (strncmp(child->step, step, size) == 0 && !child->step[size])
            return child;
    }
    return NULL;
}

static struct branch *branch_any(const struct branch *parent)
{
    return parent->has_any ? branch_find(parent, "*", 1) : NULL;
}

static struct branch *branch_gap(const struct branch *parent)
{
    return parent->has_gap ? branch_find(parent, "**", 2) : NULL;
}

static void branch_note_wildcard(const struct branch *child, bool exists)
{
    if (child->step[0] == '*')
        *(child->step[1] ? &child->parent->has_gap : &child->parent->has_any) = exists;
}

static struct branch *branch_child(struct branch *parent, const char *step, size_t size)
{
    struct branch *child = branch_find(parent, step, size);
    if (child)
        return child;
    child = branch_new(parent, step, size);
    hash_table_add(&parent->children, &child->sibling, hash_bytes(step, size));
    branch_note_wildcard(child, true);
    return child;
}

static void branch_free(struct branch *branch)
{
    hash_table_fini(&branch->children);
    free(branch);
}

static void branch_prune(struct branch *branch)
{
    while (branch->parent && list_empty(&branch->members) && !branch->children.count) {
        struct branch *parent = branch->parent;
        hash_table_remove(&parent->children, &branch->sibling);
        branch_note_wildcard(branch, false);
        branch_free(branch);
        branch = parent;
    }
}

struct topic_index *topic_index_new(void)
{
    struct topic_index *index = memory_new(sizeof *index);
    index->paths = branch_new(NULL, "", 0);
    return index;
}

void topic_index_free(struct topic_index *index)
{
    if (!index)
        return;
    assert(!index->paths->children.count);
    branch_free(index->paths);
    free(index);
}

static void add_member(struct topic_entry *entry, struct branch *branch, void *value)
{
    struct member *member = &entry->members[entry->count++];
    member->branch = branch;
    member->value = value;
    list_append(&branch->members, &member->link);
}

struct topic_entry *topic_index_add(struct topic_index *index, const struct topic_expression *expression,
                                    void *value)
{
    struct path path;
    size_t count = topic_expression_path_count(expression);
    struct topic_entry *entry = memory_new(sizeof *entry + count * sizeof entry->members[0]);

    for (const char *next = expression_first_path(expression); next;) {
        next = path_split(&path, next);
        struct branch *branch = index->paths;
        for (size_t i = 0; i < path.count; i++)
            branch = branch_child(branch, path.steps[i].text, path.steps[i].size);
        add_member(entry, branch, value);
    }
    return entry;
}

void topic_index_remove(struct topic_index *index, struct topic_entry *entry)
{
    (void)index;
    if (!entry)
        return;
    for (size_t i = 0; i < entry->count; i++) {
        list_remove(&entry->members[i].link);
        branch_prune(entry->members[i].branch);
    }
    free(entry);
}

enum {
    SEEN_INLINE_BUCKETS = 64
};

/* The values that one match has reported: a set with open addressing, on the stack while it is small. */
struct seen {
    void **buckets;
    size_t capacity;
    size_t count;
    void *inline_buckets[SEEN_INLINE_BUCKETS];
};

static void **seen_bucket(const struct seen *seen, const void *value)
{
    size_t place = (size_t)((uintptr_t)value * UINT64_C(0x9E3779B97F4A7C15) >> 32);
    while (seen->buckets[place & (seen->capacity - 1)] &&
           seen->buckets[place & (seen->capacity - 1)] != value)
        place++;
    return &seen->buckets[place & (seen->capacity - 1)];
}

static void seen_grow(struct seen *seen)
{
    void **old_buckets = seen->buckets;
    size_t old_capacity = seen->capacity;
    seen->capacity *= 4;
    seen->buckets = (void **)memory_array(seen->capacity, sizeof(void *));
    for (size_t i = 0; i < old_capacity; i++)
        if (old_buckets[i])
            *seen_bucket(seen, old_buckets[i]) = old_buckets[i];
    if (old_buckets != seen->inline_buckets)
        free((void *)old_buckets);
}

/* False if it was there already. */
static bool seen_add(struct seen *seen, void *value)
{
    void **bucket = seen_bucket(seen, value);
    if (*bucket)
        return false;
    *bucket = value;
    if (++seen->count > seen->capacity / 2)
        seen_grow(seen);
    return true;
}

struct search {
    struct path key;
    struct seen seen;
    void (*visit)(void *value, void *context);
    void *context;
};

static void report(struct search *search, const struct branch *branch)
{
    LIST_EACH (link, &branch->members) {
        void *value = CONTAINER_OF(link, struct member, link)->value;
        if (seen_add(&search->seen, value))
            search->visit(value, search->context);
    }
}

/* `at` holds every position that the steps down to `branch` can reach, so no branch is entered twice. */
static void descend(struct search *search, const struct branch *branch, positions at)
{
    if (!branch || !at)
        return;
    const struct path *key = &search->key;
    if (at >> key->count & 1)
        report(search, branch);
    descend(search, branch_any(branch), positions_after_any(at, key));
    descend(search, branch_gap(branch), positions_after_gap(at, key));
    for (size_t i = 1; branch->children.count > 0 && i < key->count; i++) {
        if (!(at >> i & 1))
            continue;
        const struct topic_step *step = &key->steps[i];
        positions same = positions_before(at, key, step);
        descend(search, branch_find(branch, step->text, step->size), same << 1);
        at &= ~same;
    }
}

static void search_paths(struct search *search, const struct branch *top)
{
    const struct topic_step *root = &search->key.steps[0];
    const positions after_root = 2;
    descend(search, branch_find(top, root->text, root->size), after_root);

    char siblings[TOPIC_MAX_KEY_SIZE + 1];
    size_t size = root->qualifier_size ? root->qualifier_size : 2;
    memcpy(siblings, root->qualifier_size ? root->text : "{}", size);
    siblings[size] = '*';
    descend(search, branch_find(top, siblings, size + 1), after_root);

    if (!step_is_system(root))
        descend(search, branch_any(top), after_root);
}

void topic_index_match(const struct topic_index *index, const char *key,
                       void (*visit)(void *value, void *context), void *context)
{
    struct search search; /* not zeroed as a whole: most of it is room for steps */
    path_split(&search.key, key);
    search.seen = (struct seen){.buckets = search.seen.inline_buckets, .capacity = SEEN_INLINE_BUCKETS};
    search.visit = visit;
    search.context = context;

    search_paths(&search, index->paths);
    if (search.seen.buckets != search.seen.inline_buckets)
        free((void *)search.seen.buckets);
}
