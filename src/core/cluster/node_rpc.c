/* A packet is a JSON object, a NUL, and an attachment. A request has "ask", "number", "queue" and "body";
 * its answer has "number", and "body" or else "code" and "error". */
#include "core/cluster/node_rpc.h"

#include "core/cluster/error_names.h"
#include "core/delivery/shard_set.h"

#include <stdlib.h>
#include <string.h>

struct packet {
    struct store_op op;
    struct node_rpc *rpc;
    uint64_t call; /* the number of the call that fails with it, or 0 */
    struct buffer bytes;
};

void node_rpc_init(struct node_rpc *rpc, struct shard_set *shards, node_rpc_handler *const *handlers)
{
    *rpc = (struct node_rpc){.shards = shards, .handlers = handlers};
    pthread_mutex_init(&rpc->lock, NULL);
}

void node_rpc_fini(struct node_rpc *rpc)
{
    map_fini(&rpc->calls, NULL);
    free(rpc->others);
    pthread_mutex_destroy(&rpc->lock);
}

void node_rpc_call_fini(struct node_rpc_call *call)
{
    json_decref(call->answer);
    call->answer = NULL;
    buffer_fini(&call->attachment);
}

/* Under the lock. */
static void end_call(struct node_rpc *rpc, struct node_rpc_call *call, const struct error *error)
{
    map_remove(&rpc->calls, &call->number, sizeof call->number);
    completion_post(&call->completion, error);
}

static void sent(struct store_op *op)
{
    struct packet *packet = CONTAINER_OF(op, struct packet, op);
    struct node_rpc *rpc = packet->rpc;

    pthread_mutex_lock(&rpc->lock);
    struct node_rpc_call *call = map_get(&rpc->calls, &packet->call, sizeof packet->call);
    if (call && op->error.code != ERROR_NONE)
        end_call(rpc, call, &op->error);
    else if (call)
        call->node = op->send.node;
    pthread_mutex_unlock(&rpc->lock);
    buffer_fini(&packet->bytes);
    free(packet);
}

static struct packet *packet_new_take(struct node_rpc *rpc, json_t *head, const struct buffer *attachment)
{
    struct packet *packet = memory_new(sizeof *packet);
    char *text = json_dumps(head, JSON_COMPACT);

    packet->rpc = rpc;
    buffer_append_text(&packet->bytes, text ? text : "");
    buffer_append_byte(&packet->bytes, '\0');
    if (attachment)
        buffer_append(&packet->bytes, buffer_text(attachment), attachment->size);
    packet->op = (struct store_op){
        .kind = STORE_SEND, .done = sent, .send = {.data = packet->bytes.data, .size = packet->bytes.size}};
    free(text);
    json_decref(head);
    return packet;
}

/* Under the lock. */
static struct packet *request_packet_take(struct node_rpc *rpc, const struct node_rpc_call *call,
                                          enum node_rpc_kind kind, json_t *body)
{
    struct packet *packet =
        packet_new_take(rpc,
                        json_pack("{si sI sI so?}", "ask", (int)kind, "number", (json_int_t)call->number,
                                  "queue", (json_int_t)call->queue, "body", body),
                        NULL);

    packet->op.send.node = call->node;
    packet->op.send.slot = store_slot(call->queue);
    return packet;
}

static void fail_call(struct node_rpc *rpc, struct node_rpc_call *call, const char *cause)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "%s; try again", cause);
    end_call(rpc, call, &error);
}

void node_rpc_send_take(struct node_rpc *rpc, struct node_rpc_call *call, enum node_rpc_kind kind,
                        json_t *body)
{
    struct packet *packet = NULL;

    pthread_mutex_lock(&rpc->lock);
    call->number = ++rpc->last_number;
    call->deadline = clock_steady(rpc->shards->wiring->clock) + call->timeout;
    call->waits = kind == NODE_RPC_PULL;
    if (rpc->stopped) {
        json_decref(body);
        fail_call(rpc, call, "the broker is stopping");
    } else {
        map_put(&rpc->calls, &call->number, sizeof call->number, call);
        packet = request_packet_take(rpc, call, kind, body);
        packet->call = call->number;
    }
    pthread_mutex_unlock(&rpc->lock);
    if (packet)
        store_submit(rpc->shards->wiring->store, &packet->op);
}

void node_rpc_end_wait(struct node_rpc *rpc, const struct node_rpc_call *call)
{
    pthread_mutex_lock(&rpc->lock);
    struct packet *packet = request_packet_take(rpc, call, NODE_RPC_END_WAIT, NULL);
    pthread_mutex_unlock(&rpc->lock);
    store_submit(rpc->shards->wiring->store, &packet->op);
}

void node_rpc_end_wait_all(struct node_rpc *rpc)
{
    size_t count = 0;

    pthread_mutex_lock(&rpc->lock);
    struct packet **packets = memory_array(rpc->calls.count, sizeof(struct packet *));
    MAP_EACH (entry, &rpc->calls)
        if (((const struct node_rpc_call *)entry->value)->waits)
            packets[count++] = request_packet_take(rpc, entry->value, NODE_RPC_END_WAIT, NULL);
    pthread_mutex_unlock(&rpc->lock);
    for (size_t i = 0; i < count; i++)
        store_submit(rpc->shards->wiring->store, &packets[i]->op);
    free(packets);
}

void node_rpc_stop(struct node_rpc *rpc)
{
    pthread_mutex_lock(&rpc->lock);
    rpc->stopped = true;
    MAP_EACH (entry, &rpc->calls)
        fail_call(rpc, entry->value, "the broker is stopping");
    pthread_mutex_unlock(&rpc->lock);
}

void node_rpc_request_free(struct node_rpc_request *request)
{
    json_decref(request->body);
    free(request);
}

void node_rpc_reply_take(struct node_rpc_request *request, json_t *answer, const struct buffer *attachment,
                         const struct error *error)
{
    json_t *head = json_pack("{sI so?}", "number", (json_int_t)request->number, "body", answer);

    if (error && error->code != ERROR_NONE) {
        json_object_set_new(head, "code", json_string(error_code_name(error->code)));
        json_object_set_new(head, "error", json_string(error->text));
    }
    struct packet *packet = packet_new_take(request->rpc, head, attachment);
    packet->op.send.node = request->sender;
    store_submit(request->rpc->shards->wiring->store, &packet->op);
    node_rpc_request_free(request);
}

static void serve(struct task *task)
{
    struct node_rpc_request *request = CONTAINER_OF(task, struct node_rpc_request, task);

    request->rpc->handlers[request->kind](request);
}

static uint64_t number_in(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void receive_request(struct node_rpc *rpc, uint64_t sender, const json_t *head)
{
    uint64_t kind = number_in(head, "ask");

    if (kind >= NODE_RPC_KINDS)
        return;
    struct node_rpc_request *request = memory_new(sizeof *request);
    *request = (struct node_rpc_request){.task.run = serve,
                                         .kind = (enum node_rpc_kind)kind,
                                         .rpc = rpc,
                                         .sender = sender,
                                         .number = number_in(head, "number"),
                                         .queue = number_in(head, "queue"),
                                         .body = json_deep_copy(json_object_get(head, "body"))};
    loop_post(shard_set_find(rpc->shards, request->queue)->loop, &request->task);
}

static void receive_reply(struct node_rpc *rpc, const json_t *head, const char *attachment, size_t size)
{
    uint64_t number = number_in(head, "number");
    const char *cause = json_string_value(json_object_get(head, "error"));
    const char *code = json_string_value(json_object_get(head, "code"));
    struct error error;

    error_set(&error, code ? error_code_named(code) : ERROR_NONE, "%s", cause ? cause : "");
    pthread_mutex_lock(&rpc->lock);
    struct node_rpc_call *call = map_get(&rpc->calls, &number, sizeof number);
    if (call) {
        call->answer = json_deep_copy(json_object_get(head, "body"));
        buffer_append(&call->attachment, attachment, size);
        end_call(rpc, call, &error);
    }
    pthread_mutex_unlock(&rpc->lock);
}

void node_rpc_on_mail(struct node_rpc *rpc, uint64_t sender, const void *data, size_t size)
{
    const char *text = data;
    size_t length = strnlen(text, size);
    json_t *head = length < size ? json_loadb(text, length, 0, NULL) : NULL;

    if (json_object_get(head, "ask"))
        receive_request(rpc, sender, head);
    else if (head)
        receive_reply(rpc, head, text + length + 1, size - length - 1);
    json_decref(head);
}

/* Under the lock. */
static bool is_listed(const struct node_rpc *rpc, uint64_t node)
{
    for (size_t i = 0; i < rpc->other_count; i++)
        if (rpc->others[i] == node)
            return true;
    return node == rpc->self;
}

/* A lost connection makes a survey that lists nobody, so no call outlives the id that its answer would go to.
 */
void node_rpc_on_survey(struct node_rpc *rpc)
{
    json_t *cluster = store_cluster(rpc->shards->wiring->store);
    const json_t *nodes = json_object_get(cluster, "nodes");
    int64_t now = clock_steady(rpc->shards->wiring->clock);

    pthread_mutex_lock(&rpc->lock);
    rpc->others = memory_resize(rpc->others, json_array_size(nodes), sizeof *rpc->others);
    rpc->other_count = 0;
    rpc->self = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (json_is_true(json_object_get(node, "self")))
            rpc->self = number_in(node, "id");
        else
            rpc->others[rpc->other_count++] = number_in(node, "id");
    }
    MAP_EACH (entry, &rpc->calls) {
        struct node_rpc_call *call = entry->value;
        if (call->node && !is_listed(rpc, call->node))
            fail_call(rpc, call, rpc->self ? "the node that serves it has gone" : "the database is away");
        else if (now > call->deadline)
            fail_call(rpc, call, "the node that serves it does not answer");
    }
    pthread_mutex_unlock(&rpc->lock);
    json_decref(cluster);
}

uint64_t *node_rpc_others(struct node_rpc *rpc, size_t *count)
{
    pthread_mutex_lock(&rpc->lock);
    *count = rpc->other_count;
    uint64_t *others = memory_copy(rpc->others, *count * sizeof *others);
    pthread_mutex_unlock(&rpc->lock);
    return others;
}

bool node_rpc_is_alive(struct node_rpc *rpc, uint64_t node)
{
    pthread_mutex_lock(&rpc->lock);
    bool alive = is_listed(rpc, node);
    pthread_mutex_unlock(&rpc->lock);
    return alive;
}
