#include "webhook/webhook_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/body.h"
#include "frontend/cloudevent.h"
#include "soap/consumer_failure.h"
#include "topic/channel.h"
#include "wsn/paths.h"
#include "wsn/server/sink.h"

#include <stdlib.h>
#include <string.h>

struct webhook_post {
    struct job job; /* writes the body: on the pool, if the message is large */
    struct webhook_request request;
    struct buffer channel;
    struct buffer body; /* empty where the payload itself is sent */
    struct http_exchange *exchange;
    bool is_cancelled; /* while it was on the pool */
};

static void post_free(struct webhook_post *post)
{
    webhook_unref(post->request.webhook);
    message_unref(post->request.message);
    buffer_fini(&post->channel);
    buffer_fini(&post->body);
    free(post);
}

/* The same on every node of a cluster, since a receiver knows a repeat by source and id. */
static char *broker_source(const struct module_wiring *wiring)
{
    const char *url = wiring->settings->server_public_url;

    if (url)
        return text_format("%.*s" WSN_PATH, (int)(strlen(url) - text_ends(url, "/")), url);
    return text_format("urn:wsnd:broker:%s", strrchr(broker_identity(wiring->broker), '/') + 1);
}

static void write_body(struct job *job)
{
    struct webhook_post *post = CONTAINER_OF(job, struct webhook_post, job);
    const struct webhook_request *request = &post->request;

    if (request->message->parts.topic) {
        struct namespaces *prefixes = prefixes_get(request->wiring->prefixes);

        topic_channel_write(&post->channel, request->message->parts.topic, prefixes, TOPIC_CHANNEL_COMETD);
        namespaces_unref(prefixes);
    }
    if (request->webhook->format == WEBHOOK_JSON) {
        char *source = broker_source(request->wiring);

        cloudevent_write(&post->body, request->message, post->channel.data, source);
        free(source);
    } else if (request->webhook->format == WEBHOOK_SOAP) {
        wsn_sink_write_notify(&post->body, request->message, broker_identity(request->wiring->broker));
    }
}

static void on_response(const struct http_response *response, void *context)
{
    struct webhook_post *post = context;

    post->request.done(response, post->request.context);
    post_free(post);
}

static void transmit(struct webhook_post *post)
{
    static const char *const content_types[] = {[WEBHOOK_SOAP] = "text/xml; charset=utf-8",
                                                [WEBHOOK_XML] = BODY_TYPE_XML "; charset=utf-8",
                                                [WEBHOOK_JSON] = CLOUDEVENT_TYPE};
    const struct webhook_request *request = &post->request;
    const struct message_parts *parts = &request->message->parts;
    struct webhook *webhook = request->webhook;
    struct http_header headers[3] = {{"Wsn-Message-Id", request->message->id}};
    size_t count = 1;
    if (post->channel.size)
        headers[count++] = (struct http_header){"Wsn-Topic", post->channel.data};
    if (webhook->format == WEBHOOK_SOAP)
        headers[count++] = (struct http_header){"SOAPAction", "\"\""};

    const struct iovec body = post->body.size ? (struct iovec){post->body.data, post->body.size}
                                              : (struct iovec){(char *)parts->payload, parts->payload_size};
    const struct http_call call = {
        .content_type = content_types[webhook->format],
        .headers = headers,
        .header_count = count,
        .body = &body,
        .body_count = 1,
        .one_way = !request->max_reply_size,
        .timeout = request->wiring->settings->delivery_timeout,
        .max_reply_size = request->max_reply_size ? request->max_reply_size : CONSUMER_REPLY_SIZE,
        .done = on_response,
        .context = post,
    };
    post->exchange = webhook->route.send(&webhook->route, request->wiring->client, request->loop, call);
}

static void on_written(struct job *job)
{
    struct webhook_post *post = CONTAINER_OF(job, struct webhook_post, job);

    if (post->is_cancelled)
        post_free(post);
    else
        transmit(post);
}

struct webhook_post *webhook_post(const struct webhook_request *request)
{
    struct webhook_post *post = memory_new(sizeof *post);

    *post = (struct webhook_post){.job = {.work = write_body, .done = on_written}, .request = *request};
    webhook_ref(request->webhook);
    message_ref(request->message);
    if (request->message->parts.payload_size > BODY_LARGE && request->webhook->format != WEBHOOK_XML) {
        pool_submit(request->wiring->pool, request->loop, &post->job);
    } else {
        write_body(&post->job);
        transmit(post);
    }
    return post;
}

void webhook_post_cancel(struct webhook_post *post)
{
    if (post && post->exchange) {
        http_exchange_cancel(post->exchange);
        post_free(post);
    } else if (post) {
        post->is_cancelled = true;
    }
}

bool webhook_post_is_connected(const struct webhook_post *post)
{
    return post->exchange && http_exchange_is_connected(post->exchange);
}

void webhook_finish_delivery(struct delivery *delivery, const struct http_response *response)
{
    consumer_answer_finish(delivery, response);
}
