/* News for one shard, in order: made on any thread, and opened on the shard's loop. */
#pragma once

#include "base/loop.h"
#include "core/message.h"
#include "core/resource.h"
#include "store/store.h"

struct handover;
struct shard;

enum news_kind {
    NEWS_RESOURCE, /* new here, or changed */
    NEWS_ENDED,
    NEWS_MESSAGE,
    NEWS_GENERATION, /* this node has acquired slots; their resources follow */
    NEWS_HANDOVER,
    NEWS_DRAIN,
};

struct news {
    enum news_kind kind;
    union {
        struct {
            struct resource *resource;
            struct store_queue state; /* when it is new here */
        };
        struct {
            struct message *message;
            uint64_t position;   /* 0 if it bypassed the journal */
            size_t target_count; /* the next so many of the parcel's targets */
        };
        uint64_t queue;
        uint64_t generation;
        struct handover *handover;
    };
};

struct parcel {
    struct task task;
    struct shard *shard;
    uint64_t dispatched; /* the journal's messages up to this position were posted before it */
    struct news *news;
    size_t count;
    size_t capacity;
    uint64_t *targets;
    size_t target_count;
    size_t target_capacity;
};

/* Each makes the parcel if there is none yet. The parcel takes over the references in `news`. */
void parcel_add(struct parcel **parcel, struct news news);

/* Adds a target to the message's news, which is added first unless it is the parcel's last. */
void parcel_add_target(struct parcel **place, struct message *message, uint64_t position, uint64_t target);

void parcel_free(struct parcel *parcel);
