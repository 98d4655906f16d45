#include "core/publish_private.h"

#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGE_PUBLICATION = 256 * 1024,          /* matched on the pool, since it may need a document built */
    MOST_UNWRITTEN_BYTES = 64 * 1024 * 1024, /* of best-effort messages that wait for a slow store */
};

static struct message *move_to_topic(struct message *message, const char *topic,
                                     const struct topic_tree *tree)
{
    struct message_parts parts = message->parts;
    struct topic_spelling spelling;
    struct buffer declarations = {0};

    topic_key_spell(topic, topic_tree_prefixes(tree), &spelling);
    namespaces_write(spelling.namespaces, &declarations);
    parts.topic = topic;
    parts.topic_text = spelling.text;
    parts.topic_declarations = buffer_text(&declarations);
    parts.topic_dialect = NULL;
    struct message *moved = message_new(&parts, &message->asked, message->id);
    buffer_fini(&declarations);
    topic_spelling_fini(&spelling);
    return moved;
}

bool publish_admit(const struct matching *matching, struct message **message, bool system, bool *is_new_topic,
                   struct error *error)
{
    const struct topic_definitions *definitions = matching->broker->catalog.definitions;
    const char *topic = (*message)->parts.topic;
    struct topic_target target = {0};

    if (topic && !matching->only) {
        if (!topic_tree_check_publish(definitions->tree, topic, &target, error))
            return false;
        if (topic_key_is_system(target.key) && !system)
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "only the broker publishes on the topics of " TOPIC_SYSTEM_NAMESPACE);
        if (!topic_definitions_check_payload(definitions, target.rules, matching->evaluator, matching->event,
                                             error))
            return false;
    }
    if (!topic_definitions_fill_qos(definitions, target.rules, matching->event, &(*message)->asked, error))
        return false;
    message_qos_complete(&(*message)->asked, matching->broker->wiring.settings);
    *is_new_topic = target.is_new;
    if (target.key && strcmp(target.key, topic) != 0) {
        struct message *moved = move_to_topic(*message, target.key, definitions->tree);

        message_unref(*message);
        *message = moved;
    }
    return true;
}

/* Whether a message from another broker goes no further, and under which count. */
static bool has_gone_far_enough(struct broker *broker, const char *path)
{
    static struct log_gate gate;
    int64_t hops = 1;

    if (!path || !*path)
        return false;
    if (strstr(path, store_identity(broker->wiring.store))) {
        metrics_add(broker->wiring.metrics, METRIC_MESSAGES_LOOPED, 1);
        return true;
    }
    for (const char *space = strchr(path, ' '); space; space = strchr(space + 1, ' '))
        hops++;
    if (hops <= broker->wiring.settings->federation_max_hops)
        return false;
    metrics_add(broker->wiring.metrics, METRIC_MESSAGES_TOO_FAR, 1);
    if (log_gate_pass(&gate, 60000))
        log_warning(
            "ignoring messages that have crossed more links than federation.max_hops; one came by %.500s",
            path);
    return true;
}

static void add_record(struct pending_publication *pending, const struct record_change *change)
{
    pending->records = memory_resize(pending->records, pending->record_count + 1, sizeof *pending->records);
    pending->records[pending->record_count++] = record_copy(change);
}

static bool add_topic(struct pending_publication *pending, const char *topic, struct error *error)
{
    int64_t most = pending->broker->wiring.settings->limits_max_topics;

    if (map_put_text(&pending->new_topics, topic, pending))
        return true;
    if ((int64_t)(topic_tree_size(pending->broker->catalog.definitions->tree) + pending->new_topics.count) >
        most)
        return error_set(error, ERROR_TOO_LARGE,
                         "the topic would be new, and limits.max_topics allows only %" PRId64, most);
    add_record(pending, &(struct record_change){.kind = RECORD_TOPIC, .key = topic, .value = ""});
    return true;
}

static void give_id(struct pending_publication *pending, struct match *match)
{
    struct broker *broker = pending->broker;
    struct message *message = match->message;

    if (!message->id[0])
        (void)snprintf(message->id, sizeof message->id, "%s-%" PRIu64, broker->origin,
                       atomic_fetch_add(&broker->last_serial, 1) + 1);
    else if (!pending->only[0])
        match->claim = text_format("m:%s", message->id);
}

static bool prepare_message(struct pending_publication *pending, struct matching *matching,
                            struct message *message, struct error *error)
{
    struct match *match = &pending->matches[pending->count++];
    bool is_new_topic = false;
    struct event event;

    /* The caller's reference keeps the payload alive, also when an alias replaces the message. */
    match->message = message_ref(message);
    event_init(&event, message->parts.payload, message->parts.payload_size, broker_now(pending->broker));
    matching->event = &event;
    bool good = pending->unfiltered ||
                publish_admit(matching, &match->message, pending->publication->system, &is_new_topic, error);
    if (good && !pending->unfiltered) {
        give_id(pending, match);
        message_seal(match->message, event.now);
    }
    good = good && (!is_new_topic || add_topic(pending, match->message->parts.topic, error)) &&
           match_all(match, matching, error);
    matching->event = NULL;
    pending->filter_work += event.inline_work;
    event_fini(&event);
    pending->best_effort = pending->best_effort && match->message->best_effort;
    return good;
}

/* One turn. Each message has a budget for filters of its own, so a long Notify takes several turns, or it
 * would keep its thread and the catalog's lock from everybody else. */
static void prepare(struct pending_publication *pending, struct evaluator *evaluator)
{
    const struct publication *publication = pending->publication;
    struct broker *broker = pending->broker;
    struct matching matching = {broker, evaluator, .unfiltered = pending->unfiltered,
                                .may_reject = !publication->system};
    struct error *error = &pending->op.error;
    int64_t budget = broker->wiring.settings->limits_inline_filter_total_steps;
    bool good = error->code == ERROR_NONE;

    catalog_read(&broker->catalog);
    pending->filter_work = 0;
    if (!pending->prepared)
        pending->op.write.matched_at = broker->catalog.position;
    if (good && pending->only[0])
        good = (matching.only = catalog_find(&broker->catalog, pending->only_kind, pending->only,
                                             broker_now(broker), error)) != NULL;
    while (good && pending->prepared < publication->count && pending->filter_work < budget) {
        size_t i = pending->prepared++;

        if (!matching.only && has_gone_far_enough(broker, publication->messages[i]->parts.path))
            continue;
        good = prepare_message(pending, &matching, publication->messages[i], error);
        if (!good && publication->count > 1 && error->code != ERROR_QUEUE_FULL)
            error_prefix(error, "message %zu of %zu: ", i + 1, publication->count);
    }
    catalog_unlock(&broker->catalog);
}

static void pending_free(struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++) {
        match_reset(&pending->matches[i], false);
        message_unref(pending->matches[i].message);
        free(pending->matches[i].claim);
    }
    map_fini(&pending->new_topics, NULL);
    records_free(pending->records, pending->record_count);
    free(pending->messages);
    free((char *)pending->op.write.claim);
    free(pending);
}

static void answer(struct pending_publication *pending)
{
    struct publication *publication = pending->publication;

    if (!publication)
        return;
    if (pending->op.error.code != ERROR_NONE)
        metrics_add(pending->broker->wiring.metrics, METRIC_MESSAGES_REFUSED, (int64_t)publication->count);
    pending->publication = NULL;
    completion_post(&publication->completion, &pending->op.error);
}

static void count_published(const struct pending_publication *pending, const struct message *message,
                            bool repeated)
{
    struct broker *broker = pending->broker;

    if (pending->unfiltered)
        return;
    metrics_add(broker->wiring.metrics, repeated ? METRIC_MESSAGES_REPEATED : METRIC_MESSAGES_PUBLISHED, 1);
    if (repeated)
        return;
    metrics_add(broker->wiring.metrics, METRIC_BYTES_PUBLISHED, (int64_t)message->parts.payload_size);
    if (message->parts.topic && !pending->only[0])
        topics_count_message(broker, message->parts.topic);
}

static void count_lost(const struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        metrics_add(pending->broker->wiring.metrics, METRIC_DROPPED_BEST_EFFORT,
                    (int64_t)(pending->matches[i].targets.count + pending->matches[i].local.count));
}

static void written(struct store_op *op)
{
    struct pending_publication *pending = CONTAINER_OF(op, struct pending_publication, op);

    if (pending->best_effort)
        atomic_fetch_sub(&pending->broker->unwritten_bytes, pending->bytes);
    if (pending->best_effort && op->error.code != ERROR_NONE)
        count_lost(pending);
    for (size_t i = 0; op->error.code == ERROR_NONE && i < op->write.message_count; i++)
        if (!pending->messages[i].transient)
            count_published(pending, pending->matches[i].message,
                            op->write.repeated || pending->messages[i].repeated);
    answer(pending);
    pending_free(pending);
}

static void describe_targets(struct pending_publication *pending)
{
    for (size_t i = 0; i < pending->count; i++) {
        pending->messages[i].targets = pending->matches[i].targets.items;
        pending->messages[i].target_count = pending->matches[i].targets.count;
    }
}

static void submit(struct pending_publication *pending, bool transient)
{
    struct broker *broker = pending->broker;

    pending->messages = memory_array(pending->count, sizeof *pending->messages);
    for (size_t i = 0; i < pending->count; i++) {
        struct match *match = &pending->matches[i];

        pending->messages[i] = (struct store_message){
            .data = match->message->stored,
            .size = match->message->stored_size,
            .topic = pending->only[0] ? NULL : match->message->parts.topic,
            .claim = transient ? NULL : match->claim,
            .claim_expires = match->message->published + broker->wiring.settings->federation_remember_ids,
            .transient = transient,
            .local = match,
        };
    }
    describe_targets(pending);
    pending->op.kind = STORE_WRITE;
    pending->op.done = written;
    pending->op.write.messages = pending->messages;
    pending->op.write.message_count = pending->count;
    pending->op.write.records = pending->records;
    pending->op.write.record_count = pending->record_count;
    store_submit(broker->wiring.store, &pending->op);
}

/* Best-effort messages go straight to the queues. Leaves in the commit those that were no repeats. */
static void bypass_store(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;
    struct shard_inbox **inboxes = memory_array(broker->wiring.loop_count, sizeof(struct shard_inbox *));
    int64_t now = broker_now(broker);
    char *key = (char *)pending->op.write.claim;
    bool all_repeated = key && !recent_ids_claim(&broker->recent, key, now, pending->op.write.claim_expires);
    size_t kept = 0;

    for (size_t i = 0; i < pending->count; i++) {
        struct match match = pending->matches[i];
        bool repeated =
            all_repeated ||
            (match.claim && !recent_ids_claim(&broker->recent, match.claim, now,
                                              now + broker->wiring.settings->federation_remember_ids));

        count_published(pending, match.message, repeated);
        if (!repeated)
            match_dispatch(&match, broker, 0, inboxes);
        match_reset(&match, !repeated);
        if (repeated) {
            message_unref(match.message);
            free(match.claim);
        } else {
            pending->matches[kept++] = match;
        }
    }
    pending->count = kept;
    pending->op.write.claim = NULL;
    free(key);
    shards_post(broker, inboxes);
    free(inboxes);
}

/* The publisher is answered first. One node then stores only the current message; several need the journal to
 * reach each other. */
static void write_behind(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;

    if (!broker->shared)
        bypass_store(pending);
    if (broker->unwritten_bytes > MOST_UNWRITTEN_BYTES) {
        count_lost(pending);
        answer(pending);
        pending_free(pending);
        return;
    }
    atomic_fetch_add(&broker->unwritten_bytes, pending->bytes);
    struct publication *publication = pending->publication;
    pending->publication = NULL;
    submit(pending, !broker->shared);
    completion_post(&publication->completion, NULL);
}

static void start(struct pending_publication *pending);

static void take_next_turn(struct task *task)
{
    struct pending_publication *pending = CONTAINER_OF(task, struct pending_publication, next_turn);
    struct broker *broker = pending->broker;

    start(pending);
    atomic_fetch_sub(&broker->background_tasks, 1);
}

struct second_look {
    struct completion completion;
    struct pending_publication *pending;
};

/* Should the database be away, that is the cause to name: the topic may well exist. */
static void on_synced(struct completion *completion)
{
    struct second_look *look = CONTAINER_OF(completion, struct second_look, completion);
    struct pending_publication *pending = look->pending;

    pending->op.error = completion->error;
    free(look);
    take_next_turn(&pending->next_turn);
}

/* Another node may have made the topic a moment ago, so the last message is tried again once that is known.
 */
static void look_again(struct pending_publication *pending)
{
    struct second_look *look = memory_new(sizeof *look);

    pending->synced = true;
    pending->prepared--;
    message_unref(pending->matches[--pending->count].message);
    *look = (struct second_look){{.loop = pending->publication->completion.loop, .done = on_synced}, pending};
    atomic_fetch_add(&pending->broker->background_tasks, 1);
    broker_sync(pending->broker, &look->completion);
}

static void proceed(struct pending_publication *pending)
{
    const struct publication *publication = pending->publication;

    if (pending->op.error.code == ERROR_TOPIC_NOT_SUPPORTED && pending->broker->shared && !pending->synced) {
        look_again(pending);
        return;
    }
    if (pending->op.error.code == ERROR_NONE && pending->prepared < publication->count) {
        pending->next_turn.run = take_next_turn;
        atomic_fetch_add(&pending->broker->background_tasks, 1);
        loop_post(publication->completion.loop, &pending->next_turn);
        return;
    }
    /* On a shared store even best effort needs the database, so it would be lost for certain. */
    if (pending->op.error.code == ERROR_NONE && pending->best_effort && pending->broker->shared)
        store_is_healthy(pending->broker->wiring.store, &pending->op.error);
    if (pending->op.error.code != ERROR_NONE || (!pending->count && !publication->change_count)) {
        answer(pending);
        pending_free(pending);
        return;
    }
    for (size_t i = 0; i < publication->change_count; i++)
        add_record(pending, &publication->changes[i]);
    if (publication->idempotency_key) {
        pending->op.write.claim = text_format("i:%s", publication->idempotency_key);
        pending->op.write.claim_expires =
            broker_now(pending->broker) + pending->broker->wiring.settings->qos_idempotency_window;
    }
    if (pending->best_effort)
        write_behind(pending);
    else
        submit(pending, false);
}

static void prepare_on_pool(struct job *job)
{
    struct pending_publication *pending = CONTAINER_OF(job, struct pending_publication, job);
    struct evaluator *evaluator = evaluator_new(pending->broker->wiring.settings);

    prepare(pending, evaluator);
    evaluator_free(evaluator);
}

static void prepared_on_pool(struct job *job)
{
    struct pending_publication *pending = CONTAINER_OF(job, struct pending_publication, job);
    struct broker *broker = pending->broker;

    proceed(pending);
    atomic_fetch_sub(&broker->background_tasks, 1);
}

static struct pending_publication *pending_new(struct broker *broker, struct publication *publication)
{
    struct pending_publication *pending =
        memory_new(sizeof *pending + publication->count * sizeof pending->matches[0]);
    const char *only = publication->pull_point ? publication->pull_point : publication->subscription;

    pending->broker = broker;
    pending->publication = publication;
    pending->best_effort = !publication->change_count;
    pending->only_kind = publication->pull_point ? RESOURCE_PULL_POINT : RESOURCE_SUBSCRIPTION;
    if (only)
        text_copy(pending->only, sizeof pending->only,
                  *only && strlen(only) < sizeof pending->only ? only : "?");
    for (size_t i = 0; i < publication->count; i++)
        pending->bytes += (int64_t)publication->messages[i]->stored_size;
    return pending;
}

static void start(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;
    struct loop *loop = pending->publication->completion.loop;

    if (pending->bytes < LARGE_PUBLICATION) {
        prepare(pending, broker->shards[loop_index(loop)].evaluator);
        proceed(pending);
        return;
    }
    pending->job.work = prepare_on_pool;
    pending->job.done = prepared_on_pool;
    atomic_fetch_add(&broker->background_tasks, 1);
    pool_submit(broker->wiring.pool, loop, &pending->job);
}

void broker_publish(struct broker *broker, struct publication *publication)
{
    start(pending_new(broker, publication));
}

void publish_again(struct broker *broker, struct publication *publication, struct store_note *notes,
                   size_t note_count)
{
    struct pending_publication *pending = pending_new(broker, publication);

    pending->unfiltered = true;
    pending->best_effort = false;
    pending->op.write.notes = notes;
    pending->op.write.note_count = note_count;
    start(pending);
}

void publish_rematch(struct broker *broker, struct store_op *op)
{
    if (op->done != written)
        return;
    struct pending_publication *pending = CONTAINER_OF(op, struct pending_publication, op);
    struct event event;
    struct matching matching = {.broker = broker, .evaluator = broker->store_evaluator, .event = &event};

    if (pending->only[0])
        return;
    catalog_read(&broker->catalog);
    op->write.matched_at = broker->catalog.position;
    for (size_t i = 0; i < pending->count; i++) {
        const struct message *message = pending->matches[i].message;

        match_reset(&pending->matches[i], false);
        event_init(&event, message->parts.payload, message->parts.payload_size, message->published);
        match_all(&pending->matches[i], &matching, NULL);
        event_fini(&event);
    }
    catalog_unlock(&broker->catalog);
    describe_targets(pending);
}
