#include "topic/parse_cache.h"

#include "base/map.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 256 * 1024 /* of sources; some 2,000 usual ones */
};

struct parse_cache {
    struct map topics;
    size_t bytes;
    struct buffer name;
};

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;

static void free_topic(void *value)
{
    struct parsed_topic *topic = value;

    free(topic->key);
    topic_spelling_fini(&topic->spelling);
    free(topic);
}

static void free_cache(void *value)
{
    struct parse_cache *cache = value;

    map_fini(&cache->topics, free_topic);
    buffer_fini(&cache->name);
    free(cache);
}

static void create_key(void)
{
    if (pthread_key_create(&key, free_cache) != 0)
        abort();
}

static struct parse_cache *thread_cache(void)
{
    pthread_once(&key_once, create_key);
    struct parse_cache *cache = pthread_getspecific(key);

    if (!cache) {
        cache = memory_new(sizeof *cache);
        pthread_setspecific(key, cache);
    }
    return cache;
}

static void append_field(struct buffer *name, const char *text)
{
    buffer_append(name, text, strlen(text) + 1);
}

static void write_name(struct buffer *name, const struct topic_source *source)
{
    buffer_truncate(name, 0);
    buffer_append_byte(name, (char)(source->strict + 2 * source->dialect_optional));
    append_field(name, source->dialect ? source->dialect : "");
    append_field(name, source->text);
    for (size_t i = 0; i < namespaces_count(source->namespaces); i++) {
        append_field(name, namespaces_at(source->namespaces, i)->prefix);
        append_field(name, namespaces_at(source->namespaces, i)->uri);
    }
}

struct parsed_topic *parse_cache_open(const struct topic_source *source)
{
    struct parse_cache *cache = thread_cache();

    write_name(&cache->name, source);
    struct parsed_topic *topic = map_get(&cache->topics, cache->name.data, cache->name.size);
    if (topic)
        return topic;
    cache->bytes += cache->name.size;
    if (cache->bytes > MOST_BYTES) {
        map_fini(&cache->topics, free_topic);
        cache->bytes = cache->name.size;
    }
    topic = memory_new(sizeof *topic);
    map_put(&cache->topics, cache->name.data, cache->name.size, topic);
    return topic;
}
