#include "corba/model/event_types.h"

#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

json_t *corba_types_read(struct cdr_reader *reader)
{
    json_t *types = json_object();

    for (uint32_t left = cdr_read_count(reader, 8); left && !reader->failure; left--) {
        char *domain = cdr_read_string(reader);
        char *type = cdr_read_string(reader);
        char *key = text_format("%zu:%s%s", strlen(domain), domain, type);

        json_object_set_new(types, key, json_pack("[ss]", domain, type));
        free(domain);
        free(type);
        free(key);
    }
    return types;
}

void corba_types_write(struct cdr_writer *writer, json_t *types)
{
    cdr_write_ulong(writer, (uint32_t)json_object_size(types));
    for (void *each = json_object_iter(types); each; each = json_object_iter_next(types, each)) {
        for (size_t i = 0; i < 2; i++) {
            const char *name = json_string_value(json_array_get(json_object_iter_value(each), i));

            cdr_write_string(writer, name ? name : "");
        }
    }
}

/* With copies, since the sets of records are shared among threads. */
static void add_missing(json_t *types, json_t *from, const json_t *unless)
{
    for (void *each = json_object_iter(from); each; each = json_object_iter_next(from, each))
        if (!json_object_get(unless, json_object_iter_key(each)))
            json_object_set_new(types, json_object_iter_key(each),
                                json_deep_copy(json_object_iter_value(each)));
}

json_t *corba_types_without(json_t *types, const json_t *others)
{
    json_t *rest = json_object();

    add_missing(rest, types, others);
    return rest;
}

static void add_filter(json_t *types, const json_t *record)
{
    json_t *constraints = json_object_get(record, "constraints");

    for (void *each = json_object_iter(constraints); each; each = json_object_iter_next(constraints, each))
        add_missing(types, json_object_get(json_object_iter_value(each), "types"), types);
}

json_t *corba_types_of_filter(const json_t *record)
{
    json_t *types = json_object();

    add_filter(types, record);
    return types;
}

static bool is_holder_in(const struct corba_object *object, const void *channel)
{
    return (corba_is_admin(object) || corba_is_proxy(object)) && text_equal(object->channel, channel);
}

json_t *corba_types_of_channel(struct corba_directory *directory, const char *channel, bool subscribed)
{
    struct corba_objects holders = corba_directory_select(directory, is_holder_in, channel);
    json_t *types = json_object();
    struct map seen = {0};

    for (size_t i = 0; i < holders.count; i++) {
        if (corba_serves_consumers(holders.items[i]) != subscribed)
            continue;
        add_missing(types, corba_member(holders.items[i], "types"), types);
        if (!subscribed)
            continue;
        struct corba_objects filters = corba_directory_filters(directory, holders.items[i]);
        for (size_t k = 0; k < filters.count; k++)
            if (!map_put_text(&seen, filters.items[k]->key, types))
                add_filter(types, filters.items[k]->record);
        corba_objects_fini(&filters);
    }
    map_fini(&seen, NULL);
    corba_objects_fini(&holders);
    return types;
}
