/* Requests to the other nodes of a shared store, and their answers. They travel through the store's mailbox,
 * so nodes need no way to reach each other. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/completion.h"
#include "base/map.h"

#include <jansson.h>
#include <pthread.h>
#include <stdint.h>

struct node_rpc_request;
struct shard_set;

/* These numbers travel between nodes, so a new kind comes last. */
enum node_rpc_kind {
    NODE_RPC_PULL,
    NODE_RPC_END_WAIT, /* has the number of a pull, and no answer of its own */
    NODE_RPC_INSPECT,
    NODE_RPC_SKIP,
    NODE_RPC_HEAD,
    NODE_RPC_KINDS
};

/* Runs on the loop of the request's queue, and takes the request. */
typedef void node_rpc_handler(struct node_rpc_request *request);

struct node_rpc {
    struct shard_set *shards;
    node_rpc_handler *const *handlers;

    pthread_mutex_t lock;
    struct map calls; /* by number */
    uint64_t last_number;
    uint64_t self;
    uint64_t *others; /* the nodes' ids, as last surveyed */
    size_t other_count;
    bool stopped;
};

/* Zero-initialise it, and set all above the results. */
struct node_rpc_call {
    struct completion completion;
    uint64_t node;  /* 0 for the one that runs `queue` */
    uint64_t queue; /* the request is taken up on this queue's loop */
    int64_t timeout;

    /* Results, until node_rpc_call_fini(). */
    json_t *answer;
    struct buffer attachment;

    /* node_rpc.c's own. */
    uint64_t number;
    int64_t deadline;
    bool waits; /* the other node may hold its answer back */
};

struct node_rpc_request {
    struct task task;
    struct node_rpc *rpc;
    enum node_rpc_kind kind;
    uint64_t sender;
    uint64_t number;
    uint64_t queue;
    json_t *body;
};

/* `handlers` has one for each kind, and must outlive it. */
void node_rpc_init(struct node_rpc *rpc, struct shard_set *shards, node_rpc_handler *const *handlers);
void node_rpc_fini(struct node_rpc *rpc);

/* Fails with the other node's error, or with ERROR_UNAVAILABLE when either node loses the database or the
 * time is up, which is noticed with the next survey. */
void node_rpc_send_take(struct node_rpc *rpc, struct node_rpc_call *call, enum node_rpc_kind kind,
                        json_t *body);
void node_rpc_call_fini(struct node_rpc_call *call);

/* Has a pull, or all of them, answered without further waiting. */
void node_rpc_end_wait(struct node_rpc *rpc, const struct node_rpc_call *call);
void node_rpc_end_wait_all(struct node_rpc *rpc);

void node_rpc_stop(struct node_rpc *rpc); /* fails the calls that are out, and all later ones */

/* Frees the request. Any of the other three may be NULL. */
void node_rpc_reply_take(struct node_rpc_request *request, json_t *answer, const struct buffer *attachment,
                         const struct error *error);
void node_rpc_request_free(struct node_rpc_request *request);

uint64_t *node_rpc_others(struct node_rpc *rpc, size_t *count); /* the caller frees it */
bool node_rpc_is_alive(struct node_rpc *rpc, uint64_t node);

/* For the store's hooks. */
void node_rpc_on_mail(struct node_rpc *rpc, uint64_t sender, const void *data, size_t size);
void node_rpc_on_survey(struct node_rpc *rpc);
