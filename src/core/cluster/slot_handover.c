/* A handover has three steps. First the slots are struck from those that this node owns, so that no more
 * messages are dispatched to their queues. Then each shard marks those queues as leaving, which keeps them
 * from starting a request, and waits until the requests in flight have ended or the deadline has passed.
 * Last, each shard submits its queues' progress and frees them, and the last one to finish submits the
 * release. The store keeps that order, so the next owner starts from this progress, and repeats only the
 * requests that were cut off. A node that has lost its slots neither waits nor writes: the new owner is
 * already delivering from the last stored progress. */
#include "core/cluster/slot_handover.h"

#include "core/delivery/idle_queue.h"
#include "core/delivery/shard_set.h"
#include "core/delivery/shard_store.h"

#include <assert.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    RELEASE_TIMEOUT = 2000,
    CHECK_INTERVAL = 5
};

enum handover_kind {
    HANDOVER_RELEASE,
    HANDOVER_LOSS,
    HANDOVER_STOP
};

struct share {
    struct timer check;
    struct shard *shard;
    struct slot_handover *handover;
    struct positions queues;
};

struct slot_handover {
    struct shard_task begin;
    struct store_op op;
    struct shard_set *shards;
    enum handover_kind kind;
    int64_t deadline;
    uint64_t position; /* for a stop: what every shard has seen by then */
    sem_t *finished;
    atomic_size_t unfinished;
    struct share shares[];
};

static void end(struct store_op *op)
{
    struct slot_handover *handover = CONTAINER_OF(op, struct slot_handover, op);

    if (handover->kind == HANDOVER_STOP)
        sem_post(handover->finished);
    else
        atomic_fetch_sub(&handover->shards->handovers, 1);
    free(handover);
}

/* NULL once it has ended, or if the slot has come back meanwhile. */
static struct active_queue *leaving_queue(const struct share *share, size_t index)
{
    struct active_queue *active = shard_active_queue(share->shard, share->queues.items[index]);

    return active && active->leaving ? active : NULL;
}

static void finish(struct share *share)
{
    struct slot_handover *handover = share->handover;
    struct shard *shard = share->shard;

    assert(!timer_running(&share->check));
    for (size_t i = 0; handover->kind != HANDOVER_LOSS && i < share->queues.count; i++) {
        struct active_queue *active = leaving_queue(share, i);

        if (!active)
            continue;
        history_replay_conclude(active);
        shard_store_schedule(active);
    }
    if (handover->kind == HANDOVER_STOP)
        shard_store_stop(shard, handover->position);
    if (handover->kind != HANDOVER_LOSS)
        shard_store_flush(shard);
    for (size_t i = 0; i < share->queues.count; i++) {
        struct active_queue *active = leaving_queue(share, i);

        if (active)
            active_queue_free(active);
    }
    free(share->queues.items);
    size_t unfinished = atomic_fetch_sub(&handover->unfinished, 1);
    assert(unfinished > 0);
    if (unfinished > 1)
        return;
    if (handover->kind == HANDOVER_RELEASE)
        store_submit(handover->shards->wiring->store, &handover->op);
    else
        end(&handover->op);
}

static void check(struct share *share)
{
    bool in_time = clock_steady(loop_clock(share->shard->loop)) < share->handover->deadline;

    for (size_t i = 0; in_time && i < share->queues.count; i++) {
        const struct active_queue *active = leaving_queue(share, i);

        if (active && push_is_sending(active->push)) {
            timer_start(share->shard->loop, &share->check, CHECK_INTERVAL);
            return;
        }
    }
    finish(share);
}

static void on_check(struct timer *timer)
{
    struct share *share = CONTAINER_OF(timer, struct share, check);
    struct shard *shard = share->shard;

    check(share);
    shard_serve(shard);
}

static void begin(struct shard_task *task, struct shard *shard)
{
    struct slot_handover *handover = CONTAINER_OF(task, struct slot_handover, begin);
    struct share *share = &handover->shares[shard - shard->set->items];

    *share = (struct share){.check.fire = on_check, .shard = shard, .handover = handover};
    if (handover->kind == HANDOVER_STOP) {
        shard->stopped = true;
        timer_stop(shard->loop, &shard->sweep);
    }
    if (!shard->stopped) /* a stop writes one more floor, which must stay below what waits */
        deferred_filter_forget_slots(shard, &handover->op.release);
    idle_queue_forget_slots(shard, &handover->op.release);
    MAP_EACH (entry, &shard->active_queues) {
        struct active_queue *active = entry->value;
        uint64_t queue = active->resource->queue;

        if (shard->stopped ||
            (!(queue & QUEUE_LOCAL) && slot_set_has(&handover->op.release, store_slot(queue)))) {
            active->leaving = true;
            positions_append(&share->queues, queue);
        }
    }
    check(share);
}

static struct slot_handover *handover_new(struct shard_set *shards, enum handover_kind kind, int64_t timeout,
                                          struct shard_inbox **inboxes)
{
    size_t count = shards->wiring->loop_count;
    struct slot_handover *handover = memory_new(sizeof *handover + count * sizeof handover->shares[0]);

    handover->op = (struct store_op){.kind = STORE_RELEASE, .done = end};
    handover->shards = shards;
    handover->begin.run = begin;
    handover->kind = kind;
    handover->deadline = clock_steady(shards->wiring->clock) + timeout;
    atomic_init(&handover->unfinished, count);
    for (size_t i = 0; i < count; i++)
        shard_inbox_add(&inboxes[i], (struct shard_update){.kind = UPDATE_TASK, .task = &handover->begin});
    return handover;
}

static void give_up(struct shard_set *shards, struct shard_inbox **inboxes, const struct slot_set *slots,
                    enum handover_kind kind, int64_t timeout)
{
    atomic_fetch_add(&shards->handovers, 1);
    catalog_write(shards->catalog);
    for (size_t i = 0; i < COUNT_OF(slots->bits); i++)
        shards->catalog->owned.bits[i] &= ~slots->bits[i];
    catalog_unlock(shards->catalog);
    handover_new(shards, kind, timeout, inboxes)->op.release = *slots;
    shard_set_post(shards, inboxes);
}

void slot_handover_release(struct shard_set *shards, struct shard_inbox **inboxes,
                           const struct slot_set *slots)
{
    give_up(shards, inboxes, slots, HANDOVER_RELEASE, RELEASE_TIMEOUT);
}

void slot_handover_lose(struct shard_set *shards, struct shard_inbox **inboxes, const struct slot_set *slots)
{
    give_up(shards, inboxes, slots, HANDOVER_LOSS, 0);
}

void slot_handover_everything(struct shard_set *shards, int64_t timeout)
{
    struct shard_inbox **inboxes = memory_array(shards->wiring->loop_count, sizeof(struct shard_inbox *));
    struct slot_handover *handover = handover_new(shards, HANDOVER_STOP, timeout, inboxes);
    sem_t finished;

    sem_init(&finished, 0, 0);
    memset(&handover->op.release, 0xff, sizeof handover->op.release);
    handover->finished = &finished;
    handover->position = shards->dispatched;
    shard_set_post(shards, inboxes);
    while (sem_wait(&finished) != 0)
        ;
    sem_destroy(&finished);
    free(inboxes);
}
