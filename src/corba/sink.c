/* A delivery is usually one call. But an event that holds an opaque value must keep its supplier's format,
 * and perhaps be the last thing in its call, so a batch is cut there and sent as several. An event that the
 * consumer's code set or GIOP version cannot hold becomes a dead letter at once. */
#include "corba/sink.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "corba/event/event.h"
#include "corba/model/change.h"
#include "corba/model/subscription.h"
#include "corba/path.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_STRIKES = 8 /* about 25 s of retries, in which a restarted server can activate its objects */
};

#define UNTYPED_VALUE_TAG 0x7FFFFF00

/* What a subscription's deliveries share. It belongs to the subscription's loop. */
struct consumer {
    unsigned references;
    struct corba_object *proxy; /* NULL, like the target, if it has been destroyed */
    struct ior *target;
    bool is_boxed;   /* RMI-IIOP passes an IDL struct or an array as a value */
    bool is_channel; /* it is a proxy of another, and so is told where events have been */
};

struct sending {
    const struct corba_service *service;
    struct delivery *delivery;
    struct consumer *consumer;
    struct giop_exchange *exchange;
    struct timer finish;
    struct message *const *messages;
    size_t count;
    size_t next; /* the first message that no call has taken */

    /* The next call. */
    struct cdr_writer writer;
    struct cdr_slice arguments;
    char *typed_operation;
    size_t taken;

    /* A large message is written on the pool. A delivery that is cancelled meanwhile becomes NULL. */
    struct message *large;
    struct job job;
    bool is_on_pool;

    struct message_outcome outcomes[];
};

static void consumer_unref(void *pointer)
{
    struct consumer *consumer = pointer;

    if (--consumer->references)
        return;
    corba_object_unref(consumer->proxy);
    ior_free(consumer->target);
    free(consumer);
}

static struct consumer *consumer_new(const struct corba_service *service, const struct resource *subscription)
{
    struct consumer *consumer = memory_new(sizeof *consumer);
    char *key = corba_proxy_of(subscription);
    struct corba_object *proxy = corba_directory_find(service->directory, key);
    struct ior *peer = proxy ? corba_object_reference(proxy, "peer") : NULL;

    consumer->references = 1;
    consumer->proxy = proxy;
    consumer->target =
        proxy ? corba_object_reference(proxy, proxy->form == CORBA_TYPED ? "target" : "peer") : NULL;
    consumer->is_boxed =
        consumer->target && text_starts(consumer->target->type_id, "RMI:") && proxy->form != CORBA_ANY;
    consumer->is_channel = peer && strstr(peer->type_id, "ProxyPushConsumer:");
    ior_free(peer);
    free(key);
    return consumer;
}

static void sending_free(struct sending *sending)
{
    for (size_t i = 0; i < sending->count; i++)
        free(sending->outcomes[i].refusal);
    buffer_fini(&sending->writer.bytes);
    free(sending->typed_operation);
    message_unref(sending->large);
    consumer_unref(sending->consumer);
    free(sending);
}

static void finish(struct timer *timer)
{
    struct sending *sending = CONTAINER_OF(timer, struct sending, finish);

    if (sending->consumer->target)
        delivery_finish_each(sending->delivery, sending->outcomes);
    else
        delivery_finish(sending->delivery, DELIVERY_FAILED, 0, "its proxy has been destroyed");
    sending_free(sending);
}

bool corba_peer_has_gone(const struct giop_response *response, bool is_persistent, unsigned *strikes)
{
    bool is_unknown =
        response->outcome == GIOP_SYSTEM_EXCEPTION && response->exception == GIOP_OBJECT_NOT_EXIST;
    bool is_silent = response->outcome >= GIOP_UNREACHABLE;

    *strikes = is_unknown || (is_silent && !is_persistent) ? *strikes + 1 : 0;
    return text_equal(response->exception_id, CORBA_OMG_ID("CosEventComm/Disconnected")) ||
           (is_unknown && !is_persistent) || *strikes >= MOST_STRIKES;
}

static enum delivery_outcome outcome_of(const struct giop_response *response)
{
    enum giop_exception exception = response->exception;

    if (response->outcome == GIOP_SYSTEM_EXCEPTION)
        return exception == GIOP_MARSHAL || exception == GIOP_BAD_PARAM || exception == GIOP_BAD_TYPECODE ||
                       exception == GIOP_DATA_CONVERSION || exception == GIOP_BAD_OPERATION
                   ? DELIVERY_REFUSED
                   : DELIVERY_ERROR;
    if (response->outcome == GIOP_USER_EXCEPTION)
        return DELIVERY_REFUSED;
    return response->outcome == GIOP_FAILED ? DELIVERY_FAILED : DELIVERY_UNREACHABLE;
}

static bool call_next(struct sending *sending);

static void on_answered(struct giop_response *response, void *context)
{
    struct sending *sending = context;
    struct delivery *delivery = sending->delivery;
    atomic_uchar *memo = resource_sink_memo(delivery->subscription);
    unsigned strikes = *memo;

    sending->exchange = NULL;
    if (corba_peer_has_gone(response,
                            delivery->subscription->policy->connection_reliability == RELIABILITY_PERSISTENT,
                            &strikes)) {
        log_info("CORBA: subscription %.8s ends, since its consumer has gone: %s", delivery->subscription->id,
                 response->problem);
        corba_change_object_take(sending->service, delivery->loop, sending->consumer->proxy->key,
                                 corba_build_silent_removal, NULL, NULL);
    }
    *memo = (unsigned char)strikes;
    if (response->outcome != GIOP_RETURNED) {
        delivery_finish(delivery, outcome_of(response), 0, response->problem);
        sending_free(sending);
    } else if (!call_next(sending)) {
        finish(&sending->finish);
    }
}

/* Writes as many of `most` messages as it can, and returns how many. If none, the writer has failed. */
static size_t write_events(const struct sending *sending, struct cdr_writer *writer, size_t most)
{
    const struct consumer *consumer = sending->consumer;
    enum corba_form form = consumer->proxy->form;
    size_t count = 0;

    if (consumer->is_boxed && form == CORBA_SEQUENCE)
        cdr_write_ulong(writer, UNTYPED_VALUE_TAG);
    size_t place = form == CORBA_SEQUENCE ? cdr_reserve_ulong(writer) : 0;
    for (; count < most; count++) {
        size_t start = writer->bytes.size;

        if (consumer->is_boxed)
            cdr_write_ulong(writer, UNTYPED_VALUE_TAG);
        if (corba_event_write(writer, sending->messages[sending->next + count], form, count + 1 == most))
            continue;
        if (count) {
            writer->failure = CDR_SOUND;
            buffer_truncate(&writer->bytes, start);
        }
        break;
    }
    if (count && form == CORBA_SEQUENCE)
        cdr_patch_ulong(writer, place, (uint32_t)count);
    return count;
}

static size_t write_batch(const struct sending *sending, struct cdr_writer *writer)
{
    size_t count = write_events(sending, writer, sending->count - sending->next);
    struct cdr_format own;

    if (writer->failure != CDR_OPAQUE || !corba_event_format(sending->messages[sending->next], &own))
        return count;
    buffer_fini(&writer->bytes);
    *writer = (struct cdr_writer){.format = own};
    return write_events(sending, writer, 1);
}

static void write_call(struct job *job)
{
    struct sending *sending = CONTAINER_OF(job, struct sending, job);

    sending->writer = (struct cdr_writer){.format = ior_format(sending->consumer->target)};
    if (sending->consumer->proxy->form == CORBA_TYPED) {
        sending->taken = 1;
        sending->typed_operation =
            corba_event_call(sending->messages[sending->next], &sending->writer, &sending->arguments);
    } else {
        sending->taken = write_batch(sending, &sending->writer);
        sending->arguments = cdr_written(&sending->writer);
    }
}

static void make_call(struct sending *sending)
{
    const char *const operations[] = {"push", "push_structured_event", "push_structured_events",
                                      sending->typed_operation};
    const struct consumer *consumer = sending->consumer;
    struct buffer paths = {0};

    if (sending->writer.failure) {
        sending->outcomes[sending->next++].refusal =
            text_format("it cannot be sent by IIOP: %s", sending->writer.problem);
    } else {
        for (size_t i = 0; consumer->is_channel && i < sending->taken; i++)
            corba_path_write(&paths, sending->service, consumer->proxy->channel,
                             sending->messages[sending->next + i]);
        sending->next += sending->taken;
        sending->exchange =
            giop_client_call(sending->service->client, sending->delivery->loop,
                             &(struct giop_call){.target = consumer->target,
                                                 .operation = operations[consumer->proxy->form],
                                                 .arguments = sending->arguments,
                                                 .paths = paths.data,
                                                 .trusted = corba_flag(consumer->proxy, "trusted"),
                                                 .timeout = sending->service->settings->delivery_timeout,
                                                 .done = on_answered,
                                                 .context = sending});
    }
    buffer_fini(&paths);
    buffer_fini(&sending->writer.bytes);
    free(sending->typed_operation);
    sending->typed_operation = NULL;
}

/* False once no message is left. */
static bool call_next(struct sending *sending)
{
    while (!sending->exchange && sending->next < sending->count) {
        write_call(&sending->job);
        make_call(sending);
    }
    return sending->exchange != NULL;
}

static void on_written(struct job *job)
{
    struct sending *sending = CONTAINER_OF(job, struct sending, job);

    sending->is_on_pool = false;
    if (!sending->delivery) {
        sending_free(sending);
        return;
    }
    make_call(sending);
    if (!sending->exchange)
        finish(&sending->finish);
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    struct sending *sending = memory_new(sizeof *sending + delivery->count * sizeof sending->outcomes[0]);

    sending->service = CONTAINER_OF(sink, struct corba_sink, sink)->service;
    if (!*delivery->cache)
        *delivery->cache = consumer_new(sending->service, delivery->subscription);
    sending->consumer = *delivery->cache;
    sending->consumer->references++;
    sending->delivery = delivery;
    sending->messages = delivery->messages;
    sending->count = delivery->count;
    sending->finish.fire = finish;
    sending->job = (struct job){.work = write_call, .done = on_written};
    delivery->handle = sending;
    if (sending->consumer->target && delivery->count == 1 &&
        message_size(delivery->messages[0]) >= CORBA_LARGE_EVENTS) {
        sending->large = message_ref(delivery->messages[0]);
        sending->messages = &sending->large;
        sending->is_on_pool = true;
        pool_submit(sending->service->wiring->pool, delivery->loop, &sending->job);
    } else if (!sending->consumer->target || !call_next(sending)) {
        timer_start(delivery->loop, &sending->finish, 0);
    }
}

static void cancel_delivery(struct sink *sink, struct delivery *delivery)
{
    struct sending *sending = delivery->handle;

    (void)sink;
    giop_exchange_cancel(sending->exchange);
    timer_stop(delivery->loop, &sending->finish);
    sending->delivery = NULL;
    if (!sending->is_on_pool)
        sending_free(sending);
}

static bool is_connected(struct sink *sink, struct delivery *delivery)
{
    const struct sending *sending = delivery->handle;

    (void)sink;
    return !sending->exchange || giop_exchange_is_connected(sending->exchange);
}

void corba_sink_init(struct corba_sink *sink, const struct corba_service *service)
{
    *sink = (struct corba_sink){{CORBA_SINK, send_delivery, cancel_delivery, is_connected, consumer_unref},
                                service};
    broker_add_sink(service->broker, &sink->sink);
}
