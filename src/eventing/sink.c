#include "eventing/sink.h"

#include "base/memory.h"
#include "eventing/form.h"
#include "soap/delivery.h"
#include "wsn/message_writer.h"
#include "xml/escape.h"

#include <stdlib.h>

#define WRAPPED_ACTION EVENTING_2011 "/WrappedSinkPortType/NotifyEvent"

/* What is the same in every delivery to one subscription. */
struct envelope_cache {
    struct envelope_template envelope_template;
    char event_action[WSN_ACTION_SIZE]; /* of an event that was published without one */
    bool wrapped;
};

static void envelope_cache_free(void *cache)
{
    struct envelope_cache *cached = cache;
    envelope_template_fini(&cached->envelope_template);
    free(cached);
}

static struct envelope_cache *envelope_cache_new(const struct module_wiring *wiring,
                                                 const struct resource *subscription, struct error *error)
{
    struct eventing_form form;
    if (!eventing_form_read(&form, subscription, error))
        return NULL;

    struct envelope_cache *cached = memory_new(sizeof *cached);
    cached->wrapped = form.wrapped;
    wsn_action(cached->event_action, WSN_1_3, "Notify", false);
    const struct namespace_binding prefixes[] = {WSN_1_3->prefixes[WSN_BASE], form.version->prefix};
    const struct gsoap_form names = {form.envelope, form.notify_to.version, prefixes, form.wrapped ? 2 : 1};
    if (!envelope_template_init(&cached->envelope_template, &names, &form.notify_to,
                                form.wrapped ? WRAPPED_ACTION : cached->event_action, NULL, error)) {
        envelope_cache_free(cached);
        cached = NULL;
    } else if (form.sign) {
        cached->envelope_template.signer = module_state(wiring, &security_module);
        cached->envelope_template.is_bare = !form.wrapped;
    }
    eventing_form_fini(&form);
    return cached;
}

/* filter/xpath_envelope.c lists these headers, to keep filters from depending on them. */
static void add_headers(struct soap_delivery *outgoing, const struct message *message, const char *identity)
{
    static const struct message_writer_form concrete = {.version = WSN_1_3, .dialect = TOPIC_CONCRETE};
    if (message->parts.topic)
        message_writer_topic(&outgoing->text, &message->parts, &concrete);
    message_writer_info(&outgoing->text, message, identity, 0);
}

static void add_wrapped(struct soap_delivery *outgoing, const struct message *message, const char *action)
{
    buffer_append_text(&outgoing->text, "<wse:Notify actionURI=\"");
    xml_escape_attribute(&outgoing->text, action);
    buffer_append_text(&outgoing->text, "\">");
    soap_delivery_add_payload(outgoing, message);
    buffer_append_text(&outgoing->text, "</wse:Notify>");
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    const struct module_wiring *wiring = CONTAINER_OF(sink, struct eventing_sink, sink)->wiring;
    struct error error;
    if (!*delivery->cache)
        *delivery->cache = envelope_cache_new(wiring, delivery->subscription, &error);
    struct envelope_cache *cached = *delivery->cache;
    if (!cached) {
        soap_delivery_fail(delivery, error.text);
        return;
    }

    const struct message *message = delivery->messages[0];
    const char *action = message_own_text(&message->parts, HEADER_ACTION);
    struct soap_delivery *outgoing =
        soap_delivery_begin(delivery, &cached->envelope_template, cached->wrapped ? NULL : action);
    add_headers(outgoing, message, broker_identity(wiring->broker));
    soap_delivery_begin_content(outgoing);
    if (cached->wrapped)
        add_wrapped(outgoing, message, action ? action : cached->event_action);
    else
        soap_delivery_add_payload(outgoing, message);
    soap_delivery_send(outgoing, wiring->client, wiring->settings->delivery_timeout);
}

void eventing_sink_init(struct eventing_sink *sink, const struct module_wiring *wiring)
{
    *sink = (struct eventing_sink){
        .sink = {EVENTING_SINK_NAME, send_delivery, soap_delivery_cancel, soap_delivery_connected,
                 envelope_cache_free},
        .wiring = wiring,
    };
    broker_add_sink(wiring->broker, &sink->sink);
}
