#include "wsn/server/sink.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/delivery.h"
#include "soapH.h"
#include "wsn/consumer_form.h"
#include "wsn/message_writer.h"

struct wsn_sink {
    struct sink sink;
    struct http_client *client;
    const struct settings *settings;
    const struct broker *broker;
};

/* What is the same in every delivery to one subscription. */
struct letterhead {
    struct envelope_template stencil;
    struct message_writer_form holder;
    char *subscription;
    bool raw;
    const char *identity; /* for Info; NULL if the consumer is to get none */
};

static void write_notify(struct soap *soap, char *content)
{
    soap_send___wsnd__Notify(soap, "", "", &(struct _wsnt__Notify){.__size = 1, .__any = &content});
}

static void letterhead_free(void *cache)
{
    struct letterhead *letterhead = cache;
    envelope_template_fini(&letterhead->stencil);
    free(letterhead->subscription);
    free(letterhead);
}

static struct letterhead *letterhead_new(const struct resource *subscription, const char *identity,
                                         struct error *error)
{
    struct consumer_form form;
    json_t *stored = resource_form(subscription);
    bool readable = consumer_form_from_json(&form, stored, error);
    json_decref(stored);
    if (!readable)
        return NULL;

    struct letterhead *letterhead = memory_new(sizeof *letterhead);
    letterhead->raw = form.raw;
    letterhead->identity = form.plain ? NULL : identity;
    letterhead->subscription = text_format("%s" WSN_SUBSCRIPTIONS_PATH "%s", form.base_url, subscription->id);
    letterhead->holder = (struct message_writer_form){form.version, form.consumer.version, form.dialect,
                                                      letterhead->subscription};

    char action[WSN_ACTION_SIZE];
    const struct gsoap_form names = {form.envelope, form.consumer.version, form.version->prefixes, !form.raw};
    if (!envelope_template_init(&letterhead->stencil, &names, &form.consumer,
                                wsn_action(action, form.version, "Notify", false),
                                form.raw ? NULL : write_notify, error)) {
        letterhead_free(letterhead);
        letterhead = NULL;
    } else {
        letterhead->stencil.usually_unnamed = form.blank_action && !form.raw && form.envelope == ENVELOPE_1_1;
    }
    consumer_form_fini(&form);
    return letterhead;
}

static void add_infos(struct soap_delivery *posting, const struct delivery *delivery, const char *identity)
{
    for (size_t i = 0; identity && i < delivery->count; i++)
        message_writer_info(&posting->text, delivery->messages[i], identity);
}

static struct soap_delivery *compose_raw(struct delivery *delivery, struct letterhead *letterhead)
{
    const struct message *message = delivery->messages[0];
    struct soap_delivery *posting =
        soap_delivery_begin(delivery, &letterhead->stencil, message_own_text(&message->parts, HEADER_ACTION));
    add_infos(posting, delivery, letterhead->identity);
    soap_delivery_begin_content(posting);
    soap_delivery_add_payload(posting, message);
    return posting;
}

static struct soap_delivery *compose_notify(struct delivery *delivery, struct letterhead *letterhead)
{
    bool infos_are_headers = letterhead->holder.version->draft;
    struct soap_delivery *posting = soap_delivery_begin(delivery, &letterhead->stencil, NULL);
    if (infos_are_headers)
        add_infos(posting, delivery, letterhead->identity);
    soap_delivery_begin_content(posting);
    for (size_t i = 0; i < delivery->count; i++) {
        message_writer_head(&posting->text, delivery->messages[i], &letterhead->holder);
        soap_delivery_add_payload(posting, delivery->messages[i]);
        buffer_append_text(&posting->text, HOLDER_TAIL);
    }
    if (!infos_are_headers)
        add_infos(posting, delivery, letterhead->identity);
    return posting;
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    const struct wsn_sink *self = CONTAINER_OF(sink, struct wsn_sink, sink);
    struct error error;
    if (!*delivery->cache)
        *delivery->cache = letterhead_new(delivery->subscription, broker_identity(self->broker), &error);
    struct letterhead *letterhead = *delivery->cache;
    if (!letterhead) {
        soap_delivery_fail(delivery, error.text);
        return;
    }
    struct soap_delivery *posting =
        letterhead->raw ? compose_raw(delivery, letterhead) : compose_notify(delivery, letterhead);
    soap_delivery_send(posting, self->client, self->settings->delivery_timeout);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    struct wsn_sink *self = memory_new(sizeof *self);
    *self = (struct wsn_sink){
        .sink = {WSN_SINK_NAME, send_delivery, soap_delivery_cancel, soap_delivery_connected,
                 letterhead_free},
        .client = wiring->client,
        .settings = wiring->settings,
        .broker = wiring->broker,
    };
    broker_add_sink(wiring->broker, &self->sink);
    return self;
}

const struct module wsn_sink_module = {.create = create, .destroy = free};
