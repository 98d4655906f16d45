/* Results are published in their order, as many in one commit as can be, each commit with their receipts. The
 * core takes a publication whole or not at all, so a run that is refused is halved until the result at fault
 * stands alone; its original then becomes a dead letter, and the next run is twice as long again. What is
 * the fault of no result, such as a full disk or a full queue, fails the delivery like a consumer's silence.
 *
 * A result on its original's topic takes the original's place and id. One on another topic is a new message,
 * which meets that topic's handlers from the top, and counts how often that has happened to its forebears. */
#include "core/handler/results.h"

#include "base/text.h"
#include "core/delivery/active_queue.h"
#include "core/delivery/shard_set.h"
#include "core/handler/receipts.h"
#include "core/publish.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_MOVES = 16
};

struct results {
    struct publication publication;
    struct record_change receipt;
    struct active_queue *active; /* NULL once abandoned */
    struct resource *handler;    /* whose name the publication borrows */
    struct receipts *receipts;
    struct delivery *delivery; /* whose first message is that of the item `next` */
    struct handler_result *items;
    size_t count;
    size_t next;
    size_t run; /* how many items from there are being published */
};

/* The headers of wsnd's own that a result inherits. Any other may tell what the handler has taken out. */
static const char *const inherited[] = {HEADER_ACTION, HEADER_RECIPIENT, HEADER_HANDLERS, HEADER_MOVES,
                                        HEADER_CAMERA, HEADER_NO_CHANGE, HEADER_ORIGIN,   HEADER_EVENT_TYPE};
enum {
    INHERITED_IF_MOVED = 2 /* the first so many */
};

static bool is_inherited(const struct message_header *header, size_t count)
{
    while (count && !text_equal(inherited[count - 1], header->name))
        count--;
    return !header->own || count > 0;
}

static bool is_moved(const struct message *result, const struct message *original)
{
    return !text_equal(result->parts.topic, original->parts.topic);
}

static long moves_of(const struct message *message)
{
    const char *moves = message_own_text(&message->parts, HEADER_MOVES);

    return moves ? strtol(moves, NULL, 10) : 0;
}

/* A new message may go to the brokers that its original came by. It keeps their number, so that
 * federation.max_hops ends a cycle through handlers on several brokers. */
static char *path_without_identities(const char *path)
{
    char *copy = text_duplicate(path);

    for (char *slash = copy; slash && (slash = strchr(slash, '/')); slash++)
        memset(slash + 1, '0', strspn(slash + 1, "0123456789abcdef"));
    return copy;
}

static struct message *complete(const struct resource *handler, const struct message *result,
                                const struct message *original)
{
    const struct message_qos qos = {.priority = original->priority,
                                    .start = original->starts,
                                    .stop = original->expires == TIME_NEVER ? 0 : original->expires,
                                    .reliability = original->best_effort ? RELIABILITY_BEST_EFFORT
                                                                         : RELIABILITY_PERSISTENT};
    bool moved = is_moved(result, original);
    struct message_parts parts = original->parts;
    struct message_header *headers =
        memory_array(parts.header_count + result->parts.header_count + 2, sizeof *headers);
    char *path = moved ? path_without_identities(parts.path) : NULL;
    struct queue_key key = catalog_queue_key(handler->queue);
    char moves[24];
    size_t count = 0;

    for (size_t i = 0; i < parts.header_count; i++)
        if (is_inherited(&parts.headers[i], moved ? INHERITED_IF_MOVED : COUNT_OF(inherited)))
            headers[count++] = parts.headers[i];
    for (size_t i = 0; i < result->parts.header_count; i++)
        if (!is_inherited(&result->parts.headers[i], COUNT_OF(inherited)))
            headers[count++] = result->parts.headers[i];
    if (moved) {
        (void)snprintf(moves, sizeof moves, "%ld", moves_of(original) + 1);
        headers[count++] = message_own_header(HEADER_MOVES, moves);
        /* It may stand in front of the new topic too, and this is what it has returned. */
        headers[count++] = message_own_header(HEADER_HANDLERS, handler->handler.in_front ? key.text : NULL);
        parts.topic = result->parts.topic;
        parts.topic_text = result->parts.topic_text;
        parts.topic_declarations = result->parts.topic_declarations;
        parts.path = path;
    }
    parts.payload = result->parts.payload;
    parts.payload_size = result->parts.payload_size;
    parts.headers = headers;
    parts.header_count = count;

    struct message *message = message_new(&parts, &qos, moved ? NULL : original->id);
    free(headers);
    free(path);
    return message;
}

/* For free(); NULL if the result may be published. */
static char *objection_to(const struct resource *handler, const struct message *result,
                          const struct message *original)
{
    if (!is_moved(result, original) && !handler_holds(handler, original))
        return text_duplicate("its result would go on the topic whose readers have had the original; "
                              "give the handler a publish_to");
    if (is_moved(result, original) && moves_of(original) >= MOST_MOVES)
        return text_format("handlers have sent it to another topic %d times, so they are in a cycle",
                           MOST_MOVES);
    return NULL;
}

void handler_results_free(struct handler_result *results, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        message_unref(results[i].message);
        free(results[i].failure);
    }
    free(results);
}

static void forget_run(struct results *results)
{
    for (size_t i = 0; i < results->publication.count; i++)
        message_unref(results->publication.messages[i]);
    results->publication.count = 0;
    free((char *)results->receipt.value);
    results->receipt.value = NULL;
}

static void results_free(struct results *results)
{
    handler_results_free(results->items, results->count);
    resource_unref(results->handler);
    free(results->publication.messages);
    free(results);
}

static void end(struct results *results, const char *cause)
{
    push_end_rest(results->delivery, cause);
    results_free(results);
}

static void publish_run(struct results *results)
{
    const struct resource *handler = results->delivery->subscription;
    struct publication *publication = &results->publication;
    struct shard_set *shards = results->active->shard->set;

    for (size_t i = 0; i < results->run; i++) {
        const struct message *original = results->delivery->messages[i];
        const struct message *result = results->items[results->next + i].message;

        /* The handler has been given a publish_to while this waited, so the readers are owed the original. */
        if (!handler->handler.in_front && handler_holds(handler, original) &&
            (!result || is_moved(result, original)))
            publication->messages[publication->count++] = complete(handler, original, original);
        if (result)
            publication->messages[publication->count++] = complete(handler, result, original);
    }
    results->receipt = receipts_issue(results->receipts, results->active->queue.taken.items, results->run);
    publication->change_count = results->receipt.value != NULL;
    shards->calls->publish(shards, publication);
}

/* With a run of at most `most` results. */
static void go_on(struct results *results, size_t most)
{
    for (; results->next < results->count && results->items[results->next].failure; results->next++)
        push_end_first_as_dead_letter(results->delivery, results->items[results->next].failure);
    results->run = 0;
    while (results->run < MIN(most, results->count - results->next) &&
           !results->items[results->next + results->run].failure)
        results->run++;
    if (results->run)
        publish_run(results);
    else
        end(results, NULL);
}

static void settle_run(struct results *results)
{
    struct metrics *metrics = results->active->shard->set->wiring->metrics;

    for (size_t i = 0; i < results->run; i++)
        metrics_add(
            metrics,
            results->items[results->next++].message ? METRIC_HANDLER_PUBLISHED : METRIC_HANDLER_DROPPED, 1);
    receipts_confirm(results->receipts, results->active->queue.taken.items, results->run);
    for (size_t i = 0; i < results->run; i++)
        active_queue_report_received(results->active, results->delivery->messages[i]);
    push_end_first(results->delivery, results->run);
}

static void on_published(struct completion *completion)
{
    struct results *results = CONTAINER_OF(completion, struct results, publication.completion);
    struct error error = completion->error;
    bool is_no_fault_of_theirs =
        error.code == ERROR_UNAVAILABLE || error.code == ERROR_SYSTEM || error.code == ERROR_CONFLICT;

    forget_run(results);
    if (!results->active) {
        results_free(results);
    } else if (error.code == ERROR_NONE) {
        settle_run(results);
        go_on(results, 2 * results->run);
    } else if (results->run > 1 && !is_no_fault_of_theirs) {
        go_on(results, results->run / 2);
    } else if (is_no_fault_of_theirs || error.code == ERROR_QUEUE_FULL) {
        error_prefix(&error, "its result cannot be published now: ");
        end(results, error.text);
    } else {
        results->items[results->next].failure = text_format("its result was refused: %s", error.text);
        go_on(results, 1);
    }
}

static void on_start(struct completion *completion)
{
    struct results *results = CONTAINER_OF(completion, struct results, publication.completion);

    completion->done = on_published;
    if (results->active)
        go_on(results, results->count);
    else
        results_free(results);
}

struct results *results_publish(struct active_queue *active, struct receipts *receipts,
                                struct delivery *delivery, struct handler_result *items, size_t count)
{
    struct results *results = memory_new(sizeof *results);

    *results = (struct results){
        .publication = {.completion = {.loop = delivery->loop, .done = on_start},
                        .messages = memory_array(2 * count, sizeof(struct message *)),
                        .changes = &results->receipt,
                        .counts_own_refusals = true,
                        .via = resource_declared_name(delivery->subscription),
                        .of_handler = true},
        .active = active,
        .handler = resource_ref(delivery->subscription),
        .receipts = receipts,
        .delivery = delivery,
        .items = items,
        .count = count,
    };
    for (size_t i = 0; i < count; i++)
        if (items[i].message && !items[i].failure)
            items[i].failure = objection_to(delivery->subscription, items[i].message, delivery->messages[i]);
    completion_post(&results->publication.completion, NULL);
    return results;
}

void results_abandon(struct results *results)
{
    results->active = NULL;
}
