/* A snapshot is made from the present catalog by leaving out the topics whose records are newer than its
 * position, and undoing the later changes of properties (history.h). That also tells the span of positions
 * for which it is right, so one snapshot serves every message between two changes. If no later change was
 * known, the span is open until the catalog's counters move. The document is parsed at first use, and each
 * precondition's result is kept with it. */
#include "core/catalog/catalog_snapshot.h"

#include "base/text.h"
#include "core/catalog/history.h"
#include "topic/listing.h"
#include "xml/document.h"

#include <libxml/xpath.h>
#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SIZE = 32 << 20, /* the last snapshot is kept whatever its size */
    BYTES_PER_SNAPSHOT = 64 << 10,
    BYTES_PER_TOPIC = 1024, /* in the tree and the document */
    BYTES_PER_VALUE_BYTE = 16,
    MOST_RESULTS = 1024
};

struct catalog_snapshot {
    atomic_uint references;
    struct list link; /* under the cache's lock */
    size_t size;

    const struct settings *settings;
    char *owner;
    json_t *values;
    struct topic_tree *tree; /* or NULL */
    struct history_span span;
    uint64_t made_at; /* the catalog's position and counters then */
    uint64_t changes;
    uint64_t resets;

    pthread_mutex_t lock;
    bool parsed;
    xmlDoc *document; /* NULL if a stored property is not XML */
    size_t document_size;
    struct map results; /* from a precondition's canonical text to an enum filter_result */
};

struct moment {
    const struct catalog *catalog;
    uint64_t position;
    struct history_span *span;
};

void catalog_snapshot_unref(struct catalog_snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
        return;
    map_fini(&snapshot->results, free);
    xmlFreeDoc(snapshot->document);
    topic_tree_free(snapshot->tree);
    json_decref(snapshot->values);
    pthread_mutex_destroy(&snapshot->lock);
    free(snapshot->owner);
    free(snapshot);
}

static void release_all(struct list *snapshots)
{
    LIST_EACH (link, snapshots)
        catalog_snapshot_unref(CONTAINER_OF(link, struct catalog_snapshot, link));
}

void snapshot_cache_init(struct snapshot_cache *cache)
{
    *cache = (struct snapshot_cache){0};
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->snapshots);
}

void snapshot_cache_fini(struct snapshot_cache *cache)
{
    release_all(&cache->snapshots);
    pthread_mutex_destroy(&cache->lock);
}

static uint64_t count_changes(const struct catalog *catalog, bool with_topics)
{
    return catalog->properties.changes + (with_topics ? catalog->snapshots.topic_additions : 0);
}

static bool is_right_at(const struct catalog_snapshot *snapshot, const struct catalog *catalog,
                        uint64_t position)
{
    if (snapshot->resets != catalog->snapshots.resets || position < snapshot->span.from ||
        position >= snapshot->span.until)
        return false;
    return position <= snapshot->made_at ||
           snapshot->changes == count_changes(catalog, snapshot->tree != NULL);
}

static struct catalog_snapshot *find(struct catalog *catalog, uint64_t position, const char *owner,
                                     bool with_topics)
{
    struct snapshot_cache *cache = &catalog->snapshots;
    struct catalog_snapshot *found = NULL;

    pthread_mutex_lock(&cache->lock);
    for (struct list *link = cache->snapshots.previous; !found && link != &cache->snapshots;
         link = link->previous) {
        struct catalog_snapshot *snapshot = CONTAINER_OF(link, struct catalog_snapshot, link);

        if ((snapshot->tree != NULL) == with_topics && (!with_topics || text_equal(snapshot->owner, owner)) &&
            is_right_at(snapshot, catalog, position))
            found = snapshot;
    }
    if (found) {
        atomic_fetch_add(&found->references, 1);
        list_remove(&found->link);
        list_append(&cache->snapshots, &found->link);
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void keep(struct snapshot_cache *cache, struct catalog_snapshot *snapshot)
{
    const char *name = NULL;
    json_t *value = NULL;
    struct list evicted;

    snapshot->size =
        BYTES_PER_SNAPSHOT + (snapshot->tree ? topic_tree_size(snapshot->tree) * BYTES_PER_TOPIC : 0);
    json_object_foreach (snapshot->values, name, value)
        snapshot->size += json_string_length(value) * BYTES_PER_VALUE_BYTE;
    atomic_fetch_add(&snapshot->references, 1);
    list_init(&evicted);
    pthread_mutex_lock(&cache->lock);
    cache->size += snapshot->size;
    LIST_EACH (link, &cache->snapshots) {
        if (cache->size <= CACHE_SIZE)
            break;
        cache->size -= CONTAINER_OF(link, struct catalog_snapshot, link)->size;
        list_remove(link);
        list_append(&evicted, link);
    }
    list_append(&cache->snapshots, &snapshot->link);
    pthread_mutex_unlock(&cache->lock);
    release_all(&evicted);
}

static bool existed(void *context, const char *topic)
{
    struct moment *moment = context;
    const struct kept_record *record = catalog_record(moment->catalog, RECORD_TOPIC, topic);

    if (record)
        history_span_exclude(moment->span, moment->position, record->version);
    return !record || record->version <= moment->position;
}

struct catalog_snapshot *catalog_snapshot_take(struct catalog *catalog, uint64_t position, const char *owner,
                                               bool with_topics)
{
    struct topic_listing *listing = NULL;

    catalog_read(catalog);
    struct catalog_snapshot *snapshot = find(catalog, position, owner, with_topics);
    if (snapshot) {
        catalog_unlock(catalog);
        return snapshot;
    }
    snapshot = memory_new(sizeof *snapshot);
    snapshot->span.until = UINT64_MAX;
    snapshot->made_at = catalog->position;
    snapshot->changes = count_changes(catalog, with_topics);
    snapshot->resets = catalog->snapshots.resets;
    snapshot->values = history_properties(catalog, position, &snapshot->span);
    if (with_topics)
        listing = topic_listing_new(catalog->definitions->tree, existed,
                                    &(struct moment){catalog, position, &snapshot->span});
    catalog_unlock(catalog);

    atomic_init(&snapshot->references, 1);
    pthread_mutex_init(&snapshot->lock, NULL);
    snapshot->settings = catalog->wiring->settings;
    snapshot->owner = text_duplicate(owner);
    if (listing)
        snapshot->tree =
            topic_listing_build_take(listing, catalog_may_see, &(struct catalog_viewer){catalog, owner});
    keep(&catalog->snapshots, snapshot);
    return snapshot;
}

const struct topic_tree *catalog_snapshot_topics(const struct catalog_snapshot *snapshot)
{
    return snapshot->tree;
}

static void parse(struct catalog_snapshot *snapshot)
{
    struct buffer text = {0};

    broker_properties_render(snapshot->settings, snapshot->values, snapshot->tree, &text);
    snapshot->document = xml_document_parse(text.data, text.size, XML_DOCUMENT_PORTABLE, NULL);
    snapshot->document_size = text.size;
    snapshot->parsed = true;
    if (snapshot->document)
        xmlXPathOrderDocElems(snapshot->document);
    buffer_fini(&text);
}

enum filter_result catalog_snapshot_evaluate(struct catalog_snapshot *snapshot,
                                             const struct selector *precondition, struct evaluator *evaluator,
                                             int64_t now)
{
    const char *key = selector_canonical(precondition);
    struct event event;

    pthread_mutex_lock(&snapshot->lock);
    if (!snapshot->parsed)
        parse(snapshot);
    const enum filter_result *known = map_get_text(&snapshot->results, key);
    enum filter_result result = known ? *known : FILTER_FALSE;
    pthread_mutex_unlock(&snapshot->lock);
    if (known || !snapshot->document)
        return result;

    event_init_document(&event, snapshot->document, snapshot->document_size, now);
    result = selector_evaluate(precondition, evaluator, &event, BUDGET_POOL);
    event_fini(&event);
    pthread_mutex_lock(&snapshot->lock);
    if (snapshot->results.count < MOST_RESULTS && !selector_uses_time(precondition))
        free(map_put_text(&snapshot->results, key, memory_copy(&result, sizeof result)));
    pthread_mutex_unlock(&snapshot->lock);
    return result;
}
