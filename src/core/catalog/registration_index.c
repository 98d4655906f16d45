/* Each owner has a topic index, in which the registrations that name the same expression are one group.
 * Expressions are filed as they were written, so a reload changes nothing here: a search also asks for each
 * alias that stands for its topic. */
#include "core/catalog/registration_index.h"

#include "base/list.h"
#include "core/catalog/compiled_filter.h"
#include "topic/index.h"

#include <stdlib.h>

#define ANY_TOPIC "" /* the key of the group that names none */

struct owner {
    struct map groups; /* by canonical expression */
    struct topic_index *by_topic;
    struct list queries; /* groups, which the index cannot judge */
};

struct registration_group {
    struct list members;
    struct topic_entry *entry;
    struct list link; /* of a query */
};

/* A registration has one for each of its topics. */
struct place {
    struct list link;
    struct resource *registration;
};

void registration_index_fini(struct registration_index *index)
{
    map_fini(&index->owners, NULL);
    map_fini(&index->places, NULL);
}

static size_t place_count(const struct resource *registration)
{
    return registration->filter->topic_count ? registration->filter->topic_count : 1;
}

static const char *group_key(const struct compiled_filter *filter, size_t part)
{
    return filter->topic_count ? topic_expression_canonical(filter->topics[part]) : ANY_TOPIC;
}

static struct registration_group *group_of(struct owner *owner, const struct compiled_filter *filter,
                                           size_t part)
{
    struct registration_group *group = map_get_text(&owner->groups, group_key(filter, part));

    if (group)
        return group;
    group = memory_new(sizeof *group);
    list_init(&group->members);
    list_init(&group->link);
    map_put_text(&owner->groups, group_key(filter, part), group);
    if (filter->topic_count && topic_expression_is_query(filter->topics[part]))
        list_append(&owner->queries, &group->link);
    else if (filter->topic_count)
        group->entry = topic_index_add(owner->by_topic, filter->topics[part], group);
    return group;
}

void registration_index_add(struct registration_index *index, struct resource *registration)
{
    if (!registration->owner || registration->filter->broken)
        return;
    struct owner *owner = map_get_text(&index->owners, registration->owner);
    struct place *places = memory_array(place_count(registration), sizeof *places);

    if (!owner) {
        owner = memory_new(sizeof *owner);
        owner->by_topic = topic_index_new();
        list_init(&owner->queries);
        map_put_text(&index->owners, registration->owner, owner);
    }
    for (size_t i = 0; i < place_count(registration); i++) {
        places[i].registration = registration;
        list_append(&group_of(owner, registration->filter, i)->members, &places[i].link);
    }
    map_put_text(&index->places, registration->id, places);
}

void registration_index_remove(struct registration_index *index, const struct resource *registration)
{
    struct place *places = map_remove_text(&index->places, registration->id);

    if (!places)
        return;
    struct owner *owner = map_get_text(&index->owners, registration->owner);
    for (size_t i = 0; i < place_count(registration); i++) {
        struct registration_group *group = group_of(owner, registration->filter, i);

        list_remove(&places[i].link);
        if (!list_empty(&group->members))
            continue;
        topic_index_remove(owner->by_topic, group->entry);
        list_remove(&group->link);
        free(map_remove_text(&owner->groups, group_key(registration->filter, i)));
    }
    free(places);
    if (owner->groups.count)
        return;
    map_fini(&owner->groups, NULL);
    topic_index_free(owner->by_topic);
    free(map_remove_text(&index->owners, registration->owner));
}

/* One that has expired stays only until its end is committed. */
static struct resource *living_member(const struct registration_group *group, int64_t now)
{
    LIST_EACH (link, &group->members)
        if (CONTAINER_OF(link, struct place, link)->registration->expires > now)
            return CONTAINER_OF(link, struct place, link)->registration;
    return NULL;
}

struct walk {
    struct registration_search *search;
    const struct owner *owner;
};

static void visit_group(void *group, void *context)
{
    struct registration_search *search = context;

    search->found = search->found || living_member(group, search->now);
}

static void visit_name(const char *topic, void *context)
{
    const struct walk *walk = context;

    if (!walk->search->found)
        topic_index_match(walk->owner->by_topic, topic, visit_group, walk->search);
}

void registration_index_search(const struct registration_index *index, struct registration_search *search)
{
    struct walk walk = {search, search->owner ? map_get_text(&index->owners, search->owner) : NULL};
    size_t capacity = 0;

    if (!walk.owner)
        return;
    const struct registration_group *anywhere = map_get_text(&walk.owner->groups, ANY_TOPIC);
    search->found = anywhere && living_member(anywhere, search->now);
    if (!search->topic)
        return;
    visit_name(search->topic, &walk);
    if (!search->found)
        topic_tree_each_alias_of(search->tree, search->topic, visit_name, &walk);
    if (search->found)
        return;
    LIST_EACH (link, &walk.owner->queries) {
        struct resource *member =
            living_member(CONTAINER_OF(link, struct registration_group, link), search->now);

        if (!member)
            continue;
        search->queries =
            memory_reserve(search->queries, &capacity, search->query_count + 1, sizeof(struct resource *));
        search->queries[search->query_count++] = resource_ref(member);
    }
}
