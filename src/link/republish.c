#include "link/republish.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/publish_access.h"
#include "frontend/publish_each.h"
#include "wsn/message_reader.h"

#include <stdlib.h>

struct republish {
    struct republish_request request;
    struct notifications batch;
    struct publish_each each;
    bool divisible; /* storing a part, and then failing, doubles nothing */
};

static bool may_pass(const struct error *error)
{
    return error->code == ERROR_UNAVAILABLE || error->code == ERROR_QUOTA ||
           error->code == ERROR_QUEUE_FULL || error->code == ERROR_SYSTEM;
}

static void drop(void *context, const struct error *cause)
{
    const struct republish *republish = context;
    feed_table_count_refused(republish->request.feed_table, republish->request.feed->source, cause);
}

void republish_free(struct republish *republish)
{
    notifications_fini(&republish->batch);
    source_unref(republish->request.feed->source);
    free(republish);
}

void republish_resume(struct republish *republish)
{
    publish_each_resume(&republish->each);
}

static bool run_may_pass(struct publish_each *each, const struct error *error, size_t count)
{
    const struct republish *republish = CONTAINER_OF(each, struct republish, each);
    /* A queue that rejects may be too small ever to take them all at once. */
    bool fewer_may_fit = error->code == ERROR_QUEUE_FULL && count > 1 && republish->divisible;

    return may_pass(error) && !fewer_may_fit;
}

static void on_settled(struct publish_each *each, size_t first, size_t count, const struct error *error)
{
    struct republish *republish = CONTAINER_OF(each, struct republish, each);

    (void)first;
    if (error)
        drop(republish, error);
    else
        feed_table_count_received(republish->request.feed_table, republish->request.feed->source, count);
}

static void finish(struct republish *republish, const struct error *error)
{
    republish->request.done(republish->request.context, error);
    republish_free(republish);
}

static void on_done(struct publish_each *each)
{
    finish(CONTAINER_OF(each, struct republish, each), NULL);
}

static void on_held(struct publish_each *each, const struct error *error)
{
    struct republish *republish = CONTAINER_OF(each, struct republish, each);

    if (republish->request.held) {
        republish->request.held(republish->request.context, republish, error);
        return;
    }
    metrics_add(each->wiring->metrics, METRIC_MESSAGES_REFUSED, (int64_t)(each->count - each->next));
    finish(republish, error);
}

/* A broker that compares topics as text sends back the text that it was asked for, and leaves its prefix
 * undeclared. That is the topic that was asked for. */
static void restore_topic(const struct feed *feed, struct message **message)
{
    const json_t *asked = json_array_get(feed->filter, 0);
    const char *key = feed->topics ? topic_expression_key(feed->topics) : NULL;
    struct message_parts parts = (*message)->parts;

    if (!key || text_equal(parts.topic, key) ||
        !text_equal(parts.topic_text, json_string_value(json_object_get(asked, "text"))))
        return;
    struct namespaces *namespaces = namespaces_from_json(json_object_get(asked, "namespaces"), NULL);
    struct buffer declarations = {0};
    namespaces_write(namespaces, &declarations);
    parts.topic = key;
    parts.topic_declarations = buffer_text(&declarations);

    struct message *restored =
        message_new(&parts, &(*message)->asked, *(*message)->id ? (*message)->id : NULL);
    message_unref(*message);
    *message = restored;
    buffer_fini(&declarations);
    namespaces_unref(namespaces);
}

static bool is_allowed(const struct republish *republish, struct message *message, struct error *error)
{
    const struct source *source = republish->request.feed->source;
    const struct message_parts *parts = &message->parts;

    if (source->registration)
        return publish_access_check_registered(republish->request.wiring, source->registration, &message, 1,
                                               error);
    if (!source->whole.topics ||
        (parts->topic && topic_expression_matches(source->whole.topics, parts->topic)))
        return true;
    return error_set(error, ERROR_TOPIC_NOT_SUPPORTED, "%.200s is not among the topics of this link",
                     parts->topic ? parts->topic : "a message with no topic");
}

/* Leaves in the batch what the feed may publish. */
static bool keep_allowed(struct republish *republish, struct error *error)
{
    struct notifications *batch = &republish->batch;
    size_t kept = 0;
    bool sound = true;

    for (size_t i = 0; i < batch->count; i++) {
        struct message *message = batch->messages[i];

        restore_topic(republish->request.feed, &message);
        if (sound && !feed_is_shadowed(republish->request.feed, message->parts.topic)) {
            if (is_allowed(republish, message, error)) {
                batch->messages[kept++] = message;
                continue;
            }
            sound = !may_pass(error);
            if (sound)
                drop(republish, error);
        }
        message_unref(message);
    }
    batch->count = kept;
    return sound;
}

/* A link is the operator's doing. A publisher has the rights of whoever registered it. */
static bool trusts_stamps(const struct republish_request *request)
{
    const struct resource *registration = request->feed->source->registration;
    if (!registration)
        return true;

    struct identity *owner = identity_new(request->wiring->auth, registration->owner, NULL);
    bool trusted = identity_may_federate(owner);
    identity_unref(owner);
    return trusted;
}

static const char *publisher_of(const struct source *source)
{
    if (!source->registration)
        return NULL;
    return source->registration->owner ? source->registration->owner : "";
}

bool republish_start(const struct republish_request *request, const struct envelope *envelope,
                     struct error *error)
{
    struct republish *republish = memory_new(sizeof *republish);
    const struct message_reader_rules rules = {
        .settings = request->wiring->settings,
        .prefixes = request->wiring->prefixes,
        .identity = broker_identity(request->wiring->broker),
        .trust_stamps = trusts_stamps(request),
        .skip = drop,
        .context = republish,
    };

    republish->request = *request;
    source_ref(request->feed->source);
    if (!message_reader_read(&republish->batch, envelope, &rules, error) || !keep_allowed(republish, error)) {
        republish_free(republish);
        return false;
    }
    republish->divisible = request->held || (republish->batch.count > 0 && *republish->batch.messages[0]->id);
    republish->each = (struct publish_each){.wiring = request->wiring,
                                            .loop = request->loop,
                                            .messages = republish->batch.messages,
                                            .count = republish->batch.count,
                                            .publisher = publisher_of(request->feed->source),
                                            .via = request->feed->source->title,
                                            .may_pass = run_may_pass,
                                            .settled = on_settled,
                                            .done = on_done,
                                            .held = on_held};
    publish_each_start(&republish->each);
    return true;
}
