#include "core/topic_quota.h"

#include "base/text.h"

#include <inttypes.h>

static void reserve_step(const char *step, void *context)
{
    struct topic_quota *quota = context;

    if (map_put_text(&quota->coming->steps, step, quota))
        return;
    map_put_text(&quota->steps, step, quota);
    if (quota->usage)
        quota->usage->coming_topics++;
}

static int64_t share_of(const struct usage *usage, const struct broker_wiring *wiring, int64_t size)
{
    const struct settings *settings = wiring->settings;

    if (settings->limits_max_topics_per_user)
        return settings->limits_max_topics_per_user;
    return wiring->has_users ? (settings->limits_max_topics - (size - usage->topics)) * 9 / 10 : INT64_MAX;
}

static bool check(const struct topic_quota *quota, const struct broker_wiring *wiring, int64_t size,
                  struct error *error)
{
    const struct settings *settings = wiring->settings;
    const struct usage *usage = quota->usage;

    if (size + (int64_t)quota->coming->steps.count > settings->limits_max_topics)
        return error_set(error, ERROR_TOO_LARGE,
                         "the topic would be new, and limits.max_topics allows only %" PRId64,
                         settings->limits_max_topics);
    if (usage && usage->topics + usage->coming_topics > share_of(usage, wiring, size))
        return error_set(error, ERROR_TOO_LARGE,
                         "the topic would be new, and limits.max_topics_per_user allows you only %" PRId64,
                         share_of(usage, wiring, size));
    return true;
}

char *topic_quota_reserve(struct topic_quota *quota, struct catalog *catalog, const char *topic,
                          struct error *error)
{
    if (quota->user && !quota->usage) {
        catalog_unlock(catalog);
        quota->usage = catalog_usage(catalog, quota->user);
        catalog_read(catalog);
    }
    const struct topic_tree *tree = catalog->definitions->tree;

    pthread_mutex_lock(&quota->coming->lock);
    topic_tree_each_missing_step(tree, topic, reserve_step, quota);
    bool fits = check(quota, catalog->wiring, (int64_t)topic_tree_size(tree), error);
    pthread_mutex_unlock(&quota->coming->lock);
    if (!fits)
        return NULL;
    return quota->user ? text_format(RECORD_TOPIC_BY "%s", quota->user) : text_duplicate("");
}

void topic_quota_fini(struct topic_quota *quota)
{
    if (!quota->steps.count)
        return;
    pthread_mutex_lock(&quota->coming->lock);
    MAP_EACH (entry, &quota->steps)
        map_remove_text(&quota->coming->steps, entry->key);
    if (quota->usage)
        quota->usage->coming_topics -= (int64_t)quota->steps.count;
    pthread_mutex_unlock(&quota->coming->lock);
    map_fini(&quota->steps, NULL);
}
