#include "filter/index_tree.h"

#include "base/text.h"
#include "filter/constraint.h"
#include "filter/field.h"

#include <libxml/xpath.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BASE_STEPS = 100000,
    STEPS_PER_BYTE = 4
};

/* An inner shelf that a value leads to; or a drawer of ranges, and a span of the values that it asks about.
 */
struct hit {
    const void *target;
    bool is_range;
    double least;
    double greatest;
};

/* One pass through the event for one shelf. */
struct walk {
    const struct index_tree *shelf;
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

static void look_up_value(struct walk *walk, const struct drawer *drawer, const char *text)
{
    if (drawer->kind == CLAUSE_TEXT || drawer->kind == CLAUSE_PRESENT) {
        add_hit(walk, (struct hit){.target = map_get_text(&drawer->shelves, text)});
        return;
    }
    double number =
        index_tree_number_key(drawer->reading == READING_XPATH ? xmlXPathCastStringToNumber(BAD_CAST text)
                                                               : constraint_number(text));
    if (drawer->kind == CLAUSE_NUMBER)
        add_hit(walk, (struct hit){.target = map_get(&drawer->shelves, &number, sizeof number)});
    else if (!isnan(number))
        add_hit(walk, (struct hit){drawer, true, number, number});
    else if (drawer->reading == READING_DECIMAL_OR_TEXT)
        add_hit(walk, (struct hit){drawer, true, -INFINITY, INFINITY});
}

static void look_up_values(struct walk *walk, const struct drawer *drawer, const xmlNode *node)
{
    xmlChar *storage = NULL;

    look_up_value(walk, drawer,
                  drawer->kind == CLAUSE_PRESENT ? "" : field_text(node, &storage, walk->meter));
    /* For text(), where the text is in several pieces. */
    for (const xmlNode *child = storage ? node->children : NULL; child; child = child->next)
        if (child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE)
            look_up_value(walk, drawer, child->content ? (const char *)child->content : "");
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
    for (const struct drawer *drawer = map_get_text(&walk->shelf->drawers, name);
         meter_add_steps(walk->meter, 1) && drawer; drawer = drawer->next)
        if (has_parent(node, drawer->parent))
            look_up_values(walk, drawer, node);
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

static void add_owner(struct index_tree_owners *owners, const struct filing *filing)
{
    owners->items = memory_reserve(owners->items, &owners->capacity, owners->count + 1, sizeof(void *));
    owners->items[owners->count++] = filing->owner;
}

static void add_interval_owner(const struct interval *interval, void *owners)
{
    add_owner(owners, CONTAINER_OF(interval, struct filing, interval));
}

static int compare_hits(const void *left, const void *right)
{
    uintptr_t first = (uintptr_t)((const struct hit *)left)->target;
    uintptr_t second = (uintptr_t)((const struct hit *)right)->target;

    return (first > second) - (first < second);
}

static void search(const struct index_tree *shelf, struct event *event, struct meter *meter,
                   struct index_tree_owners *owners);

/* With no budget left for walking, everything in the shelf's drawers is a candidate. */
static void empty_drawers(const struct index_tree *shelf, struct event *event, struct meter *meter,
                          struct index_tree_owners *owners)
{
    MAP_EACH (named, &shelf->drawers) {
        for (const struct drawer *drawer = named->value; drawer; drawer = drawer->next) {
            intervals_search(drawer->intervals, -INFINITY, INFINITY, add_interval_owner, owners);
            MAP_EACH (inner, &drawer->shelves)
                search(inner->value, event, meter, owners);
        }
    }
}

static void search(const struct index_tree *shelf, struct event *event, struct meter *meter,
                   struct index_tree_owners *owners)
{
    struct walk walk = {.shelf = shelf, .meter = meter};

    LIST_EACH (link, &shelf->loose)
        add_owner(owners, CONTAINER_OF(link, struct filing, link));
    if (!shelf->drawers.count || !event_root(event))
        return;
    walk_element(&walk, event_root(event), NULL);
    if (meter->overran) {
        walk.hit_count = 0;
        empty_drawers(shelf, event, meter, owners);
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
            intervals_search(((const struct drawer *)hit.target)->intervals, hit.least, hit.greatest,
                             add_interval_owner, owners);
        else
            search(hit.target, event, meter, owners);
    }
    free(walk.hits);
}

void index_search(const struct index_tree *shelf, struct event *event, struct index_tree_owners *owners)
{
    struct meter meter = {.max_steps = BASE_STEPS + STEPS_PER_BYTE * (int64_t)event->size};

    search(shelf, event, &meter, owners);
}
