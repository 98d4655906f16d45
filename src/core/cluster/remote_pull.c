#include "core/cluster/remote_pull.h"

#include "base/text.h"
#include "core/delivery/pull_call.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETRY_INTERVAL = 50,
    ASKER_CHECK_INTERVAL = 1000
};

struct remote_pull {
    struct node_rpc *rpc;
    struct pull *pull;
    char id[RANDOM_ID_SIZE]; /* of the pull point */
    uint64_t queue;
    int64_t waits_until; /* steady time, as the next */
    int64_t gives_up;
    bool cancelled;

    /* One of the three is under way. */
    struct pull here;
    struct node_rpc_call there;
    bool is_there;
    struct timer retry;
};

/* A pull that another node has asked for. */
struct served {
    struct pull pull;
    struct node_rpc_request *request;
    struct timer check;
};

static void attempt(struct remote_pull *remote);

static void on_retry(struct timer *timer)
{
    struct remote_pull *remote = CONTAINER_OF(timer, struct remote_pull, retry);
    struct shard_set *shards = remote->rpc->shards;

    attempt(remote);
    atomic_fetch_sub(&shards->background_tasks, 1);
}

/* A pull point without an owner is worth waiting for, as long as a takeover lasts. A lost database is not. */
static void conclude(struct remote_pull *remote, const struct error *error)
{
    struct shard_set *shards = remote->rpc->shards;
    int64_t now = clock_steady(shards->wiring->clock);

    if (error->code == ERROR_UNAVAILABLE && now < remote->gives_up && !remote->cancelled &&
        !shards->draining && store_is_healthy(shards->wiring->store, NULL)) {
        atomic_fetch_add(&shards->background_tasks, 1);
        timer_start(remote->pull->completion.loop, &remote->retry, RETRY_INTERVAL);
        return;
    }
    remote->pull->remote = NULL;
    completion_post(&remote->pull->completion, error);
    pull_fini(&remote->here);
    node_rpc_call_fini(&remote->there);
    free(remote);
}

static void pulled_here(struct completion *completion)
{
    struct remote_pull *remote = CONTAINER_OF(completion, struct remote_pull, here.completion);
    struct pull *pull = remote->pull;

    if (!completion_failed(completion)) {
        pull->items = remote->here.items;
        pull->count = remote->here.count;
        pull->dropped = remote->here.dropped;
        memcpy(pull->batch, remote->here.batch, sizeof pull->batch);
        remote->here.items = NULL;
        remote->here.count = 0;
    }
    conclude(remote, &completion->error);
}

static void copy_member(char *target, size_t capacity, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    text_copy(target, capacity, text ? text : "");
}

/* The answer lists each message's subscription and size, and has their stored forms attached. */
static void read_answer(struct pull *pull, const struct node_rpc_call *call)
{
    const json_t *items = json_object_get(call->answer, "items");
    size_t offset = 0;

    copy_member(pull->batch, sizeof pull->batch, call->answer, "batch");
    pull->dropped = json_integer_value(json_object_get(call->answer, "dropped"));
    pull->items = memory_array(json_array_size(items), sizeof *pull->items);
    for (size_t i = 0; i < json_array_size(items); i++) {
        size_t size = (size_t)json_integer_value(json_object_get(json_array_get(items, i), "size"));
        struct pulled *item = &pull->items[pull->count];

        if (size > call->attachment.size - offset)
            break;
        item->message = message_decode(call->attachment.data + offset, size);
        copy_member(item->subscription, sizeof item->subscription, json_array_get(items, i), "subscription");
        pull->count += item->message != NULL;
        offset += size;
    }
}

static void pulled_there(struct completion *completion)
{
    struct remote_pull *remote = CONTAINER_OF(completion, struct remote_pull, there.completion);

    remote->is_there = false;
    if (!completion_failed(completion))
        read_answer(remote->pull, &remote->there);
    conclude(remote, &completion->error);
}

static void attempt(struct remote_pull *remote)
{
    struct shard_set *shards = remote->rpc->shards;
    const struct pull *pull = remote->pull;
    int64_t wait = remote->waits_until - clock_steady(shards->wiring->clock);
    struct error error;

    if (wait < 0 || remote->cancelled || shards->draining)
        wait = 0;
    pull_fini(&remote->here);
    node_rpc_call_fini(&remote->there);
    catalog_read(shards->catalog);
    bool exists =
        catalog_find(shards->catalog, RESOURCE_PULL_POINT, remote->id, shard_set_now(shards), &error);
    remote->is_there = !catalog_runs(shards->catalog, remote->queue);
    catalog_unlock(shards->catalog);
    if (!exists) {
        conclude(remote, &error);
        return;
    }
    if (!remote->is_there) {
        remote->here = (struct pull){.completion = {.loop = pull->completion.loop, .done = pulled_here},
                                     .limit = pull->limit,
                                     .wait = wait,
                                     .acknowledged = pull->acknowledged};
        memcpy(remote->here.acknowledge, pull->acknowledge, sizeof pull->acknowledge);
        memcpy(remote->here.name, pull->name, sizeof pull->name);
        pull_call_start(shards, remote->queue, &remote->here);
        return;
    }
    remote->there =
        (struct node_rpc_call){.completion = {.loop = pull->completion.loop, .done = pulled_there},
                               .queue = remote->queue,
                               .timeout = wait + 2 * shards->wiring->settings->store_lease};
    node_rpc_send_take(remote->rpc, &remote->there, NODE_RPC_PULL,
                       json_pack("{sI sI sb so? ss}", "limit", (json_int_t)pull->limit, "wait",
                                 (json_int_t)wait, "acknowledged", pull->acknowledged, "acknowledge",
                                 json_string(pull->acknowledge), "name", pull->name));
}

void remote_pull_start(struct node_rpc *rpc, const struct resource *pull_point, struct pull *pull)
{
    struct shard_set *shards = rpc->shards;
    const struct settings *settings = shards->wiring->settings;
    struct remote_pull *remote = memory_new(sizeof *remote);

    *remote =
        (struct remote_pull){.rpc = rpc, .pull = pull, .queue = pull_point->queue, .retry.fire = on_retry};
    memcpy(remote->id, pull_point->id, sizeof remote->id);
    remote->waits_until =
        clock_steady(shards->wiring->clock) +
        (pull->wait < settings->delivery_longest_wait ? pull->wait : settings->delivery_longest_wait);
    remote->gives_up = remote->waits_until + 2 * settings->store_lease;
    pull->remote = remote;
    attempt(remote);
}

void remote_pull_cancel(struct remote_pull *remote)
{
    if (remote->cancelled)
        return;
    remote->cancelled = true;
    if (remote->is_there)
        node_rpc_end_wait(remote->rpc, &remote->there);
    else
        pull_call_cancel(remote->here.call);
}

/* Served pulls are filed under their request's sender and number. */
struct asker {
    uint64_t sender;
    uint64_t number;
};

static struct map *served_by(const struct node_rpc_request *request, struct asker *key)
{
    *key = (struct asker){request->sender, request->number};
    return &shard_set_find(request->rpc->shards, request->queue)->served;
}

static void answer(struct completion *completion)
{
    struct served *served = CONTAINER_OF(completion, struct served, pull.completion);
    json_t *items = json_array();
    struct buffer stored = {0};
    struct asker key;

    for (size_t i = 0; i < served->pull.count; i++) {
        const struct pulled *item = &served->pull.items[i];

        json_array_append_new(items, json_pack("{ss sI}", "subscription", item->subscription, "size",
                                               (json_int_t)item->message->stored_size));
        buffer_append(&stored, item->message->stored, item->message->stored_size);
    }
    /* A stop ends the waiting here, but the asker can go on with it at the next owner. */
    if (served->request->rpc->shards->draining && served->pull.wait > 0 && !served->pull.count)
        error_set(&completion->error, ERROR_UNAVAILABLE, "the node that serves it is stopping; try again");
    map_remove(served_by(served->request, &key), &key, sizeof key);
    timer_stop(completion->loop, &served->check);
    node_rpc_reply_take(served->request,
                        json_pack("{ss so sI}", "batch", served->pull.batch, "items", items, "dropped",
                                  (json_int_t)served->pull.dropped),
                        &stored, &completion->error);
    buffer_fini(&stored);
    pull_fini(&served->pull);
    free(served);
}

/* What a dead node's pull took would be lost. */
static void check_asker(struct timer *timer)
{
    struct served *served = CONTAINER_OF(timer, struct served, check);

    if (node_rpc_is_alive(served->request->rpc, served->request->sender))
        timer_start(served->pull.completion.loop, timer, ASKER_CHECK_INTERVAL);
    else
        pull_call_cancel(served->pull.call);
}

void remote_pull_serve(struct node_rpc_request *request)
{
    struct served *served = memory_new(sizeof *served);
    struct loop *loop = shard_set_find(request->rpc->shards, request->queue)->loop;
    struct asker key;

    served->request = request;
    served->check.fire = check_asker;
    served->pull =
        (struct pull){.completion = {.loop = loop, .done = answer},
                      .limit = (size_t)json_integer_value(json_object_get(request->body, "limit")),
                      .wait = json_integer_value(json_object_get(request->body, "wait")),
                      .acknowledged = json_is_true(json_object_get(request->body, "acknowledged"))};
    copy_member(served->pull.acknowledge, sizeof served->pull.acknowledge, request->body, "acknowledge");
    copy_member(served->pull.name, sizeof served->pull.name, request->body, "name");
    map_put(served_by(request, &key), &key, sizeof key, served);
    timer_start(loop, &served->check, ASKER_CHECK_INTERVAL);
    pull_call_start(request->rpc->shards, request->queue, &served->pull);
}

void remote_pull_serve_end_wait(struct node_rpc_request *request)
{
    struct asker key;
    struct served *served = map_get(served_by(request, &key), &key, sizeof key);

    if (served)
        pull_call_cancel(served->pull.call);
    node_rpc_request_free(request);
}
