/* Equal selectors share one entry, which is evaluated once. An entry whose selector has a plan (index_plan.h)
 * is posted in the tree under each alternative of that plan, and is evaluated only if a search of the tree
 * finds it. The others are on a list, and are evaluated for every event. */
#include "filter/index.h"

#include "filter/index_tree.h"

#include <stdlib.h>
#include <string.h>

/* One distinct selector, and the values that were added under it. */
struct entry {
    struct hash_link link;
    struct selector *selector;
    void *value; /* most entries have one, which needs no table; it may be NULL while there are `others` */
    struct map *others;        /* or NULL */
    struct posting postings[]; /* one for each alternative of its plan; with no plan, one for the scan list */
};

struct selector_index {
    struct hash_table entries; /* by canonical text */
    struct index_tree tree;
    struct list scanned; /* the postings of entries that have no plan */
    size_t unindexed;
    size_t count;
};

struct selector_index *selector_index_new(void)
{
    struct selector_index *index = memory_new(sizeof *index);

    index_tree_init(&index->tree);
    list_init(&index->scanned);
    return index;
}

static const char *key_of(const struct selector *selector)
{
    return selector ? selector_canonical(selector) : "";
}

static uint32_t hash_of(const struct selector *selector)
{
    return hash_bytes(key_of(selector), strlen(key_of(selector)));
}

static struct entry *find_entry(const struct selector_index *index, const struct selector *selector)
{
    HASH_EACH_WITH (link, &index->entries, hash_of(selector)) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);

        if (strcmp(key_of(entry->selector), key_of(selector)) == 0)
            return entry;
    }
    return NULL;
}

static struct index_plan plan_of(const struct selector *selector)
{
    return selector ? index_plan_selector(selector) : (struct index_plan){0};
}

static struct entry *add_entry(struct selector_index *index, const struct selector *selector)
{
    struct index_plan plan = plan_of(selector);
    struct entry *entry = memory_new(sizeof *entry + (plan.count ? plan.count : 1) * sizeof(struct posting));

    entry->selector = selector_ref(selector);
    for (size_t i = 0; i < plan.count; i++) {
        entry->postings[i].owner = entry;
        index_tree_add(&index->tree, &plan.alternatives[i], &entry->postings[i]);
    }
    if (!plan.count) {
        entry->postings[0].owner = entry;
        list_append(&index->scanned, &entry->postings[0].link);
        index->unindexed += selector != NULL;
    }
    free(plan.alternatives);
    hash_table_add(&index->entries, &entry->link, hash_of(selector));
    return entry;
}

static void forget_others(struct entry *entry)
{
    if (entry->others)
        map_fini(entry->others, NULL);
    free(entry->others);
    entry->others = NULL;
}

static void remove_entry(struct selector_index *index, struct entry *entry)
{
    /* Planning again gives the same plan, and saves keeping one for every selector. */
    struct index_plan plan = plan_of(entry->selector);

    for (size_t i = 0; i < plan.count; i++)
        index_tree_remove(&index->tree, &plan.alternatives[i], &entry->postings[i]);
    if (!plan.count) {
        list_remove(&entry->postings[0].link);
        index->unindexed -= entry->selector != NULL;
    }
    free(plan.alternatives);
    hash_table_remove(&index->entries, &entry->link);
    forget_others(entry);
    selector_unref(entry->selector);
    free(entry);
}

void selector_index_free(struct selector_index *index)
{
    if (!index)
        return;
    HASH_EACH (link, &index->entries)
        remove_entry(index, CONTAINER_OF(link, struct entry, link));
    hash_table_fini(&index->entries);
    free(index);
}

const struct selector *selector_index_add(struct selector_index *index, const struct selector *selector,
                                          void *value)
{
    struct entry *entry = find_entry(index, selector);

    if (!entry)
        entry = add_entry(index, selector);
    if (entry->value && !entry->others)
        entry->others = memory_new(sizeof *entry->others);
    if (entry->value)
        map_put(entry->others, &value, sizeof value, value);
    else
        entry->value = value;
    index->count++;
    return entry->selector;
}

bool selector_index_remove(struct selector_index *index, const struct selector *selector, void *value)
{
    struct entry *entry = find_entry(index, selector);

    if (entry && entry->value == value)
        entry->value = NULL;
    else if (!entry || !entry->others || !map_remove(entry->others, &value, sizeof value))
        return false;
    if (entry->others && !entry->others->count)
        forget_others(entry);
    if (!entry->value && !entry->others)
        remove_entry(index, entry);
    index->count--;
    return true;
}

size_t selector_index_count(const struct selector_index *index)
{
    return index->count;
}

size_t selector_index_unindexed(const struct selector_index *index)
{
    return index->unindexed;
}

struct match {
    struct evaluator *evaluator;
    struct event *event;
    selector_index_visit *visit;
    void *context;
    size_t evaluated;
};

static void evaluate_entry(struct match *match, const struct entry *entry)
{
    enum filter_result result = FILTER_TRUE;

    if (entry->selector) {
        result = selector_evaluate(entry->selector, match->evaluator, match->event, BUDGET_INLINE);
        match->evaluated++;
    }
    if (result == FILTER_FALSE)
        return;
    if (entry->value)
        match->visit(entry->value, result, match->context);
    if (!entry->others)
        return;
    MAP_EACH (other, entry->others)
        match->visit(other->value, result, match->context);
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t first = (uintptr_t)(*(void *const *)left);
    uintptr_t second = (uintptr_t)(*(void *const *)right);

    return (first > second) - (first < second);
}

size_t selector_index_match(const struct selector_index *index, struct evaluator *evaluator,
                            struct event *event, selector_index_visit *visit, void *context)
{
    struct match match = {evaluator, event, visit, context, 0};
    struct index_tree_owners candidates = {0};

    index_search(&index->tree, event, &candidates);
    if (candidates.count > 1)
        qsort(candidates.items, candidates.count, sizeof(void *), compare_addresses);
    for (size_t i = 0; i < candidates.count; i++)
        if (!i || candidates.items[i] != candidates.items[i - 1])
            evaluate_entry(&match, candidates.items[i]);
    free(candidates.items);
    /* Last, so that it is these that are put off when the event's budget runs out. */
    LIST_EACH (link, &index->scanned)
        evaluate_entry(&match, CONTAINER_OF(link, struct posting, link)->owner);
    return match.evaluated;
}
