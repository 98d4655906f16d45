#include "core/catalog/router.h"

#include "core/catalog/broker_properties.h"
#include "core/catalog/topic_definitions.h"
#include "filter/index.h"

#include <stdlib.h>

struct group {
    struct compiled_filter *filter;   /* of its first member; the selector is not the group's */
    struct topic_expression **topics; /* those of the filter, expanded */
    struct topic_entry *entry;
    struct list link; /* when it has no topic */
    struct selector_index *members;
    struct precondition_cache precondition;
};

struct search {
    const struct router *router;
    struct routing *routing;
    bool precondition_unjudged;
};

void router_init(struct router *router)
{
    *router = (struct router){.by_topic = topic_index_new()};
    list_init(&router->anywhere);
}

void router_fini(struct router *router)
{
    map_fini(&router->groups, NULL);
    map_fini(&router->by_type, free);
    topic_index_free(router->by_topic);
}

static void append_key_part(struct buffer *key, char kind, const char *text)
{
    buffer_append_byte(key, kind);
    buffer_append_text(key, text);
    buffer_append_byte(key, '\0');
}

static struct buffer group_key(const struct compiled_filter *compiled)
{
    struct buffer key = {0};

    for (size_t i = 0; i < compiled->topic_count; i++)
        append_key_part(&key, 't', topic_expression_canonical(compiled->topics[i]));
    for (size_t i = 0; i < compiled->label_count; i++)
        append_key_part(&key, (char)('0' + compiled->labels[i].kind), compiled->labels[i].text);
    if (compiled->precondition)
        append_key_part(&key, 'p', selector_canonical(compiled->precondition));
    return key;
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
    for (size_t i = 0; i < group->filter->topic_count; i++)
        group->topics[i] = topic_tree_expand(tree, group->filter->topics[i]);
    if (group->filter->topic_count)
        group->entry = topic_index_add(router->by_topic, group->topics[0], group);
    else
        list_append(list_without_topic(router, group->filter), &group->link);
}

static void unfile_group(struct router *router, struct group *group)
{
    topic_index_remove(router->by_topic, group->entry);
    list_remove(&group->link);
    for (size_t i = 0; i < group->filter->topic_count; i++)
        topic_expression_unref(group->topics[i]);
}

void router_refile(struct router *router, const struct topic_tree *tree)
{
    MAP_EACH (entry, &router->groups) {
        unfile_group(router, entry->value);
        file_group(router, tree, entry->value);
    }
}

/* A suspended subscription is filed without its selector, so that what it misses can be counted. */
static const struct selector *filed_selector(const struct resource *subscription)
{
    return subscription->suspended ? NULL : subscription->filter->selector;
}

void router_add(struct router *router, const struct topic_tree *tree, struct resource_state *state)
{
    struct compiled_filter *compiled = state->current->filter;

    if (compiled->broken)
        return;
    struct buffer key = group_key(compiled);
    struct group *group = map_get(&router->groups, key.data, key.size);
    if (!group) {
        group = memory_new(sizeof *group);
        group->filter = compiled_filter_ref(compiled);
        group->topics = memory_array(compiled->topic_count, sizeof(struct topic_expression *));
        group->members = selector_index_new();
        list_init(&group->link);
        file_group(router, tree, group);
        map_put(&router->groups, key.data, key.size, group);
    }
    buffer_fini(&key);
    router->unindexed -= selector_index_unindexed(group->members);
    selector_index_add(group->members, filed_selector(state->current), state);
    router->unindexed += selector_index_unindexed(group->members);
    state->group = group;
}

void router_remove(struct router *router, struct resource_state *state)
{
    struct group *group = state->group;

    if (!group)
        return;
    state->group = NULL;
    router->unindexed -= selector_index_unindexed(group->members);
    selector_index_remove(group->members, filed_selector(state->current), state);
    router->unindexed += selector_index_unindexed(group->members);
    if (selector_index_count(group->members))
        return;

    struct buffer key = group_key(group->filter);
    map_remove(&router->groups, key.data, key.size);
    buffer_fini(&key);
    unfile_group(router, group);
    selector_index_free(group->members);
    compiled_filter_unref(group->filter);
    free(group->topics);
    free(group);
}

static bool labels_hold(const struct compiled_filter *compiled, const struct routing *routing)
{
    for (size_t i = 0; i < compiled->label_count; i++)
        if (!label_holds(&compiled->labels[i], routing->message, routing->event, routing->definitions->types))
            return false;
    return true;
}

static void visit_member(void *state, enum filter_result result, void *context)
{
    struct search *search = context;

    search->routing->visit(search->routing, state, result == FILTER_OVERRAN || search->precondition_unjudged);
}

static void visit_group(void *value, void *context)
{
    struct group *group = value;
    struct search *search = context;
    struct routing *routing = search->routing;
    const struct compiled_filter *compiled = group->filter;
    enum filter_result result = FILTER_TRUE;

    for (size_t i = 1; i < compiled->topic_count; i++)
        if (!topic_tree_selects(routing->definitions->tree, group->topics[i], routing->message->parts.topic))
            return;
    if (!labels_hold(compiled, routing))
        return;
    if (compiled->precondition)
        result = broker_properties_judge(routing->properties, compiled->precondition, routing->evaluator,
                                         &group->precondition);
    search->precondition_unjudged = result == FILTER_OVERRAN;
    if (result != FILTER_FALSE)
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
    if (topic)
        topic_index_match(router->by_topic, routing->definitions->tree, topic, visit_group, &search);
    if (topic && topic_key_is_system(topic))
        return;
    if (router->by_type.count)
        event_types_of(routing->definitions->types, routing->event, visit_type, &search);
    visit_list(&router->anywhere, &search);
}

bool router_topics_hold(const struct compiled_filter *compiled, const struct topic_tree *tree,
                        const char *topic)
{
    bool hold =
        !compiled->broken && (compiled->topic_count ? topic != NULL : !topic || !topic_key_is_system(topic));

    for (size_t i = 0; hold && i < compiled->topic_count; i++) {
        struct topic_expression *expanded = topic_tree_expand(tree, compiled->topics[i]);

        hold = topic_tree_selects(tree, expanded, topic);
        topic_expression_unref(expanded);
    }
    return hold;
}

enum filter_result router_judge(const struct compiled_filter *compiled, struct routing *routing)
{
    enum filter_result precondition = FILTER_TRUE;
    enum filter_result selector = FILTER_TRUE;

    if (!router_topics_hold(compiled, routing->definitions->tree, routing->message->parts.topic) ||
        !labels_hold(compiled, routing))
        return FILTER_FALSE;
    if (compiled->precondition)
        precondition =
            broker_properties_judge(routing->properties, compiled->precondition, routing->evaluator, NULL);
    if (compiled->selector && precondition != FILTER_FALSE)
        selector = selector_evaluate(compiled->selector, routing->evaluator, routing->event, BUDGET_INLINE);
    return selector == FILTER_TRUE || precondition == FILTER_FALSE ? precondition : selector;
}
