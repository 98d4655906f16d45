#include "core/delivery/shard_inbox.h"

#include "base/memory.h"

#include <stdlib.h>

static struct news *append(struct parcel **place, struct news news)
{
    if (!*place)
        *place = memory_new(sizeof **place);
    struct parcel *parcel = *place;
    parcel->news = memory_reserve(parcel->news, &parcel->capacity, parcel->count + 1, sizeof news);
    parcel->news[parcel->count] = news;
    return &parcel->news[parcel->count++];
}

void parcel_add(struct parcel **parcel, struct news news)
{
    append(parcel, news);
}

void parcel_add_target(struct parcel **place, struct message *message, uint64_t position, uint64_t target)
{
    struct news *last = *place ? &(*place)->news[(*place)->count - 1] : NULL;

    if (!last || last->kind != NEWS_MESSAGE || last->message != message)
        last = append(
            place,
            (struct news){.kind = NEWS_MESSAGE, .message = message_ref(message), .position = position});
    struct parcel *parcel = *place;
    parcel->targets =
        memory_reserve(parcel->targets, &parcel->target_capacity, parcel->target_count + 1, sizeof target);
    parcel->targets[parcel->target_count++] = target;
    last->target_count++;
}

void parcel_free(struct parcel *parcel)
{
    if (!parcel)
        return;
    for (size_t i = 0; i < parcel->count; i++) {
        if (parcel->news[i].kind == NEWS_RESOURCE)
            resource_unref(parcel->news[i].resource);
        else if (parcel->news[i].kind == NEWS_MESSAGE)
            message_unref(parcel->news[i].message);
    }
    free(parcel->news);
    free(parcel->targets);
    free(parcel);
}
