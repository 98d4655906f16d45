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
    const struct vocabulary *vocabulary = matching->broker->catalog.vocabulary;
    const char *topic = (*message)->parts.topic;
    struct topic_target target = {0};

    if (topic && !matching->only) {
        if (!topic_tree_check_publish(vocabulary->tree, topic, &target, error))
            return false;
        if (topic_key_is_system(target.key) && !system)
            return error_set(error, ERROR_TOPIC_NOT_SUPPORTED,
                             "only the broker publishes on the topics of " TOPIC_SYSTEM_NAMESPACE);
        if (!vocabulary_check_payload(vocabulary, target.rules, matching->evaluator, matching->event, error))
            return false;
    }
    if (!vocabulary_fill_qos(vocabulary, target.rules, matching->event, &(*message)->asked, error))
        return false;
    message_qos_complete(&(*message)->asked, matching->broker->wiring.settings);
    *is_new_topic = target.is_new;
    if (target.key && strcmp(target.key, topic) != 0) {
        struct message *moved = move_to_topic(*message, target.key, vocabulary->tree);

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

static void add_record(struct commit *commit, const struct record_change *change)
{
    commit->records = memory_resize(commit->records, commit->record_count + 1, sizeof *commit->records);
    commit->records[commit->record_count++] = record_copy(change);
}

static bool add_topic(struct commit *commit, const char *topic, struct error *error)
{
    int64_t most = commit->broker->wiring.settings->limits_max_topics;

    if (map_put_text(&commit->new_topics, topic, commit))
        return true;
    if ((int64_t)(topic_tree_size(commit->broker->catalog.vocabulary->tree) + commit->new_topics.count) >
        most)
        return error_set(error, ERROR_TOO_LARGE,
                         "the topic would be new, and limits.max_topics allows only %" PRId64, most);
    add_record(commit, &(struct record_change){.kind = RECORD_TOPIC, .key = topic, .value = ""});
    return true;
}

static void give_id(struct commit *commit, struct match *match)
{
    struct broker *broker = commit->broker;
    struct message *message = match->message;

    if (!message->id[0])
        (void)snprintf(message->id, sizeof message->id, "%s-%" PRIu64, broker->origin,
                       atomic_fetch_add(&broker->last_serial, 1) + 1);
    else if (!commit->only[0])
        match->claim = text_format("m:%s", message->id);
}

static bool prepare_message(struct commit *commit, struct matching *matching, struct message *message,
                            struct error *error)
{
    struct match *match = &commit->matches[commit->count++];
    bool is_new_topic = false;
    struct event event;

    /* The caller's reference keeps the payload alive, also when an alias replaces the message. */
    match->message = message_ref(message);
    event_init(&event, message->parts.payload, message->parts.payload_size, broker_now(commit->broker));
    matching->event = &event;
    bool good = commit->unfiltered ||
                publish_admit(matching, &match->message, commit->publication->system, &is_new_topic, error);
    if (good && !commit->unfiltered) {
        give_id(commit, match);
        message_seal(match->message, event.now);
    }
    good = good && (!is_new_topic || add_topic(commit, match->message->parts.topic, error)) &&
           match_all(match, matching, error);
    matching->event = NULL;
    commit->filter_work += event.inline_work;
    event_fini(&event);
    commit->best_effort = commit->best_effort && match->message->best_effort;
    return good;
}

/* One turn. Each message has a budget for filters of its own, so a long Notify takes several turns, or it
 * would keep its thread and the catalog's lock from everybody else. */
static void prepare(struct commit *commit, struct evaluator *evaluator)
{
    const struct publication *publication = commit->publication;
    struct broker *broker = commit->broker;
    struct matching matching = {broker, evaluator, .unfiltered = commit->unfiltered,
                                .may_reject = !publication->system};
    struct error *error = &commit->op.error;
    int64_t budget = broker->wiring.settings->limits_inline_filter_total_steps;
    bool good = error->code == ERROR_NONE;

    catalog_read(&broker->catalog);
    commit->filter_work = 0;
    if (!commit->prepared)
        commit->op.write.matched_at = broker->catalog.position;
    if (good && commit->only[0])
        good = (matching.only = catalog_find(&broker->catalog, commit->only_kind, commit->only,
                                             broker_now(broker), error)) != NULL;
    while (good && commit->prepared < publication->count && commit->filter_work < budget) {
        size_t i = commit->prepared++;

        if (!matching.only && has_gone_far_enough(broker, publication->messages[i]->parts.path))
            continue;
        good = prepare_message(commit, &matching, publication->messages[i], error);
        if (!good && publication->count > 1 && error->code != ERROR_QUEUE_FULL)
            error_prefix(error, "message %zu of %zu: ", i + 1, publication->count);
    }
    catalog_unlock(&broker->catalog);
}

static void commit_free(struct commit *commit)
{
    for (size_t i = 0; i < commit->count; i++) {
        match_reset(&commit->matches[i], false);
        message_unref(commit->matches[i].message);
        free(commit->matches[i].claim);
    }
    map_fini(&commit->new_topics, NULL);
    records_free(commit->records, commit->record_count);
    free(commit->messages);
    free((char *)commit->op.write.claim);
    free(commit);
}

static void answer(struct commit *commit)
{
    struct publication *publication = commit->publication;

    if (!publication)
        return;
    if (commit->op.error.code != ERROR_NONE)
        metrics_add(commit->broker->wiring.metrics, METRIC_MESSAGES_REFUSED, (int64_t)publication->count);
    commit->publication = NULL;
    completion_post(&publication->completion, &commit->op.error);
}

static void count_published(const struct commit *commit, const struct message *message, bool repeated)
{
    struct broker *broker = commit->broker;

    if (commit->unfiltered)
        return;
    metrics_add(broker->wiring.metrics, repeated ? METRIC_MESSAGES_REPEATED : METRIC_MESSAGES_PUBLISHED, 1);
    if (repeated)
        return;
    metrics_add(broker->wiring.metrics, METRIC_BYTES_PUBLISHED, (int64_t)message->parts.payload_size);
    if (message->parts.topic && !commit->only[0])
        topics_count_message(broker, message->parts.topic);
}

static void count_lost(const struct commit *commit)
{
    for (size_t i = 0; i < commit->count; i++)
        metrics_add(commit->broker->wiring.metrics, METRIC_DROPPED_BEST_EFFORT,
                    (int64_t)(commit->matches[i].targets.count + commit->matches[i].local.count));
}

static void written(struct store_op *op)
{
    struct commit *commit = CONTAINER_OF(op, struct commit, op);

    if (commit->best_effort)
        atomic_fetch_sub(&commit->broker->unwritten_bytes, commit->bytes);
    if (commit->best_effort && op->error.code != ERROR_NONE)
        count_lost(commit);
    for (size_t i = 0; op->error.code == ERROR_NONE && i < op->write.message_count; i++)
        if (!commit->messages[i].transient)
            count_published(commit, commit->matches[i].message,
                            op->write.repeated || commit->messages[i].repeated);
    answer(commit);
    commit_free(commit);
}

static void describe_targets(struct commit *commit)
{
    for (size_t i = 0; i < commit->count; i++) {
        commit->messages[i].targets = commit->matches[i].targets.items;
        commit->messages[i].target_count = commit->matches[i].targets.count;
    }
}

static void submit(struct commit *commit, bool transient)
{
    struct broker *broker = commit->broker;

    commit->messages = memory_array(commit->count, sizeof *commit->messages);
    for (size_t i = 0; i < commit->count; i++) {
        struct match *match = &commit->matches[i];

        commit->messages[i] = (struct store_message){
            .data = match->message->stored,
            .size = match->message->stored_size,
            .topic = commit->only[0] ? NULL : match->message->parts.topic,
            .claim = transient ? NULL : match->claim,
            .claim_expires = match->message->published + broker->wiring.settings->federation_remember_ids,
            .transient = transient,
            .local = match,
        };
    }
    describe_targets(commit);
    commit->op.kind = STORE_WRITE;
    commit->op.done = written;
    commit->op.write.messages = commit->messages;
    commit->op.write.message_count = commit->count;
    commit->op.write.records = commit->records;
    commit->op.write.record_count = commit->record_count;
    store_submit(broker->wiring.store, &commit->op);
}

/* Best-effort messages go straight to the queues. Leaves in the commit those that were no repeats. */
static void bypass_store(struct commit *commit)
{
    struct broker *broker = commit->broker;
    struct parcel **parcels = memory_array(broker->wiring.loop_count, sizeof(struct parcel *));
    int64_t now = broker_now(broker);
    char *key = (char *)commit->op.write.claim;
    bool all_repeated = key && !recent_claim(&broker->recent, key, now, commit->op.write.claim_expires);
    size_t kept = 0;

    for (size_t i = 0; i < commit->count; i++) {
        struct match match = commit->matches[i];
        bool repeated =
            all_repeated ||
            (match.claim && !recent_claim(&broker->recent, match.claim, now,
                                          now + broker->wiring.settings->federation_remember_ids));

        count_published(commit, match.message, repeated);
        if (!repeated)
            match_dispatch(&match, broker, 0, parcels);
        match_reset(&match, !repeated);
        if (repeated) {
            message_unref(match.message);
            free(match.claim);
        } else {
            commit->matches[kept++] = match;
        }
    }
    commit->count = kept;
    commit->op.write.claim = NULL;
    free(key);
    shards_post(broker, parcels);
    free(parcels);
}

/* The publisher is answered first. One node then stores only the current message; several need the journal to
 * reach each other. */
static void write_behind(struct commit *commit)
{
    struct broker *broker = commit->broker;

    if (!broker->shared)
        bypass_store(commit);
    if (broker->unwritten_bytes > MOST_UNWRITTEN_BYTES) {
        count_lost(commit);
        answer(commit);
        commit_free(commit);
        return;
    }
    atomic_fetch_add(&broker->unwritten_bytes, commit->bytes);
    struct publication *publication = commit->publication;
    commit->publication = NULL;
    submit(commit, !broker->shared);
    completion_post(&publication->completion, NULL);
}

static void start(struct commit *commit);

static void take_next_turn(struct task *task)
{
    struct commit *commit = CONTAINER_OF(task, struct commit, next_turn);
    struct broker *broker = commit->broker;

    start(commit);
    atomic_fetch_sub(&broker->errands, 1);
}

struct second_look {
    struct completion completion;
    struct commit *commit;
};

/* Should the database be away, that is the cause to name: the topic may well exist. */
static void on_synced(struct completion *completion)
{
    struct second_look *look = CONTAINER_OF(completion, struct second_look, completion);
    struct commit *commit = look->commit;

    commit->op.error = completion->error;
    free(look);
    take_next_turn(&commit->next_turn);
}

/* Another node may have made the topic a moment ago, so the last message is tried again once that is known.
 */
static void look_again(struct commit *commit)
{
    struct second_look *look = memory_new(sizeof *look);

    commit->synced = true;
    commit->prepared--;
    message_unref(commit->matches[--commit->count].message);
    *look = (struct second_look){{.loop = commit->publication->completion.loop, .done = on_synced}, commit};
    atomic_fetch_add(&commit->broker->errands, 1);
    broker_sync(commit->broker, &look->completion);
}

static void proceed(struct commit *commit)
{
    const struct publication *publication = commit->publication;

    if (commit->op.error.code == ERROR_TOPIC_NOT_SUPPORTED && commit->broker->shared && !commit->synced) {
        look_again(commit);
        return;
    }
    if (commit->op.error.code == ERROR_NONE && commit->prepared < publication->count) {
        commit->next_turn.run = take_next_turn;
        atomic_fetch_add(&commit->broker->errands, 1);
        loop_post(publication->completion.loop, &commit->next_turn);
        return;
    }
    /* On a shared store even best effort needs the database, so it would be lost for certain. */
    if (commit->op.error.code == ERROR_NONE && commit->best_effort && commit->broker->shared)
        store_is_healthy(commit->broker->wiring.store, &commit->op.error);
    if (commit->op.error.code != ERROR_NONE || (!commit->count && !publication->change_count)) {
        answer(commit);
        commit_free(commit);
        return;
    }
    for (size_t i = 0; i < publication->change_count; i++)
        add_record(commit, &publication->changes[i]);
    if (publication->idempotency_key) {
        commit->op.write.claim = text_format("i:%s", publication->idempotency_key);
        commit->op.write.claim_expires =
            broker_now(commit->broker) + commit->broker->wiring.settings->qos_idempotency_window;
    }
    if (commit->best_effort)
        write_behind(commit);
    else
        submit(commit, false);
}

static void prepare_on_pool(struct job *job)
{
    struct commit *commit = CONTAINER_OF(job, struct commit, job);
    struct evaluator *evaluator = evaluator_new(commit->broker->wiring.settings);

    prepare(commit, evaluator);
    evaluator_free(evaluator);
}

static void prepared_on_pool(struct job *job)
{
    struct commit *commit = CONTAINER_OF(job, struct commit, job);
    struct broker *broker = commit->broker;

    proceed(commit);
    atomic_fetch_sub(&broker->errands, 1);
}

static struct commit *commit_new(struct broker *broker, struct publication *publication)
{
    struct commit *commit = memory_new(sizeof *commit + publication->count * sizeof commit->matches[0]);
    const char *only = publication->pull_point ? publication->pull_point : publication->subscription;

    commit->broker = broker;
    commit->publication = publication;
    commit->best_effort = !publication->change_count;
    commit->only_kind = publication->pull_point ? RESOURCE_PULL_POINT : RESOURCE_SUBSCRIPTION;
    if (only)
        text_copy(commit->only, sizeof commit->only,
                  *only && strlen(only) < sizeof commit->only ? only : "?");
    for (size_t i = 0; i < publication->count; i++)
        commit->bytes += (int64_t)publication->messages[i]->stored_size;
    return commit;
}

static void start(struct commit *commit)
{
    struct broker *broker = commit->broker;
    struct loop *loop = commit->publication->completion.loop;

    if (commit->bytes < LARGE_PUBLICATION) {
        prepare(commit, broker->shards[loop_index(loop)].evaluator);
        proceed(commit);
        return;
    }
    commit->job.work = prepare_on_pool;
    commit->job.done = prepared_on_pool;
    atomic_fetch_add(&broker->errands, 1);
    pool_submit(broker->wiring.pool, loop, &commit->job);
}

void broker_publish(struct broker *broker, struct publication *publication)
{
    start(commit_new(broker, publication));
}

void publish_again(struct broker *broker, struct publication *publication, struct store_note *notes,
                   size_t note_count)
{
    struct commit *commit = commit_new(broker, publication);

    commit->unfiltered = true;
    commit->best_effort = false;
    commit->op.write.notes = notes;
    commit->op.write.note_count = note_count;
    start(commit);
}

void publish_rematch(struct broker *broker, struct store_op *op)
{
    if (op->done != written)
        return;
    struct commit *commit = CONTAINER_OF(op, struct commit, op);
    struct event event;
    struct matching matching = {.broker = broker, .evaluator = broker->store_evaluator, .event = &event};

    if (commit->only[0])
        return;
    catalog_read(&broker->catalog);
    op->write.matched_at = broker->catalog.position;
    for (size_t i = 0; i < commit->count; i++) {
        const struct message *message = commit->matches[i].message;

        match_reset(&commit->matches[i], false);
        event_init(&event, message->parts.payload, message->parts.payload_size, message->published);
        match_all(&commit->matches[i], &matching, NULL);
        event_fini(&event);
    }
    catalog_unlock(&broker->catalog);
    describe_targets(commit);
}
