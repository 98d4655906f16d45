#include "link/feed_table.h"

#include "base/memory.h"
#include "base/text.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    SHOWN_ID_DIGITS = 8 /* a registration's id is a secret */
};

/* One source, across the changes of its definition. */
struct entry {
    struct source *source;
    struct peer_status *status;
    struct map states; /* of its feeds: keys to `enum peer_state *` */
};

struct feed_table {
    const struct module_wiring *wiring;
    pthread_mutex_t lock;
    struct map feeds;   /* keys to feeds, each with a reference to its source */
    struct map entries; /* titles to entries */
};

static const struct peer_kind link_kind = {
    .name = RECORD_LINK,
    .up_event = "LinkUp",
    .down_event = "LinkDown",
    .down_words = " is down, and is being retried: ",
    .received = "received",
    .refused = "refused",
};

static const struct peer_kind publisher_kind = {
    .name = SOURCE_PUBLISHER,
    .down_words = " is down, and is being retried: ",
    .received = "received",
    .refused = "refused",
};

struct feed_table *feed_table_new(const struct module_wiring *wiring)
{
    struct feed_table *table = memory_new(sizeof *table);

    table->wiring = wiring;
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

static void release_feed(void *feed)
{
    source_unref(((struct feed *)feed)->source);
}

static void entry_free(void *value)
{
    struct entry *entry = value;

    source_unref(entry->source);
    peer_status_free(entry->status);
    map_fini(&entry->states, free);
    free(entry);
}

void feed_table_free(struct feed_table *table)
{
    map_fini(&table->feeds, release_feed);
    map_fini(&table->entries, entry_free);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

static json_t *describe(const struct source *source)
{
    static const char *const shown[] = {"topics", "selector", "where", "mode", "on_demand", "soap_action"};
    json_t *description =
        json_pack("{ss sb}", "url", source->endpoint.address, "configured", source->configured);

    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const json_t *value = json_object_get(source->record, shown[i]);
        json_object_set_new(description, shown[i], value ? json_deep_copy(value) : json_null());
    }
    return description;
}

/* Takes the entry to the state of its feeds. */
static void update_state(const struct feed_table *table, struct entry *entry)
{
    enum peer_state before = peer_status_state(entry->status);
    enum peer_state now = PEER_NOT_DRIVEN;

    MAP_EACH (each, &entry->states)
        now = MAX(now, *(enum peer_state *)each->value);
    if (!entry->source->registration)
        metrics_add(table->wiring->metrics, METRIC_LINKS_DOWN, (now == PEER_DOWN) - (before == PEER_DOWN));
    peer_status_enter(entry->status, now, now == PEER_IDLE ? ", and waits for demand" : NULL);
}

static void enter_source(struct feed_table *table, struct source *source)
{
    struct entry *entry = map_get_text(&table->entries, source->title);

    if (!entry) {
        entry = memory_new(sizeof *entry);
        entry->status =
            peer_status_new(table->wiring, source->registration ? &publisher_kind : &link_kind, source->name);
        map_put_text(&table->entries, source->title, entry);
    }
    if (entry->source == source)
        return;
    source_unref(entry->source);
    entry->source = source_ref(source);

    char *title = text_format("%s %.*s (%s)", source->kind, source->registration ? SHOWN_ID_DIGITS : INT_MAX,
                              source->name, source->url->authority);
    peer_status_describe_take(entry->status, title, describe(source));
    peer_status_show(entry->status);
    free(title);
}

void feed_table_set_feeds(struct feed_table *table, const struct map *feeds)
{
    struct map titles = {0};

    pthread_mutex_lock(&table->lock);
    map_fini(&table->feeds, release_feed);
    MAP_EACH (each, feeds) {
        struct feed *feed = each->value;

        map_put_text(&titles, feed->source->title, source_ref(feed->source));
        map_put_text(&table->feeds, feed->key, feed);
        enter_source(table, feed->source);
    }
    MAP_EACH (each, &table->entries) {
        struct entry *entry = each->value;

        if (map_get_text(&titles, each->key))
            continue;
        map_fini(&entry->states, free);
        update_state(table, entry);
        entry_free(map_remove_text(&table->entries, each->key));
    }
    pthread_mutex_unlock(&table->lock);
    map_fini(&titles, NULL);
}

const struct feed *feed_table_find(struct feed_table *table, const char *key)
{
    pthread_mutex_lock(&table->lock);
    const struct feed *feed = map_get_text(&table->feeds, key);
    if (feed)
        source_ref(feed->source);
    pthread_mutex_unlock(&table->lock);
    return feed;
}

void feed_table_report(struct feed_table *table, const char *key, enum peer_state state,
                       const struct error *cause)
{
    pthread_mutex_lock(&table->lock);
    struct entry *entry = map_get_text(&table->entries, feed_key_title(key));
    if (entry) {
        free(state == PEER_NOT_DRIVEN ? map_remove_text(&entry->states, key)
                                      : map_put_text(&entry->states, key, memory_copy(&state, sizeof state)));
        if (state == PEER_DOWN)
            peer_status_note_error(entry->status, cause);
        update_state(table, entry);
    }
    pthread_mutex_unlock(&table->lock);
}

void feed_table_count_received(struct feed_table *table, const struct source *source, size_t count)
{
    metrics_add(table->wiring->metrics, METRIC_LINK_MESSAGES_RECEIVED, (int64_t)count);
    pthread_mutex_lock(&table->lock);
    struct entry *entry = map_get_text(&table->entries, source->title);
    if (entry)
        peer_status_count(entry->status, count, 0);
    pthread_mutex_unlock(&table->lock);
}

void feed_table_count_refused(struct feed_table *table, const struct source *source,
                              const struct error *cause)
{
    metrics_add(table->wiring->metrics, METRIC_LINK_MESSAGES_REFUSED, 1);
    pthread_mutex_lock(&table->lock);
    struct entry *entry = map_get_text(&table->entries, source->title);
    if (entry) {
        struct error refusal = *cause;

        error_prefix(&refusal, "a message was refused: ");
        peer_status_note_error(entry->status, &refusal);
        peer_status_count(entry->status, 0, 1);
        peer_status_warn(entry->status, " sent a message that is refused and dropped: ", cause->text);
    }
    pthread_mutex_unlock(&table->lock);
}
