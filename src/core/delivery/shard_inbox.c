#include "core/delivery/shard_inbox.h"

#include "base/memory.h"

#include <stdlib.h>

static struct shard_update *append(struct shard_inbox **place, struct shard_update update)
{
    if (!*place)
        *place = memory_new(sizeof **place);
    struct shard_inbox *inbox = *place;
    inbox->updates = memory_reserve(inbox->updates, &inbox->capacity, inbox->count + 1, sizeof update);
    inbox->updates[inbox->count] = update;
    return &inbox->updates[inbox->count++];
}

void shard_inbox_add(struct shard_inbox **inbox, struct shard_update update)
{
    append(inbox, update);
}

void shard_inbox_add_target(struct shard_inbox **place, struct message *message, uint64_t position,
                            uint64_t target)
{
    struct shard_update *last = *place ? &(*place)->updates[(*place)->count - 1] : NULL;

    if (!last || last->kind != UPDATE_MESSAGE || last->message != message)
        last =
            append(place, (struct shard_update){
                              .kind = UPDATE_MESSAGE, .message = message_ref(message), .position = position});
    struct shard_inbox *inbox = *place;
    inbox->targets =
        memory_reserve(inbox->targets, &inbox->target_capacity, inbox->target_count + 1, sizeof target);
    inbox->targets[inbox->target_count++] = target;
    last->target_count++;
}

void shard_inbox_free(struct shard_inbox *inbox)
{
    if (!inbox)
        return;
    for (size_t i = 0; i < inbox->count; i++) {
        if (inbox->updates[i].kind == UPDATE_RESOURCE)
            resource_unref(inbox->updates[i].resource);
        else if (inbox->updates[i].kind == UPDATE_MESSAGE)
            message_unref(inbox->updates[i].message);
    }
    free(inbox->updates);
    free(inbox->targets);
    free(inbox);
}
