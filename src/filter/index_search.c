/* A search walks the event once for each tree that it reaches. Every element and attribute is looked up by
 * name among the tree's branches, and by value in each branch that it finds. That gives hits: subtrees, which
 * are searched in turn, and spans of numbers, which select intervals. Hits are merged first, so a value that
 * repeats costs one search. */
#include "filter/index_tree.h"

#include "base/text.h"
#include "filter/constraint.h"
#include "filter/field.h"
#include "filter/xpath.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BASE_STEPS = 100000,
    STEPS_PER_BYTE = 4,
    STEPS_PER_EVENT = 2000000 /* two walks through the largest payload that is allowed by default */
};

/* An inner tree that a value leads to; or a branch of ranges, and a span of the values that it asks about.
 */
struct hit {
    const void *target;
    bool is_range;
    double least;
    double greatest;
};

/* One pass through the event for one tree. */
struct walk {
    const struct index_tree *tree;
    struct meter *meter;
    struct hit *hits;
    size_t hit_count;
    size_t hit_capacity;
};

static void add_hit(struct walk *walk, struct hit hit)
{
    struct hit *last = walk->hit_count ? &walk->hits[walk->hit_count - 1] : NULL;

    if (!hit.target)
        return;
    if (last && last->target == hit.target) {
        last->least = fmin(last->least, hit.least);
        last->greatest = fmax(last->greatest, hit.greatest);
        return;
    }
    walk->hits = memory_reserve(walk->hits, &walk->hit_capacity, walk->hit_count + 1, sizeof hit);
    walk->hits[walk->hit_count++] = hit;
}

static void look_up_value(struct walk *walk, const struct index_branch *branch, const char *text)
{
    if (branch->kind == CLAUSE_TEXT || branch->kind == CLAUSE_PRESENT) {
        add_hit(walk, (struct hit){.target = index_tree_find(branch, text, strlen(text))});
        return;
    }
    double number = index_tree_number_key(branch->reading == READING_XPATH ? xpath_number(text)
                                                                           : constraint_number(text));
    if (branch->kind == CLAUSE_NUMBER)
        add_hit(walk, (struct hit){.target = index_tree_find(branch, &number, sizeof number)});
    else if (!isnan(number))
        add_hit(walk, (struct hit){branch, true, number, number});
    else if (branch->reading == READING_DECIMAL_OR_TEXT)
        add_hit(walk, (struct hit){branch, true, -INFINITY, INFINITY});
}

static void look_up_values(struct walk *walk, const struct index_branch *branch, const xmlNode *node)
{
    xmlChar *storage = NULL;

    look_up_value(walk, branch,
                  branch->kind == CLAUSE_PRESENT ? "" : field_text(node, &storage, walk->meter));
    /* For text(), where the text is in several pieces. */
    for (const xmlNode *child = storage ? node->children : NULL; child; child = child->next)
        if (child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE)
            look_up_value(walk, branch, child->content ? (const char *)child->content : "");
    xmlFree(storage);
}

static bool has_parent(const xmlNode *node, const char *wanted)
{
    const xmlNode *parent = node->parent;

    if (text_equal(wanted, PARENT_ANY))
        return true;
    if (parent->type != XML_ELEMENT_NODE)
        return false;
    if (text_equal(wanted, PARENT_ROOT))
        return parent->parent->type == XML_DOCUMENT_NODE || field_is_structured(node);
    return text_equal(wanted, (const char *)parent->name) || text_equal(wanted, field_name(parent));
}

static void look_up_name(struct walk *walk, const xmlNode *node, const char *name)
{
    for (const struct index_branch *branch = map_get_text(&walk->tree->branches, name);
         meter_add_steps(walk->meter, 1) && branch; branch = branch->next)
        if (has_parent(node, branch->parent))
            look_up_values(walk, branch, node);
}

/* `array` is the name of the JSON array that the element is a member of, or NULL. */
static void walk_element(struct walk *walk, const xmlNode *element, const char *array)
{
    const char *name = field_name(element);

    look_up_name(walk, element, (const char *)element->name);
    if (name != (const char *)element->name)
        look_up_name(walk, element, name);
    if (array && meter_add_steps(walk->meter, strlen(array) / METER_BYTES_PER_STEP))
        look_up_name(walk, element, array);
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        look_up_name(walk, (const xmlNode *)attribute, (const char *)attribute->name);
    array = field_is_array(element) ? name : NULL;
    for (const xmlNode *child = element->children; child && meter_add_steps(walk->meter, 1);
         child = child->next)
        if (child->type == XML_ELEMENT_NODE)
            walk_element(walk, child, array);
}

/* A header may stand in for a field of the root. */
static void walk_headers(struct walk *walk, const struct event *event)
{
    for (const struct message_header *header = NULL; (header = event_next_header(event, NULL, header));)
        for (const struct index_branch *branch = map_get_text(&walk->tree->branches, header->name);
             meter_add_steps(walk->meter, 1 + header->size / METER_BYTES_PER_STEP) && branch;
             branch = branch->next)
            if (text_equal(branch->parent, PARENT_ROOT) || text_equal(branch->parent, PARENT_ANY))
                look_up_value(walk, branch, branch->kind == CLAUSE_PRESENT ? "" : header->value);
}

static void add_owner(struct index_tree_owners *owners, const struct posting *posting)
{
    owners->items = memory_reserve(owners->items, &owners->capacity, owners->count + 1, sizeof(void *));
    owners->items[owners->count++] = posting->owner;
}

static void add_interval_owner(const struct interval *interval, void *owners)
{
    add_owner(owners, CONTAINER_OF(interval, struct posting, interval));
}

static int compare_hits(const void *left, const void *right)
{
    uintptr_t first = (uintptr_t)((const struct hit *)left)->target;
    uintptr_t second = (uintptr_t)((const struct hit *)right)->target;

    return (first > second) - (first < second);
}

static void search(const struct index_tree *tree, struct event *event, struct meter *meter,
                   struct index_tree_owners *owners);

/* With no budget left for walking, everything in the tree's branches is a candidate. */
static void take_all_branches(const struct index_tree *tree, struct event *event, struct meter *meter,
                              struct index_tree_owners *owners)
{
    MAP_EACH (named, &tree->branches) {
        for (const struct index_branch *branch = named->value; branch; branch = branch->next) {
            intervals_search(branch->intervals, -INFINITY, INFINITY, add_interval_owner, owners);
            HASH_EACH (link, &branch->subtrees)
                search(&CONTAINER_OF(link, struct index_subtree, link)->tree, event, meter, owners);
        }
    }
}

static void search(const struct index_tree *tree, struct event *event, struct meter *meter,
                   struct index_tree_owners *owners)
{
    struct walk walk = {.tree = tree, .meter = meter};

    LIST_EACH (link, &tree->direct)
        add_owner(owners, CONTAINER_OF(link, struct posting, link));
    if (!tree->branches.count)
        return;
    if (!meter->overran && event_root(event))
        walk_element(&walk, event_root(event), NULL);
    walk_headers(&walk, event);
    meter->overran |= event_lacks_document(event);
    if (meter->overran) {
        walk.hit_count = 0;
        take_all_branches(tree, event, meter, owners);
    }
    if (walk.hit_count > 1)
        qsort(walk.hits, walk.hit_count, sizeof *walk.hits, compare_hits);
    for (size_t i = 0; i < walk.hit_count;) {
        struct hit hit = walk.hits[i];
        for (; i < walk.hit_count && walk.hits[i].target == hit.target; i++) {
            hit.least = fmin(hit.least, walk.hits[i].least);
            hit.greatest = fmax(hit.greatest, walk.hits[i].greatest);
        }
        if (hit.is_range)
            intervals_search(((const struct index_branch *)hit.target)->intervals, hit.least, hit.greatest,
                             add_interval_owner, owners);
        else
            search(&((const struct index_subtree *)hit.target)->tree, event, meter, owners);
    }
    free(walk.hits);
}

void index_search(const struct index_tree *tree, struct event *event, struct index_tree_owners *owners)
{
    int64_t own = BASE_STEPS + STEPS_PER_BYTE * (int64_t)event->size;
    int64_t left = STEPS_PER_EVENT - event->index_work;
    struct meter meter = {.max_steps = own < left ? own : left, .overran = left <= 0};

    search(tree, event, &meter, owners);
    event->index_work += meter.steps;
}
