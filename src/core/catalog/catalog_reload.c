/* New topic definitions come into force in steps, each under the write lock. First the topics that were made
 * at run time are added to the new tree, and the subscriptions whose aliases change are filed under both
 * meanings; changes that are applied meanwhile go to both trees. Then the trees are exchanged, which is the
 * one moment at which publishers see a difference. Last, the old meanings are taken out of the routers. */
#include "core/catalog/catalog.h"

#include <sched.h>

enum {
    TOPICS_IN_STEP = 512
};

/* Lets in those who wait for the lock. */
static void end_step(struct catalog *catalog)
{
    catalog_unlock(catalog);
    sched_yield();
    catalog_write(catalog);
}

static void carry_topic(struct map_entry *entry, void *context)
{
    catalog_add_topic(context, entry->key);
}

void catalog_replace_definitions(struct catalog *catalog, struct topic_definitions *definitions)
{
    struct router *const routers[] = {&catalog->stored, &catalog->local};
    size_t cursor = 0;

    catalog_write(catalog);
    struct topic_definitions *previous = catalog->definitions;
    bool has_aliases = topic_tree_has_aliases(previous->tree) || topic_tree_has_aliases(definitions->tree);

    catalog->next_tree = definitions->tree;
    while (map_scan(catalog_kind(catalog, RECORD_TOPIC), &cursor, TOPICS_IN_STEP, carry_topic,
                    definitions->tree))
        end_step(catalog);
    for (size_t i = 0; has_aliases && i < COUNT_OF(routers); i++)
        while (router_prepare_step(routers[i], definitions->tree, &cursor))
            end_step(catalog);

    catalog->definitions = definitions;
    catalog->next_tree = NULL;
    catalog->snapshots.resets++;
    catalog_report(catalog, catalog->wiring->metrics);
    for (size_t i = 0; i < COUNT_OF(routers); i++)
        router_switch(routers[i]);

    for (size_t i = 0; i < COUNT_OF(routers); i++)
        while (router_finish_step(routers[i], definitions->tree))
            end_step(catalog);
    catalog_unlock(catalog);
    topic_definitions_free(previous);
}
