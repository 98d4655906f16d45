/* Which topics have a history. Each call takes the catalog's lock itself. */
#pragma once

#include "core/catalog/compiled_filter.h"

struct catalog;
struct history_rule;

struct history_rules {
    struct topic_expression **topics;
    uint64_t *ids; /* as the store knows them */
    atomic_size_t count;
};

void history_rules_replace(struct catalog *catalog, const struct history_rule *rules, size_t count);
void history_rules_fini(struct history_rules *rules); /* takes no lock */

/* The history that keeps the topic's messages, or 0. */
uint64_t history_rules_find(struct catalog *catalog, const char *topic);

/* Where the messages lie that a filter could match. */
struct history_scope {
    uint64_t *histories; /* for free() */
    size_t count;
    uint64_t topic_hash; /* if it can match only one topic; else 0 */
};

struct history_scope history_rules_scope(struct catalog *catalog, const struct compiled_filter *filter);
