#include "onvif/event_publisher.h"

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_prefixes.h"
#include "onvif/camera_state.h"
#include "onvif/status.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MAX_CHORES = 1000,
    PART_SIZE = 100, /* events in one commit */
    RETRY_DELAY = 500,
    SHORTEST_EXPIRY_DELAY = 50
};

enum chore_kind {
    CHORE_EVENTS,
    CHORE_REPLAY,
    CHORE_DOUBT,
    CHORE_WITHDRAWAL,
    CHORE_EXPIRY
};

struct chore {
    struct task arrival;
    struct list link;
    struct event_publisher *ledger;
    enum chore_kind kind;
    struct completion *completion;
    char subscription[RANDOM_ID_SIZE];

    struct camera_events events;
    size_t next;       /* the first event that is not yet settled */
    size_t part;       /* how many from there are in the draft */
    bool singly;       /* the broker refused them together */
    char *unannounced; /* the key of a property whose end the broker refused: it just goes */
};

struct event_publisher {
    const struct camera *camera;
    struct list chores;
    size_t chore_count;
    atomic_size_t unfinished; /* those too that are still on their way to the loop */
    struct state_draft draft; /* one attempt at the first chore */
    struct publication publication;
    struct completion synchronized;
    struct timer retry;
    struct timer expiry;
    bool stopped;
};

static void attempt(struct event_publisher *ledger);

static struct chore *first_chore(const struct event_publisher *ledger)
{
    return CONTAINER_OF(ledger->chores.next, struct chore, link);
}

static void plan(struct chore *chore, struct state_draft *draft)
{
    size_t most = (size_t)chore->ledger->camera->wiring->settings->limits_max_messages_per_notify;
    size_t left = chore->events.count - chore->next;
    switch (chore->kind) {
    case CHORE_EVENTS:
        most = chore->singly ? 1 : most < PART_SIZE ? most : PART_SIZE;
        chore->part = left < most ? left : most;
        state_draft_events(draft, chore->events.messages + chore->next, chore->part);
        break;
    case CHORE_REPLAY:
        state_draft_replay(draft);
        break;
    case CHORE_DOUBT:
        state_draft_doubt(draft);
        break;
    default:
        state_draft_endings(draft, chore->kind == CHORE_EXPIRY ? ENDING_EXPIRED : ENDING_IN_DOUBT,
                            chore->singly, chore->unannounced);
    }
}

static void chore_end(struct chore *chore, const struct error *error)
{
    chore->ledger->unfinished--;
    completion_post(chore->completion, error);
    camera_events_fini(&chore->events);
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

/* Returns whether all are settled. `error` is NULL, or one that will not pass. */
static bool settle_events(struct chore *chore, const struct state_draft *draft, const struct error *error)
{
    struct status *status = chore->ledger->camera->status;
    if (error && chore->part > 1) {
        chore->singly = true;
        return false;
    }
    if (error)
        status_lose(status, 1, error);
    else
        status_count(status, draft->count, draft->repeats);
    if (!error && draft->overflowed)
        status_warn(status, "a property is too large, or one too many, to be kept for late clients");
    chore->next += chore->part;
    return chore->next == chore->events.count;
}

/* The same for endings: one property that cannot be published must not keep the others on. */
static bool settle_endings(struct chore *chore, const struct state_draft *draft, const struct error *error)
{
    if (!error)
        return !chore->singly || !json_object_size(draft->properties);
    if (!draft->count)
        return true;
    if (chore->singly) {
        status_lose(chore->ledger->camera->status, 1, error);
        free(chore->unannounced);
        chore->unannounced = text_duplicate(json_object_iter_key(json_object_iter(draft->properties)));
    }
    chore->singly = true;
    return false;
}

/* Returns whether the chore is over. */
static bool settle(struct chore *chore, const struct state_draft *draft, const struct error *error)
{
    if (chore->kind == CHORE_EVENTS)
        return settle_events(chore, draft, error);
    return chore->kind == CHORE_DOUBT || chore->kind == CHORE_REPLAY || settle_endings(chore, draft, error);
}

/* A replay gives way if its client is waiting, or if it is only that client's queue that is full. Others are
 * first tried singly, since a queue that rejects may be too small ever to take them all at once. */
static bool should_wait(const struct chore *chore, size_t count, enum error_code code)
{
    if (code == ERROR_QUEUE_FULL)
        return chore->kind != CHORE_REPLAY && count <= 1;
    return (code == ERROR_UNAVAILABLE || code == ERROR_SYSTEM) &&
           !(chore->kind == CHORE_REPLAY && chore->completion);
}

/* A detection that starts later, on whichever node, cannot be due before a whole `auto_off` from now. */
static void await_expiry(struct event_publisher *ledger, int64_t due)
{
    const struct camera *camera = ledger->camera;
    int64_t delay = due - clock_wall(camera->wiring->clock);
    if (delay > camera->auto_off)
        delay = camera->auto_off;
    if (camera->auto_off && !ledger->stopped)
        timer_start(camera->loop, &ledger->expiry,
                    delay > SHORTEST_EXPIRY_DELAY ? delay : SHORTEST_EXPIRY_DELAY);
}

static void on_committed(struct completion *completion)
{
    struct event_publisher *ledger = CONTAINER_OF(completion, struct event_publisher, publication.completion);
    struct chore *chore = first_chore(ledger);
    const struct error error = completion->error;
    const struct error *failure = error.code == ERROR_NONE ? NULL : &error;
    bool conflicts = error.code == ERROR_CONFLICT && !ledger->stopped;
    bool waits = should_wait(chore, ledger->draft.count, error.code) && !ledger->stopped;
    bool is_over = !conflicts && !waits && (ledger->stopped || settle(chore, &ledger->draft, failure));
    if (is_over && chore->kind == CHORE_EXPIRY)
        await_expiry(ledger, ledger->draft.next_expiry);
    state_draft_fini(&ledger->draft);

    if (conflicts) {
        broker_sync(ledger->camera->wiring->broker, &ledger->synchronized);
        return;
    }
    if (waits) {
        timer_start(ledger->camera->loop, &ledger->retry, RETRY_DELAY);
        return;
    }
    if (is_over) /* an event that was left out is in the status, and no failure of the camera's */
        end_first(ledger, chore->kind == CHORE_EVENTS && !ledger->stopped ? NULL : failure);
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
    struct publication *publication = &ledger->publication;
    *publication = (struct publication){
        .completion = {.loop = ledger->camera->loop, .done = on_committed},
        .subscription = chore->kind == CHORE_REPLAY ? chore->subscription : NULL,
        .counts_own_refusals = true,
    };
    state_draft_init(&ledger->draft, ledger->camera);
    plan(chore, &ledger->draft);
    state_draft_seal(&ledger->draft, publication);
    broker_publish(ledger->camera->wiring->broker, publication);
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
    bool may_be_refused = chore->kind == CHORE_EVENTS || chore->kind == CHORE_REPLAY;
    if (chore->events.lost)
        status_lose(ledger->camera->status, chore->events.lost, &chore->events.cause);
    if (chore->kind == CHORE_EVENTS && !chore->events.count) {
        chore_end(chore, NULL);
    } else if (ledger->chore_count >= MAX_CHORES && may_be_refused) {
        error_set(&error, ERROR_UNAVAILABLE, "too much is waiting for this camera's state; try again");
        if (chore->events.count)
            status_lose(ledger->camera->status, chore->events.count, &error);
        chore_end(chore, &error);
    } else {
        camera_prefixes_learn(ledger->camera->wiring, chore->events.prefixes);
        list_append(&ledger->chores, &chore->link);
        if (++ledger->chore_count == 1)
            attempt(ledger);
    }
}

static struct chore *chore_new(struct event_publisher *ledger, enum chore_kind kind,
                               struct completion *completion)
{
    struct chore *chore = memory_new(sizeof *chore);
    chore->arrival.run = on_arrival;
    chore->ledger = ledger;
    ledger->unfinished++;
    chore->kind = kind;
    chore->completion = completion;
    return chore;
}

static void post(struct chore *chore)
{
    loop_post(chore->ledger->camera->loop, &chore->arrival);
}

static void on_expiry(struct timer *timer)
{
    post(chore_new(CONTAINER_OF(timer, struct event_publisher, expiry), CHORE_EXPIRY, NULL));
}

void event_publisher_publish_take(struct event_publisher *ledger, struct camera_events *events,
                                  struct completion *completion)
{
    struct chore *chore = chore_new(ledger, CHORE_EVENTS, completion);
    chore->events = *events;
    *events = (struct camera_events){0};
    post(chore);
}

void event_publisher_replay(struct event_publisher *ledger, const char *subscription,
                            struct completion *completion)
{
    struct chore *chore = chore_new(ledger, CHORE_REPLAY, completion);
    text_copy(chore->subscription, sizeof chore->subscription, subscription);
    post(chore);
}

void event_publisher_doubt(struct event_publisher *ledger)
{
    post(chore_new(ledger, CHORE_DOUBT, NULL));
}

void event_publisher_withdraw(struct event_publisher *ledger)
{
    post(chore_new(ledger, CHORE_WITHDRAWAL, NULL));
}

struct event_publisher *event_publisher_new(const struct camera *camera)
{
    struct event_publisher *ledger = memory_new(sizeof *ledger);
    ledger->camera = camera;
    ledger->synchronized = (struct completion){.loop = camera->loop, .done = on_synchronized};
    ledger->retry.fire = on_retry;
    ledger->expiry.fire = on_expiry;
    list_init(&ledger->chores);
    return ledger;
}

void event_publisher_start(struct event_publisher *ledger)
{
    await_expiry(ledger, 0);
}

void event_publisher_stop(struct event_publisher *ledger)
{
    ledger->stopped = true;
    timer_stop(ledger->camera->loop, &ledger->expiry);
    if (timer_running(&ledger->retry)) {
        timer_stop(ledger->camera->loop, &ledger->retry);
        attempt(ledger);
    }
}

bool event_publisher_is_idle(const struct event_publisher *ledger)
{
    return ledger->unfinished == 0;
}

void event_publisher_free(struct event_publisher *ledger)
{
    free(ledger);
}
