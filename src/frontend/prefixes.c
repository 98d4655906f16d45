#include "frontend/prefixes.h"

#include "base/memory.h"
#include "core/topics.h"
#include "topic/tree.h"

#include <pthread.h>
#include <stdlib.h>

struct prefixes {
    struct broker *broker;
    pthread_mutex_t lock; /* to replace `current`, or to take a reference to it */
    struct namespaces *_Atomic current;
};

struct namespaces *prefixes_configured(const struct config *config)
{
    struct namespace_binding *bindings = memory_array(config->namespace_count, sizeof *bindings);

    for (size_t i = 0; i < config->namespace_count; i++)
        bindings[i] = (struct namespace_binding){config->namespaces[i].prefix, config->namespaces[i].uri};
    struct namespaces *namespaces = namespaces_new(bindings, config->namespace_count);
    free(bindings);
    return namespaces;
}

static void copy_declared(void *declared, const struct topic_tree *tree)
{
    *(struct namespaces **)declared = namespaces_merge(topic_tree_prefixes(tree), NULL);
}

void prefixes_reload(struct prefixes *prefixes, const struct config *config)
{
    struct namespaces *configured = prefixes_configured(config);
    struct namespaces *declared = NULL;

    broker_with_topic_tree(prefixes->broker, copy_declared, (void *)&declared);
    struct namespaces *fresh = namespaces_merge(declared, configured);
    namespaces_unref(declared);
    namespaces_unref(configured);

    pthread_mutex_lock(&prefixes->lock);
    struct namespaces *old = prefixes->current;
    prefixes->current = fresh;
    pthread_mutex_unlock(&prefixes->lock);
    namespaces_unref(old);
}

struct prefixes *prefixes_new(struct broker *broker, const struct config *config)
{
    struct prefixes *prefixes = memory_new(sizeof *prefixes);

    prefixes->broker = broker;
    pthread_mutex_init(&prefixes->lock, NULL);
    prefixes_reload(prefixes, config);
    return prefixes;
}

void prefixes_free(struct prefixes *prefixes)
{
    if (!prefixes)
        return;
    namespaces_unref(prefixes->current);
    pthread_mutex_destroy(&prefixes->lock);
    free(prefixes);
}

struct namespaces *prefixes_get(struct prefixes *prefixes)
{
    pthread_mutex_lock(&prefixes->lock);
    struct namespaces *current = namespaces_ref(prefixes->current);
    pthread_mutex_unlock(&prefixes->lock);
    return current;
}

const struct namespaces *prefixes_hold(struct prefixes *prefixes, struct namespaces **held)
{
    if (*held != prefixes->current) {
        namespaces_unref(*held);
        *held = prefixes_get(prefixes);
    }
    return *held;
}
