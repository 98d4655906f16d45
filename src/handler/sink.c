#include "handler/sink.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/declared.h"
#include "handler/definition.h"
#include "handler/reply.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define TOPIC_HEADER "Wsn-Topic"

enum {
    START_CHECK_INTERVAL = 5
};

struct handler_sink {
    struct sink sink;
    const struct module_wiring *wiring;
    atomic_size_t jobs;
    atomic_bool is_stopping;
    atomic_bool gives_up; /* on the stylesheets that are running */

    pthread_mutex_t lock;
    struct map definitions;
    bool is_defined;
};

/* One delivery, from `send` until its results are the core's. */
struct call {
    struct handler_sink *sink;
    struct delivery *delivery; /* NULL once it is cancelled */
    struct handler_definition *definition;
    struct timer begin;
    struct webhook_post *post;

    /* For a job, which outlasts a cancelled delivery. */
    struct job job;
    bool has_job;
    struct message **messages;
    size_t count;
    struct handler_result *results;
    size_t result_count;
    struct error error; /* of a stylesheet that gave no result */
    struct buffer body; /* these three are a service's reply */
    char *type;
    char *channel;
};

static void call_free(struct call *call)
{
    handler_results_free(call->results, call->result_count);
    for (size_t i = 0; i < call->count; i++)
        message_unref(call->messages[i]);
    free(call->messages);
    buffer_fini(&call->body);
    free(call->type);
    free(call->channel);
    handler_definition_unref(call->definition);
    free(call);
}

static void fail(struct call *call, enum delivery_outcome outcome, const char *cause)
{
    delivery_finish(call->delivery, outcome, 0, cause);
    call_free(call);
}

/* A stylesheet fails in the same way each time. A service may be mended, so its messages are tried again. */
static void conclude(struct call *call)
{
    struct handler_result *results = call->results;

    if (!call->result_count) {
        fail(call, DELIVERY_FAILED, call->error.text);
    } else if (call->definition->webhook && results[0].failure) {
        fail(call, DELIVERY_REFUSED, results[0].failure);
    } else {
        delivery_finish_handled(call->delivery, results, call->result_count);
        call->results = NULL;
        call->result_count = 0;
        call_free(call);
    }
}

static void on_job_done(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct handler_sink *sink = call->sink;

    if (call->delivery)
        conclude(call);
    else
        call_free(call);
    atomic_fetch_sub(&sink->jobs, 1);
}

static void submit(struct call *call, struct pool *pool, void (*work)(struct job *job))
{
    call->job = (struct job){.work = work, .done = on_job_done};
    call->has_job = true;
    atomic_fetch_add(&call->sink->jobs, 1);
    /* A stop waits for the jobs of the daemon's pool, but for a stylesheet's only if it sees them counted. */
    if (call->sink->is_stopping && call->definition->stylesheet) {
        error_set(&call->error, ERROR_UNAVAILABLE, "the broker is stopping");
        on_job_done(&call->job);
    } else {
        pool_submit(pool, call->delivery->loop, &call->job);
    }
}

static void add_result(struct call *call, const struct handler_reply *reply,
                       const struct namespaces *prefixes)
{
    call->results[call->result_count] = handler_reply_read(
        reply, call->definition, call->messages[call->result_count], call->sink->wiring->settings, prefixes);
    call->result_count++;
}

static void transform(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    const struct module_wiring *wiring = call->sink->wiring;
    struct namespaces *prefixes = prefixes_get(wiring->prefixes);
    struct stylesheet_run run = {.messages = call->messages,
                                 .count = call->count,
                                 .prefixes = prefixes,
                                 .patience = wiring->settings->delivery_timeout,
                                 .gives_up = &call->sink->gives_up,
                                 .replies = memory_array(call->count, sizeof *run.replies)};

    stylesheet_run(call->definition->stylesheet, &run, &call->error);
    for (size_t i = 0; i < run.reply_count; i++)
        add_result(call, &run.replies[i], prefixes);
    metrics_add(wiring->metrics, METRIC_HANDLER_OVERRUNS, run.has_overrun);
    buffer_fini(&run.text);
    free(run.replies);
    namespaces_unref(prefixes);
}

static void read_reply(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct namespaces *prefixes = prefixes_get(call->sink->wiring->prefixes);

    add_result(call,
               &(struct handler_reply){.body = {call->body.data, call->body.size, call->type},
                                       .channel = call->channel},
               prefixes);
    namespaces_unref(prefixes);
}

/* For free(); NULL if it is a reply to read. Any other success may come from what is no handler at all. */
static char *objection_to(const struct http_response *response, const char *type)
{
    if (response->status != 200 && response->status != 204)
        return text_format(
            "the handler answered HTTP %d; it must answer 200 with the message, or 204 to drop it",
            response->status);
    if (response->truncated)
        return text_duplicate("the handler's reply is larger than limits.max_body_size");
    if (response->body_size && body_kind_of(type) == BODY_OTHER)
        return text_duplicate("the handler's reply must have the Content-Type of XML or JSON");
    return NULL;
}

static void on_response(const struct http_response *response, void *context)
{
    struct call *call = context;

    call->post = NULL;
    if (response->status / 100 != 2) {
        webhook_finish_delivery(call->delivery, response);
        call_free(call);
        return;
    }
    call->type = text_duplicate(http_header_find(response->headers, response->header_count, "Content-Type"));
    char *objection = objection_to(response, call->type);
    if (objection) {
        fail(call, response->status == 200 ? DELIVERY_REFUSED : DELIVERY_ERROR, objection);
        free(objection);
        return;
    }
    call->channel = text_duplicate(http_header_find(response->headers, response->header_count, TOPIC_HEADER));
    buffer_append(&call->body, response->body, response->body_size);
    if (response->body_size > BODY_LARGE) {
        submit(call, call->sink->wiring->pool, read_reply);
        return;
    }
    read_reply(&call->job);
    conclude(call);
}

/* False until the daemon has stored every handler of its file, which no result may go past. */
static bool find_definition(struct call *call)
{
    struct handler_sink *sink = call->sink;
    const struct resource *handler = call->delivery->subscription;

    pthread_mutex_lock(&sink->lock);
    bool is_defined = sink->is_defined;
    struct handler_definition *definition = map_get_text(&sink->definitions, resource_declared_name(handler));
    if (definition && !definition->publish_to == handler->handler.in_front)
        call->definition = handler_definition_ref(definition);
    pthread_mutex_unlock(&sink->lock);
    return is_defined;
}

static void begin(struct timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, begin);
    const struct module_wiring *wiring = call->sink->wiring;

    if (!find_definition(call))
        timer_start(call->delivery->loop, &call->begin, START_CHECK_INTERVAL);
    else if (!call->definition)
        fail(call, DELIVERY_FAILED, DECLARED_ELSEWHERE);
    else if (call->definition->stylesheet)
        submit(call, stylesheet_pool(call->definition->stylesheet), transform);
    else
        call->post = webhook_post(
            &(struct webhook_request){.wiring = wiring,
                                      .loop = call->delivery->loop,
                                      .webhook = call->definition->webhook,
                                      .message = call->messages[0],
                                      .max_reply_size = (size_t)wiring->settings->limits_max_body_size,
                                      .done = on_response,
                                      .context = call});
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    struct call *call = memory_new(sizeof *call);

    *call = (struct call){.sink = CONTAINER_OF(sink, struct handler_sink, sink),
                          .delivery = delivery,
                          .begin.fire = begin,
                          .messages = memory_array(delivery->count, sizeof(struct message *)),
                          .count = delivery->count,
                          .results = memory_array(delivery->count, sizeof *call->results)};
    for (size_t i = 0; i < call->count; i++)
        call->messages[i] = message_ref(delivery->messages[i]);
    delivery->handle = call;
    timer_start(delivery->loop, &call->begin, 0);
}

static void cancel_delivery(struct sink *sink, struct delivery *delivery)
{
    struct call *call = delivery->handle;

    (void)sink;
    timer_stop(delivery->loop, &call->begin);
    webhook_post_cancel(call->post);
    call->delivery = NULL;
    if (!call->has_job)
        call_free(call);
}

static bool is_connected(struct sink *sink, struct delivery *delivery)
{
    const struct call *call = delivery->handle;

    (void)sink;
    return call->has_job || (call->post && webhook_post_is_connected(call->post));
}

struct handler_sink *handler_sink_new(const struct module_wiring *wiring)
{
    struct handler_sink *sink = memory_new(sizeof *sink);

    sink->sink = (struct sink){
        .name = HANDLER_SINK, .send = send_delivery, .cancel = cancel_delivery, .connected = is_connected};
    sink->wiring = wiring;
    pthread_mutex_init(&sink->lock, NULL);
    broker_add_sink(wiring->broker, &sink->sink);
    return sink;
}

const struct module_wiring *handler_sink_wiring(const struct handler_sink *sink)
{
    return sink->wiring;
}

static void release_definition(void *definition)
{
    handler_definition_unref(definition);
}

void handler_sink_define_take(struct handler_sink *sink, struct map definitions)
{
    pthread_mutex_lock(&sink->lock);
    struct map former = sink->definitions;
    sink->definitions = definitions;
    sink->is_defined = true;
    pthread_mutex_unlock(&sink->lock);
    map_fini(&former, release_definition);
}

void handler_sink_stop(struct handler_sink *sink, int64_t timeout)
{
    int64_t deadline = clock_steady(sink->wiring->clock) + timeout;

    sink->is_stopping = true;
    while (sink->jobs) {
        sink->gives_up = clock_steady(sink->wiring->clock) >= deadline;
        usleep(1000);
    }
}

void handler_sink_free(struct handler_sink *sink)
{
    map_fini(&sink->definitions, release_definition);
    pthread_mutex_destroy(&sink->lock);
    free(sink);
}
