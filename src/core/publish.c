/* Publishing: from a front end's messages to one write of the store.
 *
 * Each message is admitted (publish_admit.c), given an id, and matched against the catalog, which yields the
 * queues that it is for and reserves room in those that reject when full. A long publication does this in
 * several turns, and a large one on the pool. Nothing is visible to anybody yet: if one message is refused,
 * the reservations are given back and the whole publication fails. Otherwise the messages, their targets and
 * any new topics go to the store as one write (publish_store.c). The queues learn of them from the store's
 * journal, after the commit and in its order, and only then is the publisher answered. On a shared store, a
 * write that was matched before another node changed the catalog is matched again just before its commit. */
#include "core/publish_private.h"

#include "base/log.h"
#include "base/text.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGE_PUBLICATION = 256 * 1024, /* matched on the pool, since it may need a document built */
    BYTES_PER_STEP = 2,             /* what building a document costs, in the steps of a filter */
};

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
    if (map_put_text(&pending->new_topics, topic, pending))
        return true;
    char *value = topic_quota_reserve(&pending->topic_quota, &pending->broker->catalog, topic, error);
    if (!value)
        return false;
    add_record(pending, &(struct record_change){.kind = RECORD_TOPIC, .key = topic, .value = value});
    free(value);
    return true;
}

static void give_id(struct pending_publication *pending, struct match *match)
{
    struct broker *broker = pending->broker;
    struct message *message = match->message;
    char room[TEXT_NUMBER_SIZE];

    if (!message->id[0])
        stpcpy(stpcpy(stpcpy(message->id, broker->origin), "-"),
               text_number(room, atomic_fetch_add(&broker->last_serial, 1) + 1));
    else if (pending->publication->of_handler)
        match->is_counted = true;
    else if (!pending->only[0])
        match->claim = text_format("m:%s", message->id);
}

/* Whether a filter needs a large payload's document shows only in matching. Then it is built with the lock
 * released, and matching starts again. */
static bool find_targets(struct pending_publication *pending, struct match *match,
                         const struct matching *matching, struct error *error)
{
    struct event *event = matching->event;
    struct error refusal;

    event->document_forbidden = event->size > CATALOG_LARGEST_DOCUMENT;
    bool good = match_all(match, matching, &refusal);
    if (!event_lacks_document(event)) {
        if (!good)
            *error = refusal;
        return good;
    }
    match_reset(match, false);
    event->document_forbidden = false;
    event->inline_work = 0;
    catalog_unlock(matching->catalog);
    if (event->size >= LARGE_PUBLICATION) {
        document_budget_take(&pending->broker->documents, event->size);
        pending->document_bytes = event->size;
    }
    event_root(event);
    catalog_read(matching->catalog);
    return match_all(match, matching, error);
}

static void finish_event(struct pending_publication *pending, struct event *event)
{
    bool is_large = event->document_wanted && event->size > CATALOG_LARGEST_DOCUMENT;

    pending->filter_work +=
        event->inline_work + (event->document_wanted ? (int64_t)event->size / BYTES_PER_STEP : 0);
    if (is_large)
        catalog_unlock(&pending->broker->catalog);
    event_fini(event);
    if (pending->document_bytes)
        document_budget_return(&pending->broker->documents, pending->document_bytes);
    pending->document_bytes = 0;
    if (is_large)
        catalog_read(&pending->broker->catalog);
}

static bool prepare_message(struct pending_publication *pending, struct matching *matching,
                            struct message *message, struct error *error)
{
    assert(pending->count < pending->publication->count);
    struct match *match = &pending->matches[pending->count++];
    const struct message_qos asked = message->asked;
    bool is_new_topic = false;
    struct event event;

    /* The caller's reference keeps the payload alive, also when an alias replaces the message. */
    match->message = message_ref(message);
    event_init_message(&event, message, broker_now(pending->broker), pending->broker->wiring.metrics);
    matching->event = &event;
    bool good = pending->unfiltered ||
                publish_admit(matching, &match->message, pending->publication->system, &is_new_topic, error);
    if (good && !pending->unfiltered) {
        if (pending->publication->of_handler)
            match->message->asked = asked;
        give_id(pending, match);
        message_seal(match->message, event.now);
    }
    good = good && (!is_new_topic || add_topic(pending, match->message->parts.topic, error)) &&
           find_targets(pending, match, matching, error);
    matching->event = NULL;
    finish_event(pending, &event);
    pending->best_effort = pending->best_effort && match->message->best_effort;
    return good;
}

/* One turn. Each message has a budget for filters of its own, so a long Notify takes several turns, or it
 * would keep its thread and the catalog's lock from everybody else. */
static void prepare(struct pending_publication *pending, struct evaluator *evaluator)
{
    const struct publication *publication = pending->publication;
    struct broker *broker = pending->broker;
    struct matching matching = {.catalog = &broker->catalog,
                                .evaluator = evaluator,
                                .unfiltered = pending->unfiltered,
                                .may_reject = !publication->system,
                                .will_retry = true};
    struct error *error = &pending->op.error;
    int64_t budget = broker->wiring.settings->limits_inline_filter_total_steps;
    bool good = error->code == ERROR_NONE;

    catalog_read(&broker->catalog);
    pending->filter_work = 0;
    if (!pending->prepared) {
        pending->op.write.matched_at = broker->catalog.position;
        pending->op.write.joins = store_joins(broker->wiring.store);
    }
    if (good && pending->only[0])
        good = (matching.only = catalog_find(&broker->catalog, pending->only_kind, pending->only,
                                             broker_now(broker), error)) != NULL;
    if (matching.only)
        resource_ref(matching.only);
    while (good && pending->prepared < publication->count && pending->filter_work < budget) {
        size_t i = pending->prepared++;

        if (!matching.only && !publication->of_handler &&
            has_gone_far_enough(broker, publication->messages[i]->parts.path))
            continue;
        good = prepare_message(pending, &matching, publication->messages[i], error);
        if (!good && publication->count > 1 && error->code != ERROR_QUEUE_FULL)
            error_prefix(error, "message %zu of %zu: ", i + 1, publication->count);
    }
    catalog_unlock(&broker->catalog);
    resource_unref(matching.only);
}

static void start(struct pending_publication *pending);
static void prepared_on_pool(struct job *job);

static void take_next_turn(struct task *task)
{
    struct pending_publication *pending = CONTAINER_OF(task, struct pending_publication, next_turn);
    struct broker *broker = pending->broker;

    start(pending);
    atomic_fetch_sub(&broker->shards.background_tasks, 1);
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
    match_fini(&pending->matches[--pending->count]);
    pending->matches[pending->count] = (struct match){0};
    *look = (struct second_look){{.loop = pending->publication->completion.loop, .done = on_synced}, pending};
    atomic_fetch_add(&pending->broker->shards.background_tasks, 1);
    broker_sync(pending->broker, &look->completion);
}

static void proceed(struct pending_publication *pending)
{
    const struct publication *publication = pending->publication;

    if (pending->op.error.code == ERROR_TOPIC_NOT_SUPPORTED && pending->broker->shards.shared &&
        !pending->synced) {
        look_again(pending);
        return;
    }
    if (pending->op.error.code == ERROR_NONE && pending->prepared < publication->count) {
        pending->next_turn.run = take_next_turn;
        atomic_fetch_add(&pending->broker->shards.background_tasks, 1);
        loop_post(publication->completion.loop, &pending->next_turn);
        return;
    }
    if (pending->op.error.code == ERROR_NONE && publish_decide(pending, prepared_on_pool))
        return;
    /* On a shared store even best effort needs the database, so it would be lost for certain. */
    if (pending->op.error.code == ERROR_NONE && pending->best_effort && pending->broker->shards.shared)
        store_is_healthy(pending->broker->wiring.store, &pending->op.error);
    if (publication->idempotency_key)
        pending->op.write.claim = text_format("i:%s", publication->idempotency_key);
    if (pending->op.error.code == ERROR_QUEUE_FULL && pending->op.write.claim) {
        publish_ask_if_repeated(pending);
        return;
    }
    if (pending->op.error.code != ERROR_NONE || (!pending->count && !publication->change_count)) {
        publish_answer(pending);
        publish_free(pending);
        return;
    }
    assert(pending->prepared == publication->count);
    for (size_t i = 0; i < publication->change_count; i++)
        add_record(pending, &publication->changes[i]);
    pending->op.write.claim_expires =
        broker_now(pending->broker) + pending->broker->wiring.settings->qos_idempotency_window;
    for (size_t i = 0; i < pending->count; i++)
        pending->target_count += pending->matches[i].targets.count + pending->matches[i].local.count;
    if (pending->best_effort)
        publish_best_effort(pending);
    else
        publish_submit(pending, false);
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
    atomic_fetch_sub(&broker->shards.background_tasks, 1);
}

static struct pending_publication *pending_new(struct broker *broker, struct publication *publication)
{
    struct pending_publication *pending =
        memory_new(sizeof *pending + publication->count * sizeof pending->matches[0]);
    const char *only = publication->pull_point ? publication->pull_point : publication->subscription;

    pending->broker = broker;
    pending->publication = publication;
    pending->topic_quota =
        (struct topic_quota){.coming = &broker->coming_topics, .user = publication->publisher};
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
        prepare(pending, broker->shards.items[loop_index(loop)].evaluator);
        proceed(pending);
        return;
    }
    pending->job.work = prepare_on_pool;
    pending->job.done = prepared_on_pool;
    atomic_fetch_add(&broker->shards.background_tasks, 1);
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
    if (op->done != publish_written)
        return;
    struct pending_publication *pending = CONTAINER_OF(op, struct pending_publication, op);
    struct event event;
    struct matching matching = {
        .catalog = &broker->catalog, .evaluator = broker->store_evaluator, .event = &event};

    if (pending->only[0])
        return;
    catalog_read(&broker->catalog);
    op->write.matched_at = broker->catalog.position;
    for (size_t i = 0; i < pending->count; i++) {
        const struct message *message = pending->matches[i].message;

        match_reset(&pending->matches[i], false);
        event_init_message(&event, message, message->published, broker->wiring.metrics);
        event.document_forbidden = event.size > CATALOG_LARGEST_DOCUMENT;
        match_all(&pending->matches[i], &matching, NULL);
        event_fini(&event);
    }
    catalog_unlock(&broker->catalog);
    publish_describe_matches(pending);
}
