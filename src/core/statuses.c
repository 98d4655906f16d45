/* What lasts only as long as the process: the modules' statuses, and the count of messages on each topic. */
#include "core/broker_private.h"

#include "base/text.h"
#include "core/cluster/node_status.h"

#include <stdlib.h>

/* Statuses are kept as text, so that no JSON value is shared between threads. */
void broker_set_status_take(struct broker *broker, const char *kind, const char *name, json_t *status)
{
    char *text = status ? json_dumps(status, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;

    json_decref(status);
    pthread_mutex_lock(&broker->status_lock);
    struct map *statuses = map_get_text(&broker->statuses, kind);
    if (!statuses) {
        statuses = memory_new(sizeof *statuses);
        map_put_text(&broker->statuses, kind, statuses);
    }
    free(text ? map_put_text(statuses, name, text) : map_remove_text(statuses, name));
    pthread_mutex_unlock(&broker->status_lock);
}

json_t *broker_statuses(struct broker *broker, const char *kind)
{
    json_t *object = json_object();

    pthread_mutex_lock(&broker->status_lock);
    const struct map *statuses = map_get_text(&broker->statuses, kind);
    struct map_entry **sorted = statuses ? map_sorted(statuses) : NULL;
    for (size_t i = 0; sorted && i < statuses->count; i++)
        json_object_set_new(object, sorted[i]->key, json_loads(sorted[i]->value, JSON_DECODE_ANY, NULL));
    pthread_mutex_unlock(&broker->status_lock);
    free(sorted);
    if (!broker->shards.shared)
        return object;
    node_status_add_statuses(broker, kind, object);
    char *text = json_dumps(object, JSON_SORT_KEYS);
    json_decref(object);
    object = json_loads(text, 0, NULL);
    free(text);
    return object;
}

void statuses_count_message(struct broker *broker, const char *topic)
{
    pthread_mutex_lock(&broker->status_lock);
    uint64_t *count = map_get_text(&broker->topic_counts, topic);
    if (!count) {
        count = memory_new(sizeof *count);
        map_put_text(&broker->topic_counts, topic, count);
    }
    ++*count;
    pthread_mutex_unlock(&broker->status_lock);
}

void statuses_forget_count(struct broker *broker, const char *topic)
{
    pthread_mutex_lock(&broker->status_lock);
    free(map_remove_text(&broker->topic_counts, topic));
    pthread_mutex_unlock(&broker->status_lock);
}
