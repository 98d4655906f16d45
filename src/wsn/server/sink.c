#include "wsn/server/sink.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/delivery.h"
#include "soapH.h"
#include "wsn/consumer_form.h"
#include "wsn/message_writer.h"

struct wsn_sink {
    struct sink sink;
    const struct module_wiring *wiring;
};

/* What is the same in every delivery to one subscription. */
struct envelope_cache {
    struct envelope_template envelope_template;
    struct message_writer_form holder;
    char *subscription;
    bool raw;
    const char *identity; /* for Info; NULL if the consumer is to get none */
    int64_t own_bytes_room;
};

static void write_notify(struct soap *soap, char *content)
{
    soap_send___wsnd__Notify(soap, "", "", &(struct _wsnt__Notify){.__size = 1, .__any = &content});
}

void wsn_sink_free_cache(void *cache)
{
    struct envelope_cache *cached = cache;
    envelope_template_fini(&cached->envelope_template);
    free(cached->subscription);
    free(cached);
}

static struct envelope_cache *envelope_cache_new(const struct module_wiring *wiring,
                                                 const struct resource *subscription, struct error *error)
{
    struct consumer_form form;
    json_t *stored = resource_form(subscription);
    bool readable = consumer_form_from_json(&form, stored, error);
    json_decref(stored);
    if (!readable)
        return NULL;

    struct envelope_cache *cached = memory_new(sizeof *cached);
    cached->raw = form.raw;
    cached->own_bytes_room = form.own_bytes_room;
    cached->identity = form.plain ? NULL : broker_identity(wiring->broker);
    if (*form.base_url)
        cached->subscription = text_format("%s" WSN_SUBSCRIPTIONS_PATH "%s", form.base_url, subscription->id);
    cached->holder =
        (struct message_writer_form){form.version, form.consumer.version, form.dialect, cached->subscription};

    char action[WSN_ACTION_SIZE];
    const struct gsoap_form names = {form.envelope, form.consumer.version, form.version->prefixes, !form.raw};
    if (!envelope_template_init(&cached->envelope_template, &names, &form.consumer,
                                wsn_action(action, form.version, "Notify", false),
                                form.raw ? NULL : write_notify, error)) {
        wsn_sink_free_cache(cached);
        cached = NULL;
    } else {
        cached->envelope_template.usually_unnamed =
            form.blank_action && !form.raw && form.envelope == ENVELOPE_1_1;
        cached->envelope_template.signer = form.sign ? module_state(wiring, &security_module) : NULL;
        cached->envelope_template.is_bare = form.raw;
    }
    consumer_form_fini(&form);
    return cached;
}

static void add_infos(struct soap_delivery *outgoing, const struct delivery *delivery,
                      const struct envelope_cache *cached)
{
    for (size_t i = 0; cached->identity && i < delivery->count; i++)
        message_writer_info(&outgoing->text, delivery->messages[i], cached->identity, cached->own_bytes_room);
}

static struct soap_delivery *compose_raw(struct delivery *delivery, struct envelope_cache *cached)
{
    const struct message *message = delivery->messages[0];
    struct soap_delivery *outgoing = soap_delivery_begin(delivery, &cached->envelope_template,
                                                         message_own_text(&message->parts, HEADER_ACTION));
    add_infos(outgoing, delivery, cached);
    soap_delivery_begin_content(outgoing);
    soap_delivery_add_payload(outgoing, message);
    return outgoing;
}

static struct soap_delivery *compose_notify(struct delivery *delivery, struct envelope_cache *cached)
{
    bool infos_are_headers = cached->holder.version->draft;
    struct soap_delivery *outgoing = soap_delivery_begin(delivery, &cached->envelope_template, NULL);
    if (infos_are_headers)
        add_infos(outgoing, delivery, cached);
    soap_delivery_begin_content(outgoing);
    for (size_t i = 0; i < delivery->count; i++) {
        message_writer_head(&outgoing->text, delivery->messages[i], &cached->holder);
        soap_delivery_add_payload(outgoing, delivery->messages[i]);
        buffer_append_text(&outgoing->text, HOLDER_TAIL);
    }
    if (!infos_are_headers)
        add_infos(outgoing, delivery, cached);
    return outgoing;
}

void wsn_sink_write_notify(struct buffer *output, const struct message *message, const char *identity)
{
    const struct message_writer_form holder = {WSN_1_3, ADDRESSING_2005_08, TOPIC_CONCRETE, NULL};
    const struct gsoap_form names = {ENVELOPE_1_1, ADDRESSING_2005_08, WSN_1_3->prefixes, true};
    char action[WSN_ACTION_SIZE];
    struct buffer content = {0};

    message_writer_write(&content, message, &holder);
    message_writer_info(&content, message, identity, 0);
    struct soap *soap = gsoap_begin_write(
        output, &names, &(struct gsoap_headers){.action = wsn_action(action, WSN_1_3, "Notify", false)});
    write_notify(soap, content.data);
    gsoap_end_write(soap);
    buffer_fini(&content);
}

void wsn_sink_send(const struct module_wiring *wiring, struct delivery *delivery, struct soap_route *route)
{
    struct error error;
    if (!*delivery->cache)
        *delivery->cache = envelope_cache_new(wiring, delivery->subscription, &error);
    struct envelope_cache *cached = *delivery->cache;
    if (!cached) {
        soap_delivery_fail(delivery, error.text);
        if (route)
            route->release(route);
        return;
    }
    struct soap_delivery *outgoing =
        cached->raw ? compose_raw(delivery, cached) : compose_notify(delivery, cached);
    outgoing->route = route;
    soap_delivery_send(outgoing, wiring->client, wiring->settings->delivery_timeout);
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    wsn_sink_send(CONTAINER_OF(sink, struct wsn_sink, sink)->wiring, delivery, NULL);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    struct wsn_sink *self = memory_new(sizeof *self);
    *self = (struct wsn_sink){
        .sink = {WSN_SINK_NAME, send_delivery, soap_delivery_cancel, soap_delivery_connected,
                 wsn_sink_free_cache},
        .wiring = wiring,
    };
    broker_add_sink(wiring->broker, &self->sink);
    return self;
}

const struct module wsn_sink_module = {.create = create, .destroy = free};
