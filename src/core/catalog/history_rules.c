#include "core/catalog/history_rules.h"

#include "base/memory.h"
#include "core/catalog/catalog.h"
#include "core/history.h"

#include <stdlib.h>
#include <string.h>

void history_rules_fini(struct history_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        topic_expression_unref(rules->topics[i]);
    free((void *)rules->topics);
    free(rules->ids);
}

void history_rules_replace(struct catalog *catalog, const struct history_rule *rules, size_t count)
{
    struct history_rules *kept = &catalog->histories;
    struct store_history_limits *limits = memory_array(count, sizeof *limits);

    catalog_write(catalog);
    history_rules_fini(kept);
    kept->topics = memory_array(count, sizeof(struct topic_expression *));
    kept->ids = memory_array(count, sizeof *kept->ids);
    for (size_t i = 0; i < count; i++) {
        kept->topics[i] = topic_expression_ref(rules[i].topics);
        kept->ids[i] = stable_hash(rules[i].name, strlen(rules[i].name)) | 1;
        limits[i] = (struct store_history_limits){kept->ids[i], rules[i].keep, rules[i].max_bytes};
    }
    kept->count = count;
    catalog_unlock(catalog);
    store_limit_histories(catalog->wiring->store, limits, count);
    free(limits);
}

uint64_t history_rules_find(struct catalog *catalog, const char *topic)
{
    const struct history_rules *rules = &catalog->histories;
    uint64_t history = 0;

    if (!rules->count)
        return 0;
    catalog_read(catalog);
    for (size_t i = 0; !history && i < rules->count; i++)
        if (topic_expression_matches(rules->topics[i], topic))
            history = rules->ids[i];
    catalog_unlock(catalog);
    return history;
}

struct history_scope history_rules_scope(struct catalog *catalog, const struct compiled_filter *filter)
{
    const struct history_rules *rules = &catalog->histories;

    catalog_read(catalog);
    size_t count = rules->count;
    struct history_scope scope = {.histories = memory_array(count, sizeof *scope.histories)};
    bool *is_out = memory_array(count, sizeof *is_out);
    for (size_t part = 0; part < filter->topic_count; part++) {
        struct topic_expression *topics = topic_tree_expand(catalog->definitions->tree, filter->topics[part]);
        const char *key = topic_expression_key(topics);

        if (key)
            scope.topic_hash = stable_hash(key, strlen(key));
        for (size_t i = 0; i < count; i++)
            is_out[i] |= !topic_expression_overlaps(topics, rules->topics[i]);
        topic_expression_unref(topics);
    }
    for (size_t i = 0; i < count; i++)
        if (!is_out[i])
            scope.histories[scope.count++] = rules->ids[i];
    catalog_unlock(catalog);
    free(is_out);
    return scope;
}
