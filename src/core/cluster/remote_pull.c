#include "core/cluster/remote_pull.h"

#include "base/text.h"
#include "core/broker_private.h"
#include "core/delivery/pull_point.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETRY_INTERVAL = 50,
    ASKER_CHECK_INTERVAL = 1000
};

struct relay {
    struct broker *broker;
    struct pull *pull;
    char id[RANDOM_ID_SIZE]; /* of the pull point */
    uint64_t queue;
    int64_t waits_until; /* steady time, as the next */
    int64_t gives_up;
    bool cancelled;

    /* One of the three is under way. */
    struct pull here;
    struct courier_call there;
    bool is_there;
    struct timer retry;
};

/* A pull that another node has asked for. */
struct served {
    struct pull pull;
    struct question *question;
    struct timer check;
};

static void attempt(struct relay *relay);

static void on_retry(struct timer *timer)
{
    struct relay *relay = CONTAINER_OF(timer, struct relay, retry);
    struct broker *broker = relay->broker;

    attempt(relay);
    atomic_fetch_sub(&broker->errands, 1);
}

/* A pull point without an owner is worth waiting for, as long as a takeover lasts. A lost database is not. */
static void conclude(struct relay *relay, const struct error *error)
{
    struct broker *broker = relay->broker;
    int64_t now = clock_steady(broker->wiring.clock);

    if (error->code == ERROR_UNAVAILABLE && now < relay->gives_up && !relay->cancelled && !broker->draining &&
        store_is_healthy(broker->wiring.store, NULL)) {
        atomic_fetch_add(&broker->errands, 1);
        timer_start(relay->pull->completion.loop, &relay->retry, RETRY_INTERVAL);
        return;
    }
    relay->pull->relay = NULL;
    completion_post(&relay->pull->completion, error);
    pull_fini(&relay->here);
    courier_call_fini(&relay->there);
    free(relay);
}

static void pulled_here(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, here.completion);
    struct pull *pull = relay->pull;

    if (!completion_failed(completion)) {
        pull->items = relay->here.items;
        pull->count = relay->here.count;
        memcpy(pull->batch, relay->here.batch, sizeof pull->batch);
        relay->here.items = NULL;
        relay->here.count = 0;
    }
    conclude(relay, &completion->error);
}

static void copy_member(char *target, size_t capacity, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    text_copy(target, capacity, text ? text : "");
}

/* The answer lists each message's subscription and size, and has their stored forms attached. */
static void read_answer(struct pull *pull, const struct courier_call *call)
{
    const json_t *items = json_object_get(call->answer, "items");
    size_t offset = 0;

    copy_member(pull->batch, sizeof pull->batch, call->answer, "batch");
    pull->items = memory_array(json_array_size(items), sizeof *pull->items);
    for (size_t i = 0; i < json_array_size(items); i++) {
        size_t size = (size_t)json_integer_value(json_object_get(json_array_get(items, i), "size"));
        struct pulled *item = &pull->items[pull->count];

        if (size > call->attachment.size - offset)
            break;
        item->message = message_decode(call->attachment.data + offset, size);
        copy_member(item->subscription, sizeof item->subscription, json_array_get(items, i), "subscription");
        pull->count += item->message != NULL;
        offset += size;
    }
}

static void pulled_there(struct completion *completion)
{
    struct relay *relay = CONTAINER_OF(completion, struct relay, there.completion);

    relay->is_there = false;
    if (!completion_failed(completion))
        read_answer(relay->pull, &relay->there);
    conclude(relay, &completion->error);
}

static void attempt(struct relay *relay)
{
    struct broker *broker = relay->broker;
    const struct pull *pull = relay->pull;
    int64_t wait = relay->waits_until - clock_steady(broker->wiring.clock);
    struct error error;

    if (wait < 0 || relay->cancelled || broker->draining)
        wait = 0;
    pull_fini(&relay->here);
    courier_call_fini(&relay->there);
    catalog_read(&broker->catalog);
    bool exists = catalog_find(&broker->catalog, RESOURCE_PULL_POINT, relay->id, broker_now(broker), &error);
    relay->is_there = !catalog_runs(&broker->catalog, relay->queue);
    catalog_unlock(&broker->catalog);
    if (!exists) {
        conclude(relay, &error);
        return;
    }
    if (!relay->is_there) {
        relay->here = (struct pull){.completion = {.loop = pull->completion.loop, .done = pulled_here},
                                    .limit = pull->limit,
                                    .wait = wait,
                                    .acknowledged = pull->acknowledged};
        memcpy(relay->here.acknowledge, pull->acknowledge, sizeof pull->acknowledge);
        pull_here(broker, relay->queue, &relay->here);
        return;
    }
    relay->there = (struct courier_call){.completion = {.loop = pull->completion.loop, .done = pulled_there},
                                         .queue = relay->queue,
                                         .timeout = wait + 2 * broker->wiring.settings->store_lease};
    courier_ask_take(broker, &relay->there, QUESTION_PULL,
                     json_pack("{sI sI sb so?}", "limit", (json_int_t)pull->limit, "wait", (json_int_t)wait,
                               "acknowledged", pull->acknowledged, "acknowledge",
                               json_string(pull->acknowledge)));
}

void relay_start(struct broker *broker, const struct resource *pull_point, struct pull *pull)
{
    const struct settings *settings = broker->wiring.settings;
    struct relay *relay = memory_new(sizeof *relay);

    *relay =
        (struct relay){.broker = broker, .pull = pull, .queue = pull_point->queue, .retry.fire = on_retry};
    memcpy(relay->id, pull_point->id, sizeof relay->id);
    relay->waits_until =
        clock_steady(broker->wiring.clock) +
        (pull->wait < settings->delivery_longest_wait ? pull->wait : settings->delivery_longest_wait);
    relay->gives_up = relay->waits_until + 2 * settings->store_lease;
    pull->relay = relay;
    attempt(relay);
}

void relay_cancel(struct relay *relay)
{
    if (relay->cancelled)
        return;
    relay->cancelled = true;
    if (relay->is_there)
        courier_hurry(relay->broker, &relay->there);
    else
        pull_cancel(&relay->here);
}

/* Served pulls are filed under their question's sender and number. */
struct asker {
    uint64_t sender;
    uint64_t number;
};

static struct map *served_by(const struct question *question, struct asker *key)
{
    *key = (struct asker){question->sender, question->number};
    return &broker_shard(question->broker, question->queue)->served;
}

static void answer(struct completion *completion)
{
    struct served *served = CONTAINER_OF(completion, struct served, pull.completion);
    json_t *items = json_array();
    struct buffer stored = {0};
    struct asker key;

    for (size_t i = 0; i < served->pull.count; i++) {
        const struct pulled *item = &served->pull.items[i];

        json_array_append_new(items, json_pack("{ss sI}", "subscription", item->subscription, "size",
                                               (json_int_t)item->message->stored_size));
        buffer_append(&stored, item->message->stored, item->message->stored_size);
    }
    /* A stop ends the waiting here, but the asker can go on with it at the next owner. */
    if (served->question->broker->draining && served->pull.wait > 0 && !served->pull.count)
        error_set(&completion->error, ERROR_UNAVAILABLE, "the node that serves it is stopping; try again");
    map_remove(served_by(served->question, &key), &key, sizeof key);
    timer_stop(completion->loop, &served->check);
    question_answer_take(served->question, json_pack("{ss so}", "batch", served->pull.batch, "items", items),
                         &stored, &completion->error);
    buffer_fini(&stored);
    pull_fini(&served->pull);
    free(served);
}

/* What a dead node's pull took would be lost. */
static void check_asker(struct timer *timer)
{
    struct served *served = CONTAINER_OF(timer, struct served, check);

    if (courier_is_alive(served->question->broker, served->question->sender))
        timer_start(served->pull.completion.loop, timer, ASKER_CHECK_INTERVAL);
    else
        pull_cancel(&served->pull);
}

void relay_serve(struct question *question)
{
    struct served *served = memory_new(sizeof *served);
    struct loop *loop = broker_shard(question->broker, question->queue)->loop;
    struct asker key;

    served->question = question;
    served->check.fire = check_asker;
    served->pull =
        (struct pull){.completion = {.loop = loop, .done = answer},
                      .limit = (size_t)json_integer_value(json_object_get(question->body, "limit")),
                      .wait = json_integer_value(json_object_get(question->body, "wait")),
                      .acknowledged = json_is_true(json_object_get(question->body, "acknowledged"))};
    copy_member(served->pull.acknowledge, sizeof served->pull.acknowledge, question->body, "acknowledge");
    map_put(served_by(question, &key), &key, sizeof key, served);
    timer_start(loop, &served->check, ASKER_CHECK_INTERVAL);
    pull_here(question->broker, question->queue, &served->pull);
}

void relay_serve_hurry(struct question *question)
{
    struct asker key;
    struct served *served = map_get(served_by(question, &key), &key, sizeof key);

    if (served)
        pull_cancel(&served->pull);
    question_free(question);
}
