/* A letter is a JSON object, a NUL, and an attachment. A question has "ask", "number", "queue" and "body";
 * its answer has "number", and "body" or else "code" and "error". */
#include "core/cluster/node_rpc.h"

#include "core/broker_private.h"
#include "core/cluster/remote_pull.h"

#include <stdlib.h>
#include <string.h>

struct letter {
    struct store_op op;
    struct broker *broker;
    uint64_t call; /* the number of the call that fails with it, or 0 */
    struct buffer bytes;
};

void courier_init(struct courier *courier)
{
    *courier = (struct courier){0};
    pthread_mutex_init(&courier->lock, NULL);
}

void courier_fini(struct courier *courier)
{
    map_fini(&courier->calls, NULL);
    free(courier->others);
    pthread_mutex_destroy(&courier->lock);
}

void courier_call_fini(struct courier_call *call)
{
    json_decref(call->answer);
    call->answer = NULL;
    buffer_fini(&call->attachment);
}

/* Under the lock. */
static void end_call(struct courier *courier, struct courier_call *call, const struct error *error)
{
    map_remove(&courier->calls, &call->number, sizeof call->number);
    completion_post(&call->completion, error);
}

static void sent(struct store_op *op)
{
    struct letter *letter = CONTAINER_OF(op, struct letter, op);
    struct courier *courier = &letter->broker->courier;

    pthread_mutex_lock(&courier->lock);
    struct courier_call *call = map_get(&courier->calls, &letter->call, sizeof letter->call);
    if (call && op->error.code != ERROR_NONE)
        end_call(courier, call, &op->error);
    else if (call)
        call->node = op->send.node;
    pthread_mutex_unlock(&courier->lock);
    buffer_fini(&letter->bytes);
    free(letter);
}

static struct letter *letter_new_take(struct broker *broker, json_t *head, const struct buffer *attachment)
{
    struct letter *letter = memory_new(sizeof *letter);
    char *text = json_dumps(head, JSON_COMPACT);

    letter->broker = broker;
    buffer_append_text(&letter->bytes, text ? text : "");
    buffer_append_byte(&letter->bytes, '\0');
    if (attachment)
        buffer_append(&letter->bytes, buffer_text(attachment), attachment->size);
    letter->op = (struct store_op){
        .kind = STORE_SEND, .done = sent, .send = {.data = letter->bytes.data, .size = letter->bytes.size}};
    free(text);
    json_decref(head);
    return letter;
}

/* Under the lock. */
static struct letter *question_letter_take(struct broker *broker, const struct courier_call *call,
                                           enum question_kind kind, json_t *body)
{
    struct letter *letter =
        letter_new_take(broker,
                        json_pack("{si sI sI so?}", "ask", (int)kind, "number", (json_int_t)call->number,
                                  "queue", (json_int_t)call->queue, "body", body),
                        NULL);

    letter->op.send.node = call->node;
    letter->op.send.slot = store_slot(call->queue);
    return letter;
}

static void fail_call(struct courier *courier, struct courier_call *call, const char *cause)
{
    struct error error;

    error_set(&error, ERROR_UNAVAILABLE, "%s; try again", cause);
    end_call(courier, call, &error);
}

void courier_ask_take(struct broker *broker, struct courier_call *call, enum question_kind kind, json_t *body)
{
    struct courier *courier = &broker->courier;
    struct letter *letter = NULL;

    pthread_mutex_lock(&courier->lock);
    call->number = ++courier->last_number;
    call->deadline = clock_steady(broker->wiring.clock) + call->timeout;
    call->waits = kind == QUESTION_PULL;
    if (courier->stopped) {
        json_decref(body);
        fail_call(courier, call, "the broker is stopping");
    } else {
        map_put(&courier->calls, &call->number, sizeof call->number, call);
        letter = question_letter_take(broker, call, kind, body);
        letter->call = call->number;
    }
    pthread_mutex_unlock(&courier->lock);
    if (letter)
        store_submit(broker->wiring.store, &letter->op);
}

void courier_hurry(struct broker *broker, const struct courier_call *call)
{
    pthread_mutex_lock(&broker->courier.lock);
    struct letter *letter = question_letter_take(broker, call, QUESTION_HURRY, NULL);
    pthread_mutex_unlock(&broker->courier.lock);
    store_submit(broker->wiring.store, &letter->op);
}

void courier_hurry_all(struct broker *broker)
{
    struct courier *courier = &broker->courier;
    size_t count = 0;

    pthread_mutex_lock(&courier->lock);
    struct letter **letters = memory_array(courier->calls.count, sizeof(struct letter *));
    MAP_EACH (entry, &courier->calls)
        if (((const struct courier_call *)entry->value)->waits)
            letters[count++] = question_letter_take(broker, entry->value, QUESTION_HURRY, NULL);
    pthread_mutex_unlock(&courier->lock);
    for (size_t i = 0; i < count; i++)
        store_submit(broker->wiring.store, &letters[i]->op);
    free(letters);
}

void courier_stop(struct broker *broker)
{
    struct courier *courier = &broker->courier;

    pthread_mutex_lock(&courier->lock);
    courier->stopped = true;
    MAP_EACH (entry, &courier->calls)
        fail_call(courier, entry->value, "the broker is stopping");
    pthread_mutex_unlock(&courier->lock);
}

void question_free(struct question *question)
{
    json_decref(question->body);
    free(question);
}

void question_answer_take(struct question *question, json_t *answer, const struct buffer *attachment,
                          const struct error *error)
{
    json_t *head = json_pack("{sI so?}", "number", (json_int_t)question->number, "body", answer);

    if (error && error->code != ERROR_NONE) {
        json_object_set_new(head, "code", json_integer(error->code));
        json_object_set_new(head, "error", json_string(error->text));
    }
    struct letter *letter = letter_new_take(question->broker, head, attachment);
    letter->op.send.node = question->sender;
    store_submit(question->broker->wiring.store, &letter->op);
    question_free(question);
}

static void take_up_pull(struct task *task)
{
    relay_serve(CONTAINER_OF(task, struct question, task));
}

static void take_up_hurry(struct task *task)
{
    relay_serve_hurry(CONTAINER_OF(task, struct question, task));
}

static void take_up_inspection(struct task *task)
{
    inspect_serve(CONTAINER_OF(task, struct question, task));
}

static uint64_t number_in(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void hear_question(struct broker *broker, uint64_t sender, const json_t *head)
{
    static void (*const takers[])(struct task *) = {[QUESTION_PULL] = take_up_pull,
                                                    [QUESTION_HURRY] = take_up_hurry,
                                                    [QUESTION_INSPECT] = take_up_inspection};
    uint64_t kind = number_in(head, "ask");

    if (kind >= COUNT_OF(takers))
        return;
    struct question *question = memory_new(sizeof *question);
    *question = (struct question){.task.run = takers[kind],
                                  .broker = broker,
                                  .sender = sender,
                                  .number = number_in(head, "number"),
                                  .queue = number_in(head, "queue"),
                                  .body = json_deep_copy(json_object_get(head, "body"))};
    loop_post(broker_shard(broker, question->queue)->loop, &question->task);
}

static void hear_answer(struct courier *courier, const json_t *head, const char *attachment, size_t size)
{
    uint64_t number = number_in(head, "number");
    const char *cause = json_string_value(json_object_get(head, "error"));
    struct error error;

    error_set(&error, (enum error_code)number_in(head, "code"), "%s", cause ? cause : "");
    pthread_mutex_lock(&courier->lock);
    struct courier_call *call = map_get(&courier->calls, &number, sizeof number);
    if (call) {
        call->answer = json_deep_copy(json_object_get(head, "body"));
        buffer_append(&call->attachment, attachment, size);
        end_call(courier, call, &error);
    }
    pthread_mutex_unlock(&courier->lock);
}

void courier_on_mail(void *broker, uint64_t sender, const void *data, size_t size)
{
    const char *text = data;
    size_t length = strnlen(text, size);
    json_t *head = length < size ? json_loadb(text, length, 0, NULL) : NULL;

    if (json_object_get(head, "ask"))
        hear_question(broker, sender, head);
    else if (head)
        hear_answer(&((struct broker *)broker)->courier, head, text + length + 1, size - length - 1);
    json_decref(head);
}

/* Under the lock. */
static bool is_listed(const struct courier *courier, uint64_t node)
{
    for (size_t i = 0; i < courier->other_count; i++)
        if (courier->others[i] == node)
            return true;
    return node == courier->self;
}

/* A lost connection makes a survey that lists nobody, so no call outlives the id that its answer would go to.
 */
void courier_on_survey(void *context)
{
    struct broker *broker = context;
    struct courier *courier = &broker->courier;
    json_t *cluster = store_cluster(broker->wiring.store);
    const json_t *nodes = json_object_get(cluster, "nodes");
    int64_t now = clock_steady(broker->wiring.clock);

    pthread_mutex_lock(&courier->lock);
    courier->others = memory_resize(courier->others, json_array_size(nodes), sizeof *courier->others);
    courier->other_count = 0;
    courier->self = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (json_is_true(json_object_get(node, "self")))
            courier->self = number_in(node, "id");
        else
            courier->others[courier->other_count++] = number_in(node, "id");
    }
    MAP_EACH (entry, &courier->calls) {
        struct courier_call *call = entry->value;
        if (call->node && !is_listed(courier, call->node))
            fail_call(courier, call,
                      courier->self ? "the node that serves it has gone" : "the database is away");
        else if (now > call->deadline)
            fail_call(courier, call, "the node that serves it does not answer");
    }
    pthread_mutex_unlock(&courier->lock);
    json_decref(cluster);
}

uint64_t *courier_others(struct broker *broker, size_t *count)
{
    pthread_mutex_lock(&broker->courier.lock);
    *count = broker->courier.other_count;
    uint64_t *others = memory_copy(broker->courier.others, *count * sizeof *others);
    pthread_mutex_unlock(&broker->courier.lock);
    return others;
}

bool courier_is_alive(struct broker *broker, uint64_t node)
{
    pthread_mutex_lock(&broker->courier.lock);
    bool alive = is_listed(&broker->courier, node);
    pthread_mutex_unlock(&broker->courier.lock);
    return alive;
}
