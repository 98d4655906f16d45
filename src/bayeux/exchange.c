#include "bayeux/exchange.h"

#include "bayeux/connect.h"
#include "bayeux/handshake.h"
#include "bayeux/reply.h"

#include <stdlib.h>

struct exchange *exchange_new(struct bayeux *bayeux, struct loop *loop, const struct transport *transport,
                              void *context)
{
    struct exchange *exchange = memory_new(sizeof *exchange);

    exchange->transport = transport;
    exchange->context = context;
    exchange->origin = exchange->home = &bayeux->loops[loop_index(loop)];
    list_init(&exchange->link);
    atomic_init(&exchange->references, 1);
    bayeux->exchanges++;
    return exchange;
}

void exchange_unref(struct exchange *exchange)
{
    if (atomic_fetch_sub(&exchange->references, 1) != 1)
        return;
    exchange->origin->bayeux->exchanges--;
    batch_fini(&exchange->batch);
    buffer_fini(&exchange->deliveries);
    free(exchange);
}

static void travel(struct exchange *exchange, const struct bayeux_loop *per_loop,
                   void (*run)(struct task *task))
{
    exchange->task.run = run;
    loop_post(per_loop->loop, &exchange->task);
}

static void arrive(struct task *task)
{
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);

    session_receive(exchange->home, exchange);
}

/* Returns whether the deliveries went out by themselves, so that the connect goes back to wait for more. */
static bool stream(struct exchange *exchange, struct buffer *text)
{
    if (!exchange->may_stream || !exchange->transport->stream)
        return false;
    text->data[text->size - 1] = ']';
    if (!exchange->transport->stream(exchange, text->data, text->size)) {
        text->data[text->size - 1] = ',';
        return false;
    }
    exchange->may_stream = false;
    buffer_fini(&exchange->deliveries);
    buffer_fini(&exchange->batch.commands[0].reply);
    exchange->unsettled = 1;
    travel(exchange, exchange->home, arrive);
    return true;
}

/* The deliveries go first, since a client takes the reply to its connect for the end of them. */
static void conclude(struct task *task)
{
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    struct buffer text = {0};

    buffer_append_byte(&text, '[');
    buffer_append_text(&text, buffer_text(&exchange->deliveries));
    if (!stream(exchange, &text)) {
        for (size_t i = 0; i < exchange->batch.count; i++) {
            const struct command *command = &exchange->batch.commands[i];

            buffer_append(&text, command->reply.data, command->reply.size);
            buffer_append_byte(&text, i + 1 < exchange->batch.count ? ',' : ']');
            if (command->refused)
                metrics_add(exchange->origin->bayeux->wiring->metrics, METRIC_BAYEUX_ERRORS, 1);
        }
        exchange->transport->answer(exchange, text.data, text.size);
        exchange_unref(exchange);
    }
    buffer_fini(&text);
}

void exchange_start(struct exchange *exchange)
{
    struct batch *batch = &exchange->batch;

    for (size_t i = 0; i < batch->count; i++) {
        batch->commands[i].exchange = exchange;
        exchange->unsettled += !batch->commands[i].refused;
    }
    if (!exchange->unsettled) {
        travel(exchange, exchange->origin, conclude);
    } else if (!batch->client.size) {
        handshake_start(exchange->home, &batch->commands[0]);
    } else {
        /* A string has its two quotes, so two bytes follow the first. */
        exchange->home = session_home(exchange->origin->bayeux, batch->client.data + 1);
        travel(exchange, exchange->home, arrive);
    }
}

void exchange_refuse(struct exchange *exchange, const struct error *error)
{
    for (size_t i = 0; i < exchange->batch.count; i++)
        reply_failure(&exchange->batch.commands[i], error);
    exchange_start(exchange);
}

static void release_connect(struct task *task)
{
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, abandonment);

    if (exchange->holder)
        connect_release(exchange->holder, "");
    exchange_unref(exchange);
}

void exchange_abandon(struct exchange *exchange)
{
    if (atomic_exchange(&exchange->abandoned, true))
        return;
    exchange->references++;
    exchange->abandonment.run = release_connect;
    loop_post(exchange->home->loop, &exchange->abandonment);
}

void exchange_settle(struct command *command, const struct error *error)
{
    struct exchange *exchange = command->exchange;

    if (error)
        reply_failure(command, error);
    else if (!command->reply.size)
        reply_success(command, "");
    if (--exchange->unsettled == 0)
        travel(exchange, exchange->origin, conclude);
}
