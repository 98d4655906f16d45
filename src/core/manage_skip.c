/* Takes an operator's skip, or look at the head of a queue, to the node that delivers the subscription. */
#include "core/manage.h"

#include "core/broker_private.h"
#include "core/delivery/skip.h"

#include <stdlib.h>

enum {
    ANSWER_TIMEOUT = 15000 /* longer than the other node waits for the head of the queue */
};

/* One that this node has asked of another. */
struct sent_skip {
    struct node_rpc_call call;
    struct report *report;
};

/* One that another node has asked for. */
struct served_skip {
    struct report report;
    struct node_rpc_request *request;
};

static void on_served(struct completion *completion)
{
    struct served_skip *served = CONTAINER_OF(completion, struct served_skip, report.completion);
    struct message *head = served->report.message;
    struct buffer stored = {0};

    if (head)
        buffer_append(&stored, head->stored, head->stored_size);
    node_rpc_reply_take(served->request, served->report.json, &stored, &completion->error);
    buffer_fini(&stored);
    message_unref(head);
    free(served);
}

void manage_skip_serve(struct node_rpc_request *request)
{
    struct shard_set *shards = request->rpc->shards;
    struct served_skip *served = memory_new(sizeof *served);

    *served = (struct served_skip){
        .report.completion = {.loop = shard_set_find(shards, request->queue)->loop, .done = on_served},
        .request = request};
    skip_start(shards, request->queue, request->kind == NODE_RPC_HEAD,
               json_string_value(json_object_get(request->body, "message_id")), &served->report);
}

static void on_answer(struct completion *completion)
{
    struct sent_skip *sent = CONTAINER_OF(completion, struct sent_skip, call.completion);

    if (!completion_failed(completion)) {
        sent->report->json = json_incref(sent->call.answer);
        if (sent->call.attachment.size)
            sent->report->message = message_decode(sent->call.attachment.data, sent->call.attachment.size);
    }
    node_rpc_call_fini(&sent->call);
    completion_post(&sent->report->completion, &completion->error);
    free(sent);
}

static void ask(struct broker *broker, const struct resource *subscription, enum node_rpc_kind kind,
                const char *message_id, struct report *report)
{
    catalog_read(&broker->catalog);
    bool runs_here = !broker->shards.shared || catalog_runs(&broker->catalog, subscription->queue);
    catalog_unlock(&broker->catalog);

    if (runs_here) {
        skip_start(&broker->shards, subscription->queue, kind == NODE_RPC_HEAD, message_id, report);
        return;
    }
    struct sent_skip *sent = memory_new(sizeof *sent);
    *sent = (struct sent_skip){.call = {.completion = {.loop = report->completion.loop, .done = on_answer},
                                        .queue = subscription->queue,
                                        .timeout = ANSWER_TIMEOUT},
                               .report = report};
    node_rpc_send_take(&broker->rpc, &sent->call, kind, json_pack("{ss*}", "message_id", message_id));
}

void broker_skip(struct broker *broker, const struct resource *subscription, const char *message_id,
                 struct report *report)
{
    ask(broker, subscription, NODE_RPC_SKIP, message_id, report);
}

void broker_peek(struct broker *broker, const struct resource *subscription, struct report *report)
{
    ask(broker, subscription, NODE_RPC_HEAD, NULL, report);
}
