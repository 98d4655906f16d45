#include "onvif/event_publisher.h"

#include "base/list.h"
#include "base/text.h"
#include "core/publish.h"
#include "onvif/property.h"
#include "onvif/status.h"
#include "wsn/message_reader.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Under the camera's name: {"epoch", "heard"}. A doubt starts a new epoch, and each property notes its own.
 */
#define RECORD_STATE "camera_state"

enum {
    MAX_PROPERTIES = 1000,
    MAX_PROPERTY_SIZE = 64 * 1024,
    MAX_KEY_SIZE = 2048,
    MAX_CHORES = 1000,
    RETRY_DELAY = 500
};

/* One attempt at the first chore. */
struct draft {
    json_int_t epoch;
    json_int_t heard;
    json_t *properties; /* those that change; null removes one */
    bool guarded;       /* it rests on the state, or changes it */
    struct message **messages;
    size_t count;
    size_t capacity;
    struct record_change *changes;
    struct publication publication;
};

struct chore {
    struct task arrival;
    struct list link;
    struct event_publisher *ledger;
    void (*plan)(struct chore *chore, struct draft *draft);
    struct completion *completion;
    char subscription[RANDOM_ID_SIZE];

    struct notifications events;
    struct error unreadable;
    size_t next;       /* the first event that is not yet settled */
    bool singly;       /* the broker refused them together */
    char *unannounced; /* the key of a property whose withdrawal the broker refused: it just goes */
};

struct event_publisher {
    const struct camera *camera;
    struct message_parts origin;
    struct message_header camera_header; /* that of `origin` */
    char *property_kind;
    struct list chores;
    size_t chore_count;
    struct draft draft;
    struct completion synchronized;
    struct timer retry;
    bool stopped;
};

static void attempt(struct event_publisher *ledger);

static struct chore *first_chore(const struct event_publisher *ledger)
{
    return CONTAINER_OF(ledger->chores.next, struct chore, link);
}

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void add_message(struct draft *draft, struct message *message)
{
    if (!message)
        return;
    draft->messages =
        memory_reserve(draft->messages, &draft->capacity, draft->count + 1, sizeof(struct message *));
    draft->messages[draft->count++] = message;
}

static json_t *stored_properties(const struct event_publisher *ledger)
{
    return broker_records(ledger->camera->wiring->broker, ledger->property_kind);
}

static bool has_room_for(const struct event_publisher *ledger, const struct draft *draft, const char *key)
{
    uint64_t version = 0;
    free(broker_record(ledger->camera->wiring->broker, ledger->property_kind, key, &version));
    if (version || json_object_get(draft->properties, key))
        return true;
    json_t *stored = stored_properties(ledger);
    size_t count = json_object_size(stored) + json_object_size(draft->properties);
    json_decref(stored);
    return count < MAX_PROPERTIES;
}

static void note_property(const struct event_publisher *ledger, struct draft *draft,
                          const struct message_parts *event)
{
    bool deleted = false;
    char *key = property_key(event, &deleted);
    bool can_name = key && strlen(key) <= MAX_KEY_SIZE;
    json_t *property = NULL;
    if (can_name && !deleted && event->payload_size <= MAX_PROPERTY_SIZE &&
        has_room_for(ledger, draft, key)) {
        property = property_to_json(event);
        json_object_set_new(property, "epoch", json_integer(draft->epoch));
    } else if (key && !deleted) {
        status_warn(ledger->camera->status,
                    "a property is too large, or one too many, to be kept for late clients");
    }
    if (can_name)
        json_object_set_new(draft->properties, key, property ? property : json_null());
    free(key);
}

static void plan_events(struct chore *chore, struct draft *draft)
{
    size_t end = chore->singly ? chore->next + 1 : chore->events.count;
    for (size_t i = chore->next; i < end; i++) {
        const struct message_parts *event = &chore->events.messages[i]->parts;
        struct message_parts parts = chore->ledger->origin;
        parts.payload = event->payload;
        parts.payload_size = event->payload_size;
        parts.topic = event->topic;
        parts.topic_text = event->topic_text;
        parts.topic_declarations = event->topic_declarations;
        add_message(draft, message_new(&parts, NULL, NULL));
        note_property(chore->ledger, draft, event);
    }
    draft->guarded = json_object_size(draft->properties) || draft->heard != draft->epoch;
    draft->heard = draft->epoch;
}

/* For a subscription, replays what is known; for none, withdraws what is in doubt. */
static void plan_restatement(struct chore *chore, struct draft *draft)
{
    const struct event_publisher *ledger = chore->ledger;
    json_t *stored = stored_properties(ledger);
    const char *key;
    json_t *text;
    json_object_foreach (stored, key, text) {
        json_t *property = json_loads(json_string_value(text), 0, NULL);
        bool is_known = number(property, "epoch") == draft->epoch;
        if (is_known && *chore->subscription) {
            add_message(draft, property_initialized(property, &ledger->origin));
        } else if (!is_known && !*chore->subscription) {
            int64_t now = clock_wall(ledger->camera->wiring->clock);
            if (!text_equal(key, chore->unannounced))
                add_message(draft, property_withdrawn(property, &ledger->origin, now));
            json_object_set_new(draft->properties, key, json_null());
        }
        json_decref(property);
        if (chore->singly && json_object_size(draft->properties))
            break;
    }
    json_decref(stored);
    draft->guarded = draft->count || json_object_size(draft->properties);
}

static void plan_doubt(struct chore *chore, struct draft *draft)
{
    (void)chore;
    draft->epoch++;
    draft->guarded = true;
}

/* The state record comes last, so whoever reads it first sees properties at least as new. */
static void list_changes(const struct event_publisher *ledger, struct draft *draft, uint64_t version)
{
    size_t count = 0;
    const char *key;
    json_t *property;
    draft->changes = memory_array(json_object_size(draft->properties) + 1, sizeof *draft->changes);
    json_object_foreach (draft->properties, key, property) {
        const char *value = json_is_null(property) ? NULL : json_dumps(property, JSON_COMPACT);
        draft->changes[count++] =
            (struct record_change){.kind = ledger->property_kind, .key = key, .value = value};
    }
    const char *state = text_format("{\"epoch\":%lld,\"heard\":%lld}", draft->epoch, draft->heard);
    draft->changes[count++] =
        (struct record_change){RECORD_STATE, ledger->camera->name, state, true, version};
    draft->publication.changes = draft->changes;
    draft->publication.change_count = count;
}

static void draft_fini(struct draft *draft)
{
    for (size_t i = 0; i < draft->count; i++)
        message_unref(draft->messages[i]);
    for (size_t i = 0; i < draft->publication.change_count; i++)
        free((char *)draft->changes[i].value);
    free(draft->messages);
    free(draft->changes);
    json_decref(draft->properties);
    *draft = (struct draft){0};
}

static void chore_end(struct chore *chore, const struct error *error)
{
    completion_post(chore->completion, error);
    notifications_fini(&chore->events);
    free(chore->unannounced);
    free(chore);
}

static void end_first(struct event_publisher *ledger, const struct error *error)
{
    struct chore *chore = first_chore(ledger);
    list_remove(&chore->link);
    assert(ledger->chores.next != &chore->link); /* which the static analyser cannot work out */
    ledger->chore_count--;
    chore_end(chore, error);
}

static void report_lost(const struct event_publisher *ledger, const struct error *cause)
{
    struct error problem = *cause;
    error_prefix(&problem, "an event was left out: ");
    status_warn(ledger->camera->status, problem.text);
}

static void report_refused(const struct event_publisher *ledger, const struct error *cause)
{
    metrics_add(ledger->camera->wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
    report_lost(ledger, cause);
}

/* Returns whether all are settled. `error` is NULL, or one that will not pass. */
static bool settle_events(struct chore *chore, size_t count, const struct error *error)
{
    if (error && count > 1) {
        chore->singly = true;
        return false;
    }
    if (error)
        report_refused(chore->ledger, error);
    else
        status_count(chore->ledger->camera->status, count);
    chore->next += count;
    return chore->next == chore->events.count;
}

/* The same for a withdrawal: one property that cannot be published must not keep the others on. */
static bool settle_withdrawal(struct chore *chore, const struct draft *draft, const struct error *error)
{
    if (!error)
        return !chore->singly || !json_object_size(draft->properties);
    if (!draft->count)
        return true;
    if (chore->singly) {
        report_refused(chore->ledger, error);
        free(chore->unannounced);
        chore->unannounced = text_duplicate(json_object_iter_key(json_object_iter(draft->properties)));
    }
    chore->singly = true;
    return false;
}

/* Returns whether the chore is over. */
static bool settle(struct chore *chore, const struct draft *draft, const struct error *error)
{
    if (chore->plan == plan_events)
        return settle_events(chore, draft->count, error);
    return chore->plan == plan_doubt || *chore->subscription || settle_withdrawal(chore, draft, error);
}

/* A replay gives way if its client is waiting, or if it is only that client's queue that is full. Others are
 * first tried singly, since a queue that rejects may be too small ever to take them all at once. */
static bool should_wait(const struct chore *chore, size_t count, enum error_code code)
{
    if (code == ERROR_QUEUE_FULL)
        return !*chore->subscription && count <= 1;
    return (code == ERROR_UNAVAILABLE || code == ERROR_SYSTEM) &&
           !(*chore->subscription && chore->completion);
}

static void on_committed(struct completion *completion)
{
    struct event_publisher *ledger =
        CONTAINER_OF(completion, struct event_publisher, draft.publication.completion);
    struct chore *chore = first_chore(ledger);
    const struct error error = completion->error;
    const struct error *failure = error.code == ERROR_NONE ? NULL : &error;
    bool conflicts = error.code == ERROR_CONFLICT && !ledger->stopped;
    bool waits = should_wait(chore, ledger->draft.count, error.code) && !ledger->stopped;
    bool is_over = !conflicts && !waits && (ledger->stopped || settle(chore, &ledger->draft, failure));
    draft_fini(&ledger->draft);

    if (conflicts) {
        broker_sync(ledger->camera->wiring->broker, &ledger->synchronized);
        return;
    }
    if (waits) {
        timer_start(ledger->camera->loop, &ledger->retry, RETRY_DELAY);
        return;
    }
    if (is_over) /* an event that was left out is in the status, and no failure of the camera's */
        end_first(ledger, chore->plan == plan_events && !ledger->stopped ? NULL : failure);
    attempt(ledger);
}

static bool is_stopped(const struct event_publisher *ledger, struct error *error)
{
    return ledger->stopped && !error_set(error, ERROR_UNAVAILABLE, "the broker is stopping");
}

static void attempt(struct event_publisher *ledger)
{
    struct error error;
    while (ledger->chore_count && is_stopped(ledger, &error))
        end_first(ledger, &error);
    if (!ledger->chore_count)
        return;

    struct chore *chore = first_chore(ledger);
    struct draft *draft = &ledger->draft;
    uint64_t version = 0;
    json_t *state = camera_record(ledger->camera, RECORD_STATE, &version);
    *draft = (struct draft){
        .epoch = number(state, "epoch"), .heard = number(state, "heard"), .properties = json_object()};
    json_decref(state);
    chore->plan(chore, draft);

    draft->publication = (struct publication){
        .completion = {.loop = ledger->camera->loop, .done = on_committed},
        .messages = draft->messages,
        .count = draft->count,
        .subscription = *chore->subscription ? chore->subscription : NULL,
        .counts_own_refusals = true,
    };
    if (draft->guarded)
        list_changes(ledger, draft, version);
    broker_publish(ledger->camera->wiring->broker, &draft->publication);
}

static void on_synchronized(struct completion *completion)
{
    attempt(CONTAINER_OF(completion, struct event_publisher, synchronized));
}

static void on_retry(struct timer *timer)
{
    attempt(CONTAINER_OF(timer, struct event_publisher, retry));
}

static void on_arrival(struct task *task)
{
    struct chore *chore = CONTAINER_OF(task, struct chore, arrival);
    struct event_publisher *ledger = chore->ledger;
    struct error error;
    if (chore->unreadable.code != ERROR_NONE)
        report_lost(ledger, &chore->unreadable);
    if (chore->plan == plan_events && !chore->events.count) {
        chore_end(chore, NULL);
    } else if (ledger->chore_count >= MAX_CHORES && chore->plan != plan_doubt) {
        error_set(&error, ERROR_UNAVAILABLE, "too much is waiting for this camera's state; try again");
        chore_end(chore, &error);
    } else {
        list_append(&ledger->chores, &chore->link);
        if (++ledger->chore_count == 1)
            attempt(ledger);
    }
}

static struct chore *chore_new(struct event_publisher *ledger, void (*plan)(struct chore *, struct draft *),
                               struct completion *completion)
{
    struct chore *chore = memory_new(sizeof *chore);
    chore->arrival.run = on_arrival;
    chore->ledger = ledger;
    chore->plan = plan;
    chore->completion = completion;
    return chore;
}

static void post(struct chore *chore)
{
    loop_post(chore->ledger->camera->loop, &chore->arrival);
}

static void skip_event(void *context, const struct error *error)
{
    struct chore *chore = context;
    chore->unreadable = *error;
    metrics_add(chore->ledger->camera->wiring->metrics, METRIC_MESSAGES_REFUSED, 1);
}

void event_publisher_publish(struct event_publisher *ledger, const struct envelope *envelope,
                             struct completion *completion)
{
    const struct module_wiring *wiring = ledger->camera->wiring;
    struct chore *chore = chore_new(ledger, plan_events, completion);
    const struct message_reader_rules rules = {.settings = wiring->settings,
                                               .prefixes = wiring->prefixes,
                                               .identity = broker_identity(wiring->broker),
                                               .camera = ledger->camera->name,
                                               .skip = skip_event,
                                               .context = chore};
    struct error error;
    if (!message_reader_read(&chore->events, envelope, &rules, &error))
        skip_event(chore, &error);
    post(chore);
}

void event_publisher_replay(struct event_publisher *ledger, const char *subscription,
                            struct completion *completion)
{
    struct chore *chore = chore_new(ledger, plan_restatement, completion);
    text_copy(chore->subscription, sizeof chore->subscription, subscription);
    post(chore);
}

void event_publisher_doubt(struct event_publisher *ledger)
{
    post(chore_new(ledger, plan_doubt, NULL));
}

void event_publisher_withdraw(struct event_publisher *ledger)
{
    post(chore_new(ledger, plan_restatement, NULL));
}

bool event_publisher_has_heard(const struct event_publisher *ledger)
{
    json_t *state = camera_record(ledger->camera, RECORD_STATE, NULL);
    bool heard = number(state, "heard") == number(state, "epoch");
    json_decref(state);
    return heard;
}

struct event_publisher *event_publisher_new(const struct camera *camera)
{
    struct event_publisher *ledger = memory_new(sizeof *ledger);
    ledger->camera = camera;
    ledger->camera_header = message_own_header(HEADER_CAMERA, camera->name);
    ledger->origin = (struct message_parts){
        .producer = camera->producer, .headers = &ledger->camera_header, .header_count = 1};
    ledger->property_kind = text_format("camera_property:%s", camera->name);
    ledger->synchronized = (struct completion){.loop = camera->loop, .done = on_synchronized};
    ledger->retry.fire = on_retry;
    list_init(&ledger->chores);
    return ledger;
}

void event_publisher_stop(struct event_publisher *ledger)
{
    ledger->stopped = true;
    if (timer_running(&ledger->retry)) {
        timer_stop(ledger->camera->loop, &ledger->retry);
        attempt(ledger);
    }
}

void event_publisher_free(struct event_publisher *ledger)
{
    if (ledger)
        free(ledger->property_kind);
    free(ledger);
}
