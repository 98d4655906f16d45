/* The end of a publication: its write to the store, its counts, and the answer to its publisher. */
#include "core/publish_private.h"

#include <stdlib.h>

void publish_free(struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++) {
        match_reset(&pending->matches[i], false);
        match_fini(&pending->matches[i]);
    }
    map_fini(&pending->new_topics, NULL);
    topic_quota_fini(&pending->topic_quota);
    records_free(pending->records, pending->record_count);
    free(pending->messages);
    free((char *)pending->op.write.claim);
    free(pending);
}

void publish_answer(struct pending_publication *pending)
{
    struct publication *publication = pending->publication;

    if (!publication)
        return;
    if (pending->op.error.code != ERROR_NONE && !publication->counts_own_refusals)
        metrics_add(pending->broker->wiring.metrics, METRIC_MESSAGES_REFUSED, (int64_t)publication->count);
    pending->publication = NULL;
    topic_quota_fini(&pending->topic_quota); /* before the publisher can ask again */
    if (pending->op.error.code == ERROR_NONE)
        shard_set_complete(&pending->broker->shards, &publication->completion, pending->count,
                           pending->target_count);
    else
        completion_post(&publication->completion, &pending->op.error);
}

void publish_report(const struct pending_publication *pending, const struct message *message)
{
    const struct broker_wiring *wiring = &pending->broker->wiring;

    if (wiring->published && pending->publication)
        wiring->published(wiring->context, pending->publication, message);
}

void publish_count(const struct pending_publication *pending, const struct match *match, bool repeated)
{
    const struct message *message = match->message;
    struct broker *broker = pending->broker;

    if (pending->unfiltered || match->is_counted)
        return;
    metrics_add(broker->wiring.metrics, repeated ? METRIC_MESSAGES_REPEATED : METRIC_MESSAGES_PUBLISHED, 1);
    if (repeated)
        return;
    publish_report(pending, message);
    metrics_add(broker->wiring.metrics, METRIC_BYTES_PUBLISHED, (int64_t)message->parts.payload_size);
    if (message->parts.topic && !pending->only[0])
        statuses_count_message(broker, message->parts.topic);
}

void publish_count_lost(const struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        metrics_add(pending->broker->wiring.metrics, METRIC_DROPPED_BEST_EFFORT,
                    (int64_t)(pending->matches[i].targets.count + pending->matches[i].local.count));
}

void publish_written(struct store_op *op)
{
    struct pending_publication *pending = CONTAINER_OF(op, struct pending_publication, op);

    if (pending->best_effort)
        atomic_fetch_sub(&pending->broker->unwritten_bytes, pending->bytes);
    if (pending->best_effort && op->error.code != ERROR_NONE)
        publish_count_lost(pending);
    for (size_t i = 0; op->error.code == ERROR_NONE && i < op->write.message_count; i++)
        if (!pending->messages[i].transient)
            publish_count(pending, &pending->matches[i], op->write.repeated || pending->messages[i].repeated);
    publish_answer(pending);
    publish_free(pending);
}

static void answer_if_repeated(struct pending_publication *pending, bool repeated)
{
    if (repeated) {
        pending->op.error = (struct error){0};
        metrics_add(pending->broker->wiring.metrics, METRIC_MESSAGES_REPEATED,
                    (int64_t)pending->publication->count);
    }
    publish_answer(pending);
    publish_free(pending);
}

struct inquiry {
    struct store_op op;
    struct pending_publication *pending;
};

/* If the store cannot tell, that is the cause to name: the first copy may well have been published. */
static void on_inquired(struct store_op *op)
{
    struct inquiry *inquiry = CONTAINER_OF(op, struct inquiry, op);

    if (op->error.code != ERROR_NONE)
        inquiry->pending->op.error = op->error;
    answer_if_repeated(inquiry->pending, op->error.code == ERROR_NONE && op->write.repeated);
    free(inquiry);
}

void publish_ask_if_repeated(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;

    for (size_t i = 0; i < pending->count; i++)
        match_reset(&pending->matches[i], false);
    if (recent_ids_has(&broker->recent_requests, pending->op.write.claim, broker_now(broker))) {
        answer_if_repeated(pending, true);
        return;
    }
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    *inquiry = (struct inquiry){
        {.kind = STORE_WRITE, .done = on_inquired, .write.claim = pending->op.write.claim}, pending};
    store_submit(broker->wiring.store, &inquiry->op);
}

static struct store_filing filing_of(struct broker *broker, const struct message *message)
{
    return (struct store_filing){history_rules_find(&broker->catalog, message->parts.topic),
                                 message->topic_hash, message->published, message->id};
}

void publish_describe_matches(struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++) {
        const struct match *match = &pending->matches[i];
        const struct message *message = match_message(match);
        struct store_message *stored = &pending->messages[i];

        stored->data = message->stored;
        stored->size = message->stored_size;
        stored->targets = match->targets.items;
        stored->target_count = match->targets.count;
        stored->topic = match->is_private ? NULL : message->parts.topic;
        stored->filing = stored->topic && !message->best_effort ? filing_of(pending->broker, message)
                                                                : (struct store_filing){0};
    }
}

void publish_submit(struct pending_publication *pending, bool transient)
{
    struct broker *broker = pending->broker;

    pending->messages = memory_array(pending->count, sizeof *pending->messages);
    for (size_t i = 0; i < pending->count; i++) {
        struct match *match = &pending->matches[i];

        pending->messages[i] = (struct store_message){
            .claim = transient ? NULL : match->claim,
            .claim_expires = match->message->published + broker->wiring.settings->federation_remember_ids,
            .transient = transient,
            .local = match,
        };
    }
    publish_describe_matches(pending);
    pending->op.kind = STORE_WRITE;
    pending->op.done = publish_written;
    pending->op.write.messages = pending->messages;
    pending->op.write.message_count = pending->count;
    pending->op.write.records = pending->records;
    pending->op.write.record_count = pending->record_count;
    store_submit(broker->wiring.store, &pending->op);
}
