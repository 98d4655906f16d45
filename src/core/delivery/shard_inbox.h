/* Updates for one shard, in order: collected on any thread, and applied on the shard's loop. */
#pragma once

#include "base/loop.h"
#include "core/message.h"
#include "core/resource.h"
#include "store/store.h"

struct shard;

/* Work that must take its place among the updates, as a handover must. Embed it in your own struct. */
struct shard_task {
    void (*run)(struct shard_task *task, struct shard *shard);
};

enum shard_update_kind {
    UPDATE_RESOURCE, /* new here, or changed */
    UPDATE_ENDED,
    UPDATE_MESSAGE,
    UPDATE_GENERATION, /* this node has acquired slots; their resources follow */
    UPDATE_TASK,
    UPDATE_DRAIN,
};

struct shard_update {
    enum shard_update_kind kind;
    union {
        struct {
            struct resource *resource;
            struct store_queue state; /* when it is new here */
        };
        struct {
            struct message *message;
            uint64_t position;   /* 0 if it bypassed the journal */
            size_t target_count; /* the next so many of the inbox's targets */
        };
        uint64_t queue;
        uint64_t generation;
        struct shard_task *task;
    };
};

struct shard_inbox {
    struct task task;
    struct shard *shard;
    uint64_t dispatched; /* the journal's messages up to this position were posted before it */
    struct shard_update *updates;
    size_t count;
    size_t capacity;
    uint64_t *targets;
    size_t target_count;
    size_t target_capacity;

    /* The shard's, while it applies them. */
    struct shard_inbox *next;
    size_t applied;
    size_t applied_targets;
};

/* Each makes the inbox if there is none yet. The inbox takes over the references in `update`. */
void shard_inbox_add(struct shard_inbox **inbox, struct shard_update update);

/* Adds a target to the message's update, which is added first unless it is the inbox's last. */
void shard_inbox_add_target(struct shard_inbox **place, struct message *message, uint64_t position,
                            uint64_t target);

void shard_inbox_free(struct shard_inbox *inbox);
