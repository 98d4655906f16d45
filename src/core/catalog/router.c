/* All that is evaluated here runs under the catalog's lock, so it shares one small budget for each message:
 * selectors, preconditions, and XPath topic expressions (queries). What does not fit is reported as deferred.
 * A query sees only the topics that its owner may, so the members of a group with one have the same owner. */
#include "core/catalog/router.h"

#include "base/text.h"
#include "core/catalog/catalog.h"
#include "filter/index.h"
#include "filter/meter.h"

#include <stdlib.h>
#include <string.h>

enum {
    GROUPS_IN_STEP = 512
};

struct group {
    struct hash_link by_key;
    struct compiled_filter *filter; /* of its first member; the selector is not the group's */
    char *owner;                    /* if it has a query */
    struct topic_entry *entry;
    struct list link;               /* when it is not in the index */
    struct topic_entry *next_entry; /* while it is moving */
    struct list moving;
    struct resource_state *plain_member; /* one without a selector; most groups have no other */
    struct selector_index *members;      /* the others; NULL until there is one */
    struct precondition_cache precondition;
    size_t indexed;                    /* the one of `topics` that it is in the index under, or their count */
    struct topic_expression *topics[]; /* those of the filter, expanded; NULL for a query */
};

struct search {
    const struct router *router;
    struct routing *routing;
    bool group_deferred;
};

void router_init(struct router *router)
{
    *router = (struct router){.by_topic = topic_index_new()};
    list_init(&router->queries);
    list_init(&router->anywhere);
    list_init(&router->moving);
}

void router_fini(struct router *router)
{
    hash_table_fini(&router->groups);
    map_fini(&router->by_type, free);
    topic_index_free(router->by_topic);
}

static void append_key_part(struct buffer *key, char kind, const char *text)
{
    buffer_append_byte(key, kind);
    buffer_append_text(key, text);
    buffer_append_byte(key, '\0');
}

static struct buffer group_key(const struct compiled_filter *compiled, const char *owner)
{
    struct buffer key = {0};

    for (size_t i = 0; i < compiled->topic_count; i++)
        append_key_part(&key, 't', topic_expression_canonical(compiled->topics[i]));
    for (size_t i = 0; i < compiled->label_count; i++)
        append_key_part(&key, (char)('0' + compiled->labels[i].kind), compiled->labels[i].text);
    if (compiled->precondition)
        append_key_part(&key, 'p', selector_canonical(compiled->precondition));
    if (compiled->has_query && owner)
        append_key_part(&key, 'o', owner);
    return key;
}

static struct group *find_group(const struct router *router, const struct buffer *key)
{
    HASH_EACH_WITH (link, &router->groups, hash_bytes(key->data, key->size)) {
        struct group *group = CONTAINER_OF(link, struct group, by_key);
        struct buffer its_key = group_key(group->filter, group->owner);
        bool same =
            its_key.size == key->size && memcmp(buffer_text(&its_key), buffer_text(key), key->size) == 0;

        buffer_fini(&its_key);
        if (same)
            return group;
    }
    return NULL;
}

static struct list *list_without_topic(struct router *router, const struct compiled_filter *compiled)
{
    for (size_t i = 0; i < compiled->label_count; i++) {
        if (compiled->labels[i].kind != LABEL_TYPE)
            continue;
        struct list *list = map_get_text(&router->by_type, compiled->labels[i].text);
        if (!list) {
            list = memory_new(sizeof *list);
            list_init(list);
            map_put_text(&router->by_type, compiled->labels[i].text, list);
        }
        return list;
    }
    return &router->anywhere;
}

static void file_group(struct router *router, const struct topic_tree *tree, struct group *group)
{
    const struct compiled_filter *compiled = group->filter;

    group->indexed = compiled->topic_count;
    for (size_t i = compiled->topic_count; i-- > 0;) {
        if (topic_expression_is_query(compiled->topics[i]))
            continue;
        group->topics[i] = topic_tree_expand(tree, compiled->topics[i]);
        group->indexed = i;
    }
    if (group->indexed < compiled->topic_count)
        group->entry = topic_index_add(router->by_topic, group->topics[group->indexed], group);
    else if (compiled->topic_count)
        list_append(&router->queries, &group->link);
    else
        list_append(list_without_topic(router, group->filter), &group->link);
}

static void unfile_group(struct router *router, struct group *group)
{
    topic_index_remove(router->by_topic, group->entry);
    topic_index_remove(router->by_topic, group->next_entry);
    group->next_entry = NULL;
    list_remove(&group->link);
    list_remove(&group->moving);
    for (size_t i = 0; i < group->filter->topic_count; i++)
        topic_expression_unref(group->topics[i]);
}

static bool changes_meaning(const struct group *group, const struct topic_tree *tree)
{
    bool changes = false;

    for (size_t i = 0; !changes && i < group->filter->topic_count; i++) {
        struct topic_expression *next =
            group->topics[i] ? topic_tree_expand(tree, group->filter->topics[i]) : NULL;

        changes = next != group->topics[i] &&
                  !text_equal(topic_expression_canonical(next), topic_expression_canonical(group->topics[i]));
        topic_expression_unref(next);
    }
    return changes;
}

static void prepare_group(struct router *router, struct group *group)
{
    if (group->next_entry || !changes_meaning(group, router->next_tree))
        return;
    struct topic_expression *next =
        topic_tree_expand(router->next_tree, group->filter->topics[group->indexed]);

    group->next_entry = topic_index_add(router->by_topic, next, group);
    list_append(&router->moving, &group->moving);
    topic_expression_unref(next);
}

static void prepare_entry(struct hash_link *link, void *router)
{
    prepare_group(router, CONTAINER_OF(link, struct group, by_key));
}

bool router_prepare_step(struct router *router, const struct topic_tree *next_tree, size_t *cursor)
{
    router->next_tree = next_tree;
    return hash_table_scan(&router->groups, cursor, GROUPS_IN_STEP, prepare_entry, router);
}

void router_switch(struct router *router)
{
    router->next_tree = NULL;
}

bool router_finish_step(struct router *router, const struct topic_tree *tree)
{
    for (int left = GROUPS_IN_STEP; left && !list_empty(&router->moving); left--) {
        struct group *group = CONTAINER_OF(router->moving.next, struct group, moving);

        unfile_group(router, group);
        file_group(router, tree, group);
    }
    return !list_empty(&router->moving);
}

/* A suspended subscription is filed without its selector, so that what it misses can be counted. */
static const struct selector *filed_selector(const struct resource *subscription)
{
    return subscription->suspended ? NULL : subscription->filter->selector;
}

static struct group *open_group(struct router *router, const struct topic_tree *tree,
                                const struct resource *subscription)
{
    struct compiled_filter *compiled = subscription->filter;
    struct buffer key = group_key(compiled, subscription->owner);
    struct group *group = find_group(router, &key);

    if (!group) {
        group = memory_new(sizeof *group + compiled->topic_count * sizeof(struct topic_expression *));
        group->filter = compiled_filter_ref(compiled);
        group->owner = compiled->has_query ? text_duplicate(subscription->owner) : NULL;
        list_init(&group->link);
        list_init(&group->moving);
        file_group(router, tree, group);
        if (router->next_tree)
            prepare_group(router, group);
        hash_table_add(&router->groups, &group->by_key, hash_bytes(key.data, key.size));
    }
    buffer_fini(&key);
    return group;
}

void router_add(struct router *router, const struct topic_tree *tree, struct resource_state *state)
{
    if (state->current->filter->broken)
        return;
    struct group *group = state->group = open_group(router, tree, state->current);
    const struct selector *selector = filed_selector(state->current);

    if (!selector && !group->plain_member) {
        group->plain_member = state;
        return;
    }
    if (!group->members)
        group->members = selector_index_new();
    router->unindexed -= selector_index_unindexed(group->members);
    selector_index_add(group->members, selector, state);
    router->unindexed += selector_index_unindexed(group->members);
}

void router_remove(struct router *router, struct resource_state *state)
{
    struct group *group = state->group;

    if (!group)
        return;
    state->group = NULL;
    if (group->plain_member == state) {
        group->plain_member = NULL;
    } else {
        router->unindexed -= selector_index_unindexed(group->members);
        selector_index_remove(group->members, filed_selector(state->current), state);
        router->unindexed += selector_index_unindexed(group->members);
    }
    if (group->plain_member || (group->members && selector_index_count(group->members)))
        return;
    hash_table_remove(&router->groups, &group->by_key);
    unfile_group(router, group);
    selector_index_free(group->members);
    compiled_filter_unref(group->filter);
    free(group->owner);
    free(group);
}

bool router_tree_selects(const struct topic_tree *tree, const struct topic_expression *expression,
                         const char *topic)
{
    struct topic_expression *expanded = topic_tree_expand(tree, expression);
    bool selects = topic_tree_selects(tree, expanded, topic);

    topic_expression_unref(expanded);
    return selects;
}

static enum filter_result result_of(bool holds)
{
    return holds ? FILTER_TRUE : FILTER_FALSE;
}

static enum filter_result both(enum filter_result first, enum filter_result second)
{
    return second == FILTER_TRUE || first == FILTER_FALSE ? first : second;
}

enum filter_result router_evaluate_topic(const struct catalog *catalog,
                                         const struct topic_expression *expression, const char *owner,
                                         const char *topic)
{
    const struct topic_tree *tree = catalog->definitions->tree;

    if (!topic_expression_is_query(expression))
        return result_of(router_tree_selects(tree, expression, topic));
    if (!topic_tree_query_is_local(tree, expression))
        return FILTER_OVERRAN;
    return topic_tree_evaluate(tree, expression, topic, catalog_may_see,
                               &(struct catalog_viewer){catalog, owner});
}

static enum filter_result evaluate_query(const struct topic_expression *query, const char *owner,
                                         struct routing *routing)
{
    const char *topic = routing->message->parts.topic;

    if (topic_key_is_system(topic) && !topic_expression_names_system(query))
        return FILTER_FALSE;
    if (routing->event->inline_work >= routing->catalog->wiring->settings->limits_inline_filter_total_steps)
        return FILTER_OVERRAN;
    int64_t start = meter_thread_time();
    enum filter_result result = router_evaluate_topic(routing->catalog, query, owner, topic);
    event_charge(routing->event, meter_thread_time() - start);
    return result;
}

/* All but the selector and the topic parts that are paths. `cache` may be NULL. */
static enum filter_result evaluate_shared(const struct compiled_filter *compiled, const char *owner,
                                          struct routing *routing, struct precondition_cache *cache)
{
    enum filter_result result = result_of(compiled_filter_labels_hold(
        compiled, routing->message, routing->event, routing->catalog->definitions->types));

    for (size_t i = 0; compiled->has_query && result != FILTER_FALSE && i < compiled->topic_count; i++)
        if (topic_expression_is_query(compiled->topics[i]))
            result = both(result, evaluate_query(compiled->topics[i], owner, routing));
    if (compiled->precondition && result != FILTER_FALSE)
        result =
            both(result, broker_properties_evaluate(&routing->catalog->properties, compiled->precondition,
                                                    routing->evaluator, routing->event, cache));
    return result;
}

static void visit_member(void *state, enum filter_result result, void *context)
{
    struct search *search = context;

    search->routing->visit(search->routing, state, result == FILTER_OVERRAN || search->group_deferred);
}

/* The index has judged one of them, unless the group is moving. */
static bool other_paths_select(const struct group *group, const struct topic_tree *tree, const char *topic)
{
    for (size_t i = group->next_entry ? 0 : group->indexed + 1; i < group->filter->topic_count; i++)
        if (group->topics[i] &&
            !(group->next_entry ? router_tree_selects(tree, group->filter->topics[i], topic)
                                : topic_tree_selects(tree, group->topics[i], topic)))
            return false;
    return true;
}

static void visit_group(void *value, void *context)
{
    struct group *group = value;
    struct search *search = context;
    struct routing *routing = search->routing;

    if (!other_paths_select(group, routing->catalog->definitions->tree, routing->message->parts.topic))
        return;
    enum filter_result result = evaluate_shared(group->filter, group->owner, routing, &group->precondition);
    search->group_deferred = result == FILTER_OVERRAN;
    if (result != FILTER_FALSE && group->plain_member)
        visit_member(group->plain_member, FILTER_TRUE, search);
    if (result != FILTER_FALSE && group->members)
        selector_index_match(group->members, routing->evaluator, routing->event, visit_member, search);
}

static void visit_list(const struct list *groups, struct search *search)
{
    LIST_EACH (link, groups)
        visit_group(CONTAINER_OF(link, struct group, link), search);
}

static void visit_type(const char *name, void *context)
{
    struct search *search = context;
    const struct list *groups = map_get_text(&search->router->by_type, name);

    if (groups)
        visit_list(groups, search);
}

void router_match(const struct router *router, struct routing *routing)
{
    const char *topic = routing->message->parts.topic;
    struct search search = {.router = router, .routing = routing};

    if (!router->groups.count)
        return;
    if (topic) {
        topic_index_match(router->by_topic, topic, visit_group, &search);
        visit_list(&router->queries, &search);
    }
    if (topic && topic_key_is_system(topic))
        return;
    if (router->by_type.count)
        event_types_of(routing->catalog->definitions->types, routing->event, visit_type, &search);
    visit_list(&router->anywhere, &search);
}

enum filter_result router_evaluate(const struct resource *subscription, struct routing *routing)
{
    const struct compiled_filter *compiled = subscription->filter;
    const char *topic = routing->message->parts.topic;

    if (!compiled_filter_can_take(compiled, topic))
        return FILTER_FALSE;
    for (size_t i = 0; i < compiled->topic_count; i++)
        if (!topic_expression_is_query(compiled->topics[i]) &&
            !router_tree_selects(routing->catalog->definitions->tree, compiled->topics[i], topic))
            return FILTER_FALSE;
    enum filter_result result = evaluate_shared(compiled, subscription->owner, routing, NULL);
    if (!compiled->selector || result == FILTER_FALSE)
        return result;
    return both(result,
                selector_evaluate(compiled->selector, routing->evaluator, routing->event, BUDGET_INLINE));
}
