#include "link/board.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    REFUSAL_LOG_INTERVAL = 60000,
    SHOWN_ID_DIGITS = 8 /* a registration's id is a secret */
};

/* One source, across the changes of its definition. */
struct entry {
    struct source *source;
    json_t *description;
    enum condition condition;
    int64_t since;
    struct error last_error;
    int64_t last_error_time;
    enum error_code logged_cause;
    int64_t received;
    int64_t refused;
    struct log_gate refusals;
    struct map conditions; /* of its feeds: keys to `enum condition *` */
};

struct board {
    const struct module_wiring *wiring;
    pthread_mutex_t lock;
    struct map feeds;   /* keys to feeds, each with a reference to its source */
    struct map entries; /* titles to entries */
};

static const char *const condition_names[] = {"", "idle", "up", "connecting", "down"};

struct board *board_new(const struct module_wiring *wiring)
{
    struct board *board = memory_new(sizeof *board);

    board->wiring = wiring;
    pthread_mutex_init(&board->lock, NULL);
    return board;
}

static void release_feed(void *feed)
{
    source_unref(((struct feed *)feed)->source);
}

static void entry_free(void *value)
{
    struct entry *entry = value;

    source_unref(entry->source);
    json_decref(entry->description);
    map_fini(&entry->conditions, free);
    free(entry);
}

void board_free(struct board *board)
{
    map_fini(&board->feeds, release_feed);
    map_fini(&board->entries, entry_free);
    pthread_mutex_destroy(&board->lock);
    free(board);
}

static json_t *describe(const struct source *source)
{
    static const char *const shown[] = {"topics", "selector", "where", "mode", "on_demand"};
    json_t *description =
        json_pack("{ss sb}", "url", source->endpoint.address, "configured", source->configured);

    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        const json_t *value = json_object_get(source->record, shown[i]);
        json_object_set_new(description, shown[i], value ? json_deep_copy(value) : json_null());
    }
    return description;
}

static void show(const struct board *board, const struct entry *entry)
{
    json_t *status = NULL;

    if (entry->condition != CONDITION_NONE) {
        bool failed = entry->last_error_time != 0;
        status = json_pack("{ss sI so? so? sI sI}", "state", condition_names[entry->condition], "since",
                           (json_int_t)entry->since, "last_error",
                           failed ? json_string(entry->last_error.text) : NULL, "last_error_time",
                           failed ? json_integer(entry->last_error_time) : NULL, "received",
                           (json_int_t)entry->received, "refused", (json_int_t)entry->refused);
        json_object_update(status, entry->description);
    }
    broker_set_status_take(board->wiring->broker, entry->source->kind, entry->source->name, status);
}

static void log_about(enum log_level level, const struct source *source, const char *event,
                      const char *detail)
{
    log_write(level, "%s %.*s (%s) %s%s", source->kind, source->registration ? SHOWN_ID_DIGITS : INT_MAX,
              source->name, source->url->authority, event, detail);
}

static void announce(const struct board *board, const struct source *source, const char *event,
                     const char *reason)
{
    if (!source->registration)
        broker_announce(
            board->wiring->broker, event,
            (const char *[]){"name", source->name, "url", source->endpoint.address, "reason", reason, NULL});
}

static bool is_working(enum condition condition)
{
    return condition == CONDITION_UP || condition == CONDITION_IDLE;
}

/* Takes the entry to the condition of its feeds. */
static void settle(const struct board *board, struct entry *entry)
{
    enum condition before = entry->condition;
    enum condition now = CONDITION_NONE;

    MAP_EACH (each, &entry->conditions)
        now = MAX(now, *(enum condition *)each->value);
    if (now == CONDITION_DOWN && (before != now || entry->logged_cause != entry->last_error.code)) {
        log_about(LOG_LEVEL_WARNING, entry->source,
                  "is down, and is being retried: ", entry->last_error.text);
        entry->logged_cause = entry->last_error.code;
    }
    if (now == CONDITION_DOWN && before != now)
        announce(board, entry->source, "LinkDown", entry->last_error.text);
    if (is_working(now) && !is_working(before)) {
        log_about(LOG_LEVEL_INFO, entry->source, "is up",
                  now == CONDITION_IDLE ? ", and waits for demand" : "");
        announce(board, entry->source, "LinkUp", NULL);
    }
    if (!entry->source->registration)
        metrics_add(board->wiring->metrics, METRIC_LINKS_DOWN,
                    (now == CONDITION_DOWN) - (before == CONDITION_DOWN));
    if (now != before)
        entry->since = clock_wall(board->wiring->clock);
    entry->condition = now;
    show(board, entry);
}

static void enter_source(struct board *board, struct source *source)
{
    struct entry *entry = map_get_text(&board->entries, source->title);

    if (!entry) {
        entry = memory_new(sizeof *entry);
        map_put_text(&board->entries, source->title, entry);
    }
    if (entry->source == source)
        return;
    source_unref(entry->source);
    json_decref(entry->description);
    entry->source = source_ref(source);
    entry->description = describe(source);
    show(board, entry);
}

void board_set_feeds(struct board *board, const struct map *feeds)
{
    struct map titles = {0};

    pthread_mutex_lock(&board->lock);
    map_fini(&board->feeds, release_feed);
    MAP_EACH (each, feeds) {
        struct feed *feed = each->value;

        map_put_text(&titles, feed->source->title, source_ref(feed->source));
        map_put_text(&board->feeds, feed->key, feed);
        enter_source(board, feed->source);
    }
    MAP_EACH (each, &board->entries) {
        struct entry *entry = each->value;

        if (map_get_text(&titles, each->key))
            continue;
        map_fini(&entry->conditions, free);
        settle(board, entry);
        entry_free(map_remove_text(&board->entries, each->key));
    }
    pthread_mutex_unlock(&board->lock);
    map_fini(&titles, NULL);
}

const struct feed *board_find(struct board *board, const char *key)
{
    pthread_mutex_lock(&board->lock);
    const struct feed *feed = map_get_text(&board->feeds, key);
    if (feed)
        source_ref(feed->source);
    pthread_mutex_unlock(&board->lock);
    return feed;
}

static void note_error(const struct board *board, struct entry *entry, const struct error *cause)
{
    entry->last_error = *cause;
    entry->last_error_time = clock_wall(board->wiring->clock);
}

void board_report(struct board *board, const char *key, enum condition condition, const struct error *cause)
{
    pthread_mutex_lock(&board->lock);
    struct entry *entry = map_get_text(&board->entries, feed_key_title(key));
    if (entry) {
        free(condition == CONDITION_NONE
                 ? map_remove_text(&entry->conditions, key)
                 : map_put_text(&entry->conditions, key, memory_copy(&condition, sizeof condition)));
        if (condition == CONDITION_DOWN)
            note_error(board, entry, cause);
        settle(board, entry);
    }
    pthread_mutex_unlock(&board->lock);
}

void board_count_received(struct board *board, const struct source *source, size_t count)
{
    metrics_add(board->wiring->metrics, METRIC_LINK_MESSAGES_RECEIVED, (int64_t)count);
    pthread_mutex_lock(&board->lock);
    struct entry *entry = map_get_text(&board->entries, source->title);
    if (entry) {
        entry->received += (int64_t)count;
        show(board, entry);
    }
    pthread_mutex_unlock(&board->lock);
}

void board_count_refused(struct board *board, const struct source *source, const struct error *cause)
{
    metrics_add(board->wiring->metrics, METRIC_LINK_MESSAGES_REFUSED, 1);
    pthread_mutex_lock(&board->lock);
    struct entry *entry = map_get_text(&board->entries, source->title);
    if (entry) {
        entry->refused++;
        note_error(board, entry, cause);
        error_prefix(&entry->last_error, "a message was refused: ");
        if (log_gate_pass(&entry->refusals, REFUSAL_LOG_INTERVAL))
            log_about(LOG_LEVEL_WARNING, source, "sent a message that is refused and dropped: ", cause->text);
        show(board, entry);
    }
    pthread_mutex_unlock(&board->lock);
}
