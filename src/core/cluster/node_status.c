#include "core/cluster/node_status.h"

#include "core/broker_private.h"
#include "core/records.h"

static const struct {
    const char *name;
    enum metric metric;
} counts[] = {
    {"published", METRIC_MESSAGES_PUBLISHED},
    {"delivered", METRIC_MESSAGES_DELIVERED},
    {"backlog", METRIC_BACKLOG_MESSAGES},
};

static void put_counts(const struct broker *broker, json_t *object)
{
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(object, counts[i].name,
                            json_integer(metrics_get(broker->wiring.metrics, counts[i].metric)));
}

json_t *node_status_report(void *context)
{
    struct broker *broker = context;
    json_t *kinds = json_object();
    json_t *report = json_pack("{so}", "statuses", kinds);

    put_counts(broker, report);
    pthread_mutex_lock(&broker->status_lock);
    MAP_EACH (kind, &broker->statuses) {
        json_t *statuses = json_object();

        MAP_EACH (status, (const struct map *)kind->value)
            json_object_set_new(statuses, status->key, json_loads(status->value, JSON_DECODE_ANY, NULL));
        json_object_set_new(kinds, kind->key, statuses);
    }
    pthread_mutex_unlock(&broker->status_lock);
    return report;
}

static bool is_self(const json_t *node)
{
    return json_is_true(json_object_get(node, "self"));
}

void node_status_add_statuses(struct broker *broker, const char *kind, json_t *statuses)
{
    json_t *cluster = store_cluster(broker->wiring.store);
    const json_t *nodes = json_object_get(cluster, "nodes");

    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        json_t *theirs = json_object_get(json_object_get(json_object_get(node, "report"), "statuses"), kind);

        if (theirs && !is_self(node))
            json_object_update_missing(statuses, theirs);
    }
    json_decref(cluster);
}

json_t *broker_cluster(struct broker *broker)
{
    json_t *cluster = store_cluster(broker->wiring.store);
    const json_t *nodes = json_object_get(cluster, "nodes");

    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);

        for (size_t c = 0; c < COUNT_OF(counts); c++)
            json_object_set(node, counts[c].name,
                            json_object_get(json_object_get(node, "report"), counts[c].name));
        if (is_self(node))
            put_counts(broker, node);
        json_object_del(node, "report");
    }
    return cluster;
}
