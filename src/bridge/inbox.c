/* The way in: from a session's arrivals to the store, and back as acknowledgements.
 *
 * Arrivals wait in their order. All that wait are published together, while the next ones gather; those that
 * the broker refuses are then stored as dead letters; and only then is each acknowledged. While the store is
 * away they are tried again, and reading pauses once too many wait. Arrivals outlast their connection, since
 * the far broker may not send them again. */
#include "bridge/bridge_private.h"

#include "base/text.h"
#include "core/dead_letter.h"
#include "frontend/body.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WAITING = 4 * BRIDGE_WINDOW,
    MOST_WAITING_BYTES = 8 * 1024 * 1024,
    LONGEST_PATH = 4096,
    RETRY_DELAY = 500
};

struct inbox_entry {
    struct list link;
    struct bridge *bridge;
    uint64_t session_number;
    uint64_t tag;
    size_t bytes;
    char *origin;
    struct message *message; /* NULL when there is nothing to store */
    struct error *refusal;   /* with it, the message is to be a dead letter */
    bool composing;
};

/* A large arrival, on its way through the pool. */
struct composing {
    struct job job;
    struct inbox_entry *entry;
    struct message *copy; /* holds the body as its payload, and the parts */
    char *type;
    struct namespaces *prefixes;
};

struct letter {
    struct completion completion;
    struct inbox_entry *entry;
};

static struct inbox_entry *entry_at(struct list *link)
{
    return CONTAINER_OF(link, struct inbox_entry, link);
}

bool inbox_is_full(const struct inbox *inbox)
{
    return inbox->count >= MOST_WAITING || inbox->bytes >= MOST_WAITING_BYTES;
}

static void refuse(struct inbox_entry *entry, const struct error *cause)
{
    entry->refusal = memory_copy(cause, sizeof *cause);
}

/* What cannot be read as its type says is kept as bytes, cut short if its XML view would be too large. */
static void compose(struct inbox_entry *entry, struct composition composition)
{
    struct error error;

    if (!entry->refusal && (entry->message = message_from_body(&composition, &error)))
        return;
    if (!entry->refusal)
        refuse(entry, &error);
    composition.parts.header_count = 0;
    for (bool is_empty = false; !entry->message && !is_empty; composition.body.size /= 2) {
        is_empty = !composition.body.size;
        composition.body.type = body_is_text(composition.body) ? BODY_TYPE_TEXT : BODY_TYPE_BYTES;
        entry->message = message_from_body(&composition, &error);
    }
}

static void compose_on_pool(struct job *job)
{
    struct composing *composing = CONTAINER_OF(job, struct composing, job);
    const struct message *copy = composing->copy;

    compose(composing->entry,
            (struct composition){.settings = composing->entry->bridge->wiring->settings,
                                 .body = {copy->parts.payload, copy->parts.payload_size, composing->type},
                                 .parts = copy->parts,
                                 .prefixes = composing->prefixes,
                                 .qos = &copy->asked,
                                 .id = *copy->id ? copy->id : NULL});
}

static void on_composed(struct job *job)
{
    struct composing *composing = CONTAINER_OF(job, struct composing, job);

    composing->entry->composing = false;
    bridge_wake(composing->entry->bridge);
    message_unref(composing->copy);
    namespaces_unref(composing->prefixes);
    free(composing->type);
    free(composing);
}

static void compose_later(struct inbox_entry *entry, struct composition composition)
{
    struct bridge *bridge = entry->bridge;
    struct composing *composing = memory_new(sizeof *composing);

    composition.parts.payload = composition.body.data;
    composition.parts.payload_size = composition.body.size;
    *composing = (struct composing){.job = {.work = compose_on_pool, .done = on_composed},
                                    .entry = entry,
                                    .copy = message_new(&composition.parts, composition.qos, composition.id),
                                    .type = text_duplicate(composition.body.type),
                                    .prefixes = prefixes_get(bridge->wiring->prefixes)};
    entry->composing = true;
    pool_submit(bridge->wiring->pool, bridge->loop, &composing->job);
}

/* A copy of a stamp's text, or NULL if no wsnd can have written it. */
static char *read_stamp(const struct message_header *header, size_t longest)
{
    bool sound = header->size && header->size <= longest &&
                 body_is_text((struct body){.data = header->value, .size = header->size});

    return sound ? memory_copy(header->value, header->size) : NULL;
}

static void read_arrival(struct inbox_entry *entry, const struct bridge_arrival *arrival)
{
    struct bridge *bridge = entry->bridge;
    struct message_header *headers = memory_array(arrival->header_count + 1, sizeof *headers);
    size_t count = 0;
    char *id = NULL;
    char *path = NULL;

    headers[count++] = message_own_header(HEADER_ORIGIN, bridge->title);
    for (size_t i = 0; i < arrival->header_count; i++) {
        const struct message_header *header = &arrival->headers[i];

        entry->bytes += strlen(header->name) + header->size;
        if (text_equal(header->name, BRIDGE_ID_PROPERTY))
            id = id ? id : read_stamp(header, MESSAGE_ID_SIZE - 1);
        else if (text_equal(header->name, BRIDGE_PATH_PROPERTY))
            path = path ? path : read_stamp(header, LONGEST_PATH);
        else
            headers[count++] = *header;
    }
    const struct composition composition = {
        .settings = bridge->wiring->settings,
        .body = {arrival->body ? arrival->body : "", arrival->body ? arrival->size : 0,
                 arrival->content_type},
        .parts = {.topic = arrival->topic, .path = path, .headers = headers, .header_count = count},
        .prefixes = bridge_prefixes(bridge),
        .qos = &arrival->qos,
        .id = id,
    };
    entry->bytes += composition.body.size;
    entry->origin = text_duplicate(arrival->origin);
    if (composition.body.size > BODY_LARGE)
        compose_later(entry, composition);
    else
        compose(entry, composition);
    free(headers);
    free(id);
    free(path);
}

/* While the bridge is leaving, the far broker keeps what it sends for the next connection. */
static void add(struct bridge *bridge, const struct bridge_arrival *arrival, const struct error *refusal)
{
    if (bridge->phase != PHASE_OPEN)
        return;
    struct inbox_entry *entry = memory_new(sizeof *entry);

    *entry =
        (struct inbox_entry){.bridge = bridge, .session_number = bridge->session_number, .tag = arrival->tag};
    if (refusal)
        refuse(entry, refusal);
    if (refusal || arrival->topic)
        read_arrival(entry, arrival);
    list_append(&bridge->inbox.waiting, &entry->link);
    bridge->inbox.count++;
    bridge->inbox.bytes += entry->bytes;
    bridge_wake(bridge);
}

void bridge_take(struct bridge *bridge, const struct bridge_arrival *arrival)
{
    add(bridge, arrival, NULL);
}

void bridge_refuse(struct bridge *bridge, const struct bridge_arrival *arrival, const struct error *cause)
{
    add(bridge, arrival, cause);
}

static void entry_free(struct inbox_entry *entry)
{
    entry->bridge->inbox.count--;
    entry->bridge->inbox.bytes -= entry->bytes;
    list_remove(&entry->link);
    message_unref(entry->message);
    free(entry->refusal);
    free(entry->origin);
    free(entry);
}

static void acknowledge_all(struct bridge *bridge)
{
    size_t refused = 0;
    size_t received = 0;

    LIST_EACH (link, &bridge->inbox.storing) {
        struct inbox_entry *entry = entry_at(link);

        refused += entry->refusal != NULL;
        received += entry->message && !entry->refusal;
        if (entry->session_number == bridge->session_number && !bridge_has_failed(bridge))
            bridge->protocol->acknowledge(bridge->session, entry->tag, entry->refusal);
        entry_free(entry);
    }
    metrics_add(bridge->wiring->metrics, METRIC_BRIDGE_MESSAGES_RECEIVED, (int64_t)received);
    metrics_add(bridge->wiring->metrics, METRIC_BRIDGE_MESSAGES_REFUSED, (int64_t)refused);
    peer_status_count(bridge->status, received, refused);
    bridge_wake(bridge);
}

static void wait_for_store(struct bridge *bridge, const struct error *error)
{
    if (bridge->stopping)
        return;
    bridge_warn(bridge, " cannot store what it receives, and will try again: ", error);
    timer_start(bridge->loop, &bridge->inbox.retry, RETRY_DELAY);
}

static void on_set_aside(struct completion *completion)
{
    struct letter *letter = CONTAINER_OF(completion, struct letter, completion);
    struct bridge *bridge = letter->entry->bridge;
    struct inbox *inbox = &bridge->inbox;

    if (completion_failed(completion)) {
        inbox->letter_failure = completion->error;
    } else {
        message_unref(letter->entry->message);
        letter->entry->message = NULL;
    }
    free(letter);
    if (--inbox->letters)
        return;
    if (inbox->letter_failure.code == ERROR_NONE)
        acknowledge_all(bridge);
    else
        wait_for_store(bridge, &inbox->letter_failure);
}

static void set_aside(struct inbox_entry *entry)
{
    struct bridge *bridge = entry->bridge;
    struct letter *letter = memory_new(sizeof *letter);
    struct error cause = *entry->refusal;
    char holder[RANDOM_ID_SIZE];

    (void)snprintf(holder, sizeof holder, "%032" PRIx64, stable_hash(bridge->title, strlen(bridge->title)));
    error_prefix(&cause, "a message from %.160s could not be taken: ", entry->origin);
    bridge_warn(bridge, ": ", &cause);
    error_prefix(&cause, "bridge %s: ", bridge->title);
    *letter = (struct letter){{.loop = bridge->loop, .done = on_set_aside}, entry};
    bridge->inbox.letters++;
    broker_set_aside(bridge->wiring->broker, holder, entry->message, cause.text, &letter->completion);
}

static void set_refused_aside(struct bridge *bridge)
{
    bridge->inbox.letter_failure.code = ERROR_NONE;
    LIST_EACH (link, &bridge->inbox.storing)
        if (entry_at(link)->refusal && entry_at(link)->message)
            set_aside(entry_at(link));
    if (!bridge->inbox.letters)
        acknowledge_all(bridge);
}

static struct bridge *bridge_of(struct publish_each *each)
{
    return CONTAINER_OF(each, struct bridge, inbox.each);
}

/* A quota, such as that of topics, does not pass by waiting. A queue that rejects may be too small ever to
 * take them all at once. */
static bool may_pass(struct publish_each *each, const struct error *error, size_t count)
{
    (void)each;
    return error->code == ERROR_UNAVAILABLE || error->code == ERROR_SYSTEM ||
           (error->code == ERROR_QUEUE_FULL && count == 1);
}

static void on_settled(struct publish_each *each, size_t first, size_t count, const struct error *error)
{
    for (size_t i = first; error && i < first + count; i++)
        refuse(bridge_of(each)->inbox.published[i], error);
}

static void on_held(struct publish_each *each, const struct error *error)
{
    wait_for_store(bridge_of(each), error);
}

static void forget_publication(struct inbox *inbox)
{
    for (size_t i = 0; i < inbox->each.count; i++)
        message_unref(inbox->each.messages[i]);
    inbox->each.count = 0;
}

static void on_published(struct publish_each *each)
{
    forget_publication(&bridge_of(each)->inbox);
    set_refused_aside(bridge_of(each));
}

static void on_retry(struct timer *timer)
{
    struct bridge *bridge = CONTAINER_OF(timer, struct bridge, inbox.retry);

    if (bridge->stopping)
        return;
    if (bridge->inbox.each.count)
        publish_each_resume(&bridge->inbox.each);
    else
        set_refused_aside(bridge);
}

void inbox_serve(struct bridge *bridge)
{
    struct inbox *inbox = &bridge->inbox;

    if (!list_empty(&inbox->storing) || (bridge->stopping && bridge->phase == PHASE_IDLE))
        return;
    LIST_EACH (link, &inbox->waiting) {
        struct inbox_entry *entry = entry_at(link);

        if (entry->composing || inbox->each.count == BRIDGE_WINDOW)
            break;
        list_remove(link);
        list_append(&inbox->storing, link);
        if (entry->refusal) {
            metrics_add(bridge->wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
        } else if (entry->message) {
            inbox->published[inbox->each.count] = entry;
            inbox->each.messages[inbox->each.count++] = message_ref(entry->message);
        }
    }
    if (inbox->each.count)
        publish_each_start(&inbox->each);
    else if (!list_empty(&inbox->storing))
        set_refused_aside(bridge);
}

void inbox_init(struct bridge *bridge)
{
    struct inbox *inbox = &bridge->inbox;

    list_init(&inbox->waiting);
    list_init(&inbox->storing);
    inbox->retry.fire = on_retry;
    inbox->each = (struct publish_each){.wiring = bridge->wiring,
                                        .loop = bridge->loop,
                                        .messages = inbox->messages,
                                        .via = bridge->title,
                                        .may_pass = may_pass,
                                        .settled = on_settled,
                                        .done = on_published,
                                        .held = on_held};
}

void inbox_fini(struct bridge *bridge)
{
    struct inbox *inbox = &bridge->inbox;

    timer_stop(bridge->loop, &inbox->retry);
    forget_publication(inbox);
    list_append_all(&inbox->waiting, &inbox->storing);
    LIST_EACH (link, &inbox->waiting)
        entry_free(entry_at(link));
}
