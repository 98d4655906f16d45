#include "core/catalog/source_index.h"

#include "base/memory.h"

#include <stdlib.h>

static void free_sources(void *sources)
{
    map_fini(sources, NULL);
    free(sources);
}

void source_index_add(struct source_index *index, const struct resource *resource)
{
    if (!resource->pull_point)
        return;
    struct map *sources = map_get_text(&index->by_pull_point, resource->pull_point);
    if (!sources) {
        sources = memory_new(sizeof *sources);
        map_put_text(&index->by_pull_point, resource->pull_point, sources);
    }
    map_put_text(sources, resource->id, resource->state);
}

void source_index_remove(struct source_index *index, const struct resource *resource)
{
    if (!resource->pull_point)
        return;
    struct map *sources = map_get_text(&index->by_pull_point, resource->pull_point);
    map_remove_text(sources, resource->id);
    if (!sources->count)
        free_sources(map_remove_text(&index->by_pull_point, resource->pull_point));
}

void source_index_fini(struct source_index *index)
{
    map_fini(&index->by_pull_point, free_sources);
}

const struct map *source_index_get(const struct source_index *index, const char *pull_point)
{
    static const struct map none = {0};
    const struct map *sources = map_get_text(&index->by_pull_point, pull_point);

    return sources ? sources : &none;
}
