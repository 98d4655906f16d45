/* The part of a worklist that is in the store.
 *
 * When a worklist is full, each hold only notes the range of positions in which it has skipped messages. Once
 * there is room, the worklist reads the journal from the lowest of these, a page at a time, and takes back
 * the targets of those holds. Changes of rules and best-effort messages are not in the journal: they wait in
 * the hold's `later`, and are merged in by position. A hold stops skipping when the reading has reached the
 * end of its range. */
#include "core/delivery/deferred_journal.h"

#include "base/log.h"
#include "core/delivery/deferred_private.h"
#include "core/delivery/idle_queue.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_MESSAGES = 1000,
    REPLAYED_WORKLISTS = 4 /* a replay may take as much memory as so many */
};

struct page {
    struct store_op op;
    struct task task;
    struct worklist *worklist;
    uint64_t
        until; /* the last skipped position when it was asked for; the shard may not have seen later ones */
};

void hold_skip(struct hold *hold, uint64_t after, uint64_t until, bool replayed)
{
    if (list_empty(&hold->skipping)) {
        list_append(&hold->worklist->skipping, &hold->skipping);
        hold->skipped_after = after;
    }
    hold->skipped_until = until;
    if (replayed)
        hold->replayed_until = until;
    worklist_touch(hold->worklist);
}

static void merge_later(struct hold *hold, uint64_t until)
{
    LIST_EACH (link, &hold->later) {
        if (CONTAINER_OF(link, struct item, link)->position > until)
            break;
        list_remove(link);
        list_append(&hold->worklist->items, link);
    }
}

/* A hold whose range starts before the page began to skip after the page was asked for. */
static bool is_served_by(const struct hold *hold, const struct page *page)
{
    return hold && hold->worklist == page->worklist && !list_empty(&hold->skipping) &&
           hold->skipped_after >= page->op.journal.after;
}

static void take_back(const struct page *page, const struct store_message *stored)
{
    struct shard *shard = page->worklist->shard;
    struct message *message = NULL;

    for (size_t i = 0; i < stored->target_count; i++) {
        uint64_t target = stored->targets[i] & ~TARGET_RESERVED;
        const struct active_queue *active = shard_active_queue(shard, target & QUEUE_ID_BITS);
        struct resource *resource =
            active ? active->resource : idle_queue_resource(shard, target & QUEUE_ID_BITS);
        struct hold *hold = resource ? hold_find(shard, resource) : NULL;

        if (!is_served_by(hold, page) || stored->position <= hold->skipped_after ||
            stored->position > hold->skipped_until)
            continue;
        if (!message && !(message = message_decode(stored->data, stored->size))) {
            active_queue_count_drop(idle_queue_activate(shard, resource->queue), DROP_DAMAGED, 0);
            continue;
        }
        bool replayed = stored->position <= hold->replayed_until;
        merge_later(hold, stored->position - 1);
        if (!replayed || !message->best_effort)
            hold_append(hold, &page->worklist->items,
                        (struct item){.message = message, .position = stored->position}, resource,
                        replayed ? target | TARGET_REPLAYED : target);
    }
    message_unref(message);
}

static void advance(struct hold *hold, uint64_t end)
{
    if (end > hold->skipped_after)
        hold->skipped_after = end;
    bool caught_up = hold->skipped_after >= hold->skipped_until;
    merge_later(hold, caught_up ? UINT64_MAX : hold->skipped_after);
    if (caught_up)
        list_remove(&hold->skipping);
    hold_close_if_empty(hold);
}

static void use_page(struct task *task)
{
    static struct log_gate gate;
    struct page *page = CONTAINER_OF(task, struct page, task);
    struct worklist *worklist = page->worklist;
    struct shard *shard = worklist->shard;

    worklist->reading = false;
    worklist->read_failed = page->op.error.code != ERROR_NONE;
    if (worklist->read_failed && !shard->set->draining && log_gate_pass(&gate, 30000))
        log_warning("cannot read the messages that wait for filters, and will keep trying: %s",
                    page->op.error.text);
    for (size_t i = 0; i < page->op.journal.count && page->op.journal.messages[i].position <= page->until;
         i++)
        take_back(page, &page->op.journal.messages[i]);
    LIST_EACH (link, &worklist->skipping) {
        struct hold *hold = CONTAINER_OF(link, struct hold, skipping);

        if (!worklist->read_failed && is_served_by(hold, page))
            advance(hold, page->op.journal.end < page->until ? page->op.journal.end : page->until);
    }
    worklist_touch(worklist);
    store_op_fini(&page->op);
    free(page);
    shard_serve(shard);
}

static void page_read(struct store_op *op)
{
    struct page *page = CONTAINER_OF(op, struct page, op);

    page->task.run = use_page;
    loop_post(page->worklist->shard->loop, &page->task);
}

void worklist_read(struct worklist *worklist)
{
    const struct broker_wiring *wiring = worklist->shard->set->wiring;
    struct page *page = memory_new(sizeof *page);

    page->worklist = worklist;
    page->op =
        (struct store_op){.kind = STORE_JOURNAL,
                          .done = page_read,
                          .journal = {.after = UINT64_MAX,
                                      .limit = PAGE_MESSAGES,
                                      .byte_limit = (size_t)wiring->settings->limits_max_deferred_bytes / 8}};
    LIST_EACH (link, &worklist->skipping) {
        const struct hold *hold = CONTAINER_OF(link, struct hold, skipping);

        if (hold->skipped_after < page->op.journal.after)
            page->op.journal.after = hold->skipped_after;
        if (hold->skipped_until > page->until)
            page->until = hold->skipped_until;
    }
    worklist->reading = true;
    store_submit(wiring->store, &page->op);
}

bool replay_budget_admit(struct replay_budget *budget, const struct shard_set *shards,
                         const struct store_message *message, const struct slot_set *slots)
{
    if ((int64_t)budget->bytes <= REPLAYED_WORKLISTS * shards->wiring->settings->limits_max_deferred_bytes) {
        budget->bytes += message->size + message->target_count * sizeof *message->targets;
        budget->after = message->position;
        return true;
    }
    budget->until = message->position;
    for (size_t i = 0; i < message->target_count; i++) {
        uint64_t queue = message->targets[i] & QUEUE_ID_BITS;

        if (slot_set_has(slots, store_slot(queue)))
            map_put(&budget->queues, &queue, sizeof queue, budget);
    }
    return false;
}

struct rest_of_replay {
    struct shard_task task;
    uint64_t after;
    uint64_t until;
    struct positions queues;
};

static void skip_rest(struct shard_task *task, struct shard *shard)
{
    struct rest_of_replay *rest = CONTAINER_OF(task, struct rest_of_replay, task);

    if (shard->position < rest->until) {
        shard->position = rest->until;
        shard->tie = 0;
    }
    for (size_t i = 0; i < rest->queues.count && !shard->stopped; i++) {
        const struct active_queue *active = shard_active_queue(shard, rest->queues.items[i]);
        const struct resource *resource =
            active ? active->resource : idle_queue_resource(shard, rest->queues.items[i]);

        if (!resource)
            continue;
        struct hold *hold = hold_open(shard, resource);
        hold->arrived += rest->until - rest->after; /* at most */
        hold_skip(hold, rest->after, rest->until, true);
    }
    free(rest->queues.items);
    free(rest);
}

void replay_budget_finish(struct replay_budget *budget, const struct shard_set *shards,
                          struct shard_inbox **inboxes)
{
    for (size_t i = 0; budget->queues.count && i < shards->wiring->loop_count; i++) {
        struct rest_of_replay *rest = memory_new(sizeof *rest);

        *rest =
            (struct rest_of_replay){.task.run = skip_rest, .after = budget->after, .until = budget->until};
        MAP_EACH (entry, &budget->queues) {
            uint64_t queue = 0;

            memcpy(&queue, entry->key, sizeof queue);
            if (shard_set_find(shards, queue) == &shards->items[i])
                positions_append(&rest->queues, queue);
        }
        shard_inbox_add(&inboxes[i], (struct shard_update){.kind = UPDATE_TASK, .task = &rest->task});
    }
    map_fini(&budget->queues, NULL);
    *budget = (struct replay_budget){0};
}
