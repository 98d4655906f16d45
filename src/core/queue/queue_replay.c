/* The part of a queue that comes from the history. Such an entry is transient, so it moves no cursor and gets
 * no row, and it is not among the waiting, so no limit discards it. */
#include "core/queue/queue_private.h"

enum {
    FEW_ENTRIES = 512
};

bool queue_replay_has_more(const struct queue *queue)
{
    return queue->replay.added < queue->replay.until;
}

bool queue_is_replaying(const struct queue *queue)
{
    return queue->replay.entries.count || queue_replay_has_more(queue);
}

void queue_begin_replay(struct queue *queue, uint64_t after, uint64_t until)
{
    entries_fini(&queue->replay.entries);
    queue->replay = (struct queue_replay){.number = queue->replay.number + 1, .added = after, .until = until};
}

void queue_return_replayed(struct queue *queue, struct entry entry)
{
    if (entry.replay != queue->replay.number) {
        message_unref(entry.message);
        return;
    }
    queue->replay.bytes += entry.message->stored_size;
    if (entry.message->expires < queue->next_expiry)
        queue->next_expiry = entry.message->expires;
    entries_insert_sorted(&queue->replay.entries, entry, STORE_OLDEST);
}

void queue_add_replayed(struct queue *queue, struct message *message, uint64_t position)
{
    queue_return_replayed(queue, (struct entry){.message = message_ref(message),
                                                .position = position,
                                                .replay = queue->replay.number,
                                                .transient = true});
}

const struct entry *queue_peek_replayed(struct queue *queue, size_t index)
{
    struct queue_replay *replay = &queue->replay;

    replay->wanted |= replay->entries.count < index + FEW_ENTRIES;
    return index < replay->entries.count ? &replay->entries.items[index] : NULL;
}

struct entry queue_remove_replayed(struct queue *queue, size_t index)
{
    struct entry entry = entries_remove(&queue->replay.entries, index);

    queue->replay.bytes -= entry.message->stored_size;
    return entry;
}

static void forget(struct queue_replay *replay, struct entry *entry)
{
    replay->bytes -= entry->message->stored_size;
    message_unref(entry->message);
    entry->message = NULL;
}

void queue_expire_replayed(struct queue *queue, int64_t now)
{
    struct entries *entries = &queue->replay.entries;

    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];

        if (entry->message->expires <= now) {
            queue->dropped(queue, DROP_EXPIRED, entry->message->topic_hash);
            forget(&queue->replay, entry);
        } else if (entry->message->expires < queue->next_expiry) {
            queue->next_expiry = entry->message->expires;
        }
    }
    entries_compact(entries);
}

void queue_shrink_replay(struct queue *queue)
{
    struct queue_replay *replay = &queue->replay;
    uint64_t last_used = replay->settled;

    for (size_t i = 0; i < queue->taken.count; i++)
        if (queue->taken.items[i].replay == replay->number && queue->taken.items[i].position > last_used)
            last_used = queue->taken.items[i].position;
    for (size_t i = replay->entries.count; i-- > 0 && replay->entries.items[i].position > last_used;) {
        replay->added = replay->entries.items[i].position - 1;
        forget(replay, &replay->entries.items[i]);
    }
    entries_compact(&replay->entries);
    if (!replay->entries.count)
        entries_fini(&replay->entries);
    replay->wanted = false;
}

uint64_t queue_replay_progress(const struct queue *queue)
{
    const struct queue_replay *replay = &queue->replay;
    uint64_t progress = replay->entries.count ? replay->entries.items[0].position - 1 : replay->added;

    for (size_t i = 0; i < queue->taken.count; i++)
        if (queue->taken.items[i].replay == replay->number && queue->taken.items[i].position <= progress)
            progress = queue->taken.items[i].position - 1;
    return progress;
}
