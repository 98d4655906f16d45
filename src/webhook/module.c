#include "webhook/module.h"

#include "base/json.h"
#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "webhook/webhook_private.h"
#include "wsn/consumer_form.h"
#include "wsn/server/sink.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define KIND "consumer"
#define SOAP_SINK_NAME "consumer" /* a section's Notify: the usual one, with the section's login */

struct webhooks {
    struct sink post_sink;
    struct sink soap_sink;
    const struct module_wiring *wiring;

    pthread_mutex_t lock;
    struct map sections; /* "consumer NAME" to its webhook */
};

/* One delivery in XML or JSON. */
struct posting {
    struct delivery *delivery;
    struct webhook_post *post;
    struct timer failure; /* in place of the post, with the next */
    char *cause;
};

static void release_webhook(void *webhook)
{
    webhook_unref(webhook);
}

static bool read_sections(struct map *sections, const struct config *config, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, KIND, section));) {
        struct webhook *webhook = webhook_from_section(section, error);

        if (!webhook)
            return false;
        char *name = text_format(KIND " %s", section_name(section));
        map_put_text(sections, name, webhook);
        free(name);
    }
    return true;
}

static bool check_signing(const struct config *config, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, KIND, section));) {
        const char *lack = section_number(section, "format") != WEBHOOK_SOAP ? "format = soap"
                           : !config->settings->wss_certificate              ? "wss.certificate"
                                                                             : NULL;
        if (lack && section_flag(section, "sign")) {
            error_set(error, ERROR_INVALID, "signing needs %s", lack);
            return section_blame(section, "sign", error);
        }
    }
    return true;
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    struct map sections = {0};
    bool good = check_signing(config, error) && read_sections(&sections, config, error);

    (void)roles;
    map_fini(&sections, release_webhook);
    return good;
}

static json_t *form_of(const struct section *section, const char *shown_url, const char *public_url)
{
    const char *base = public_url ? public_url : "";
    struct consumer_form form = {
        .version = WSN_1_3,
        .envelope = section_number(section, "soap") ? ENVELOPE_1_2 : ENVELOPE_1_1,
        .consumer = {.version = ADDRESSING_2005_08, .address = text_duplicate(shown_url)},
        .format = (enum consumer_format)section_number(section, "format"),
        .sign = section_flag(section, "sign"),
        .dialect = TOPIC_CONCRETE,
        .base_url = memory_copy(base, strlen(base) - text_ends(base, "/")),
    };
    json_t *json = consumer_form_to_json(&form);

    consumer_form_fini(&form);
    return json;
}

static bool declare(const struct config *config, struct declarations *declarations, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, KIND, section));) {
        bool is_soap = section_number(section, "format") == WEBHOOK_SOAP;
        const struct declaration declaration = {.kind = KIND,
                                                .section = section,
                                                .sink = is_soap ? SOAP_SINK_NAME : WEBHOOK_SINK_NAME,
                                                .consumer = section_text(section, "url"),
                                                .single = !is_soap};
        json_t *record = declarations_add(declarations, &declaration, error);

        if (!record)
            return false;
        json_object_set_new(
            record, "form",
            form_of(section, json_member_text(record, "consumer"), config->settings->server_public_url));
    }
    return true;
}

/* A reference, or NULL. The address and the login both come from this node's own file, so a secret never goes
 * to an address that it was not given for. */
static struct webhook *find_section(struct webhooks *webhooks, const char *name, bool is_soap)
{
    pthread_mutex_lock(&webhooks->lock);
    struct webhook *webhook = map_get_text(&webhooks->sections, name);
    webhook = webhook && (webhook->format == WEBHOOK_SOAP) == is_soap ? webhook_ref(webhook) : NULL;
    pthread_mutex_unlock(&webhooks->lock);
    return webhook;
}

static void send_soap(struct sink *sink, struct delivery *delivery)
{
    struct webhooks *webhooks = CONTAINER_OF(sink, struct webhooks, soap_sink);
    struct webhook *webhook = find_section(webhooks, resource_declared_name(delivery->subscription), true);

    if (webhook)
        wsn_sink_send(webhooks->wiring, delivery, &webhook->route);
    else
        soap_delivery_fail(delivery, DECLARED_ELSEWHERE);
}

/* A reference to the webhook of a subscription that a client made. */
static struct webhook *find_subscribed(struct delivery *delivery, struct error *error)
{
    if (!*delivery->cache) {
        json_t *stored = resource_form(delivery->subscription);

        *delivery->cache = webhook_new(delivery->subscription->consumer,
                                       (enum webhook_format)consumer_form_format(stored), error);
        json_decref(stored);
    }
    return *delivery->cache ? webhook_ref(*delivery->cache) : NULL;
}

static void posting_free(struct posting *posting)
{
    free(posting->cause);
    free(posting);
}

static void on_response(const struct http_response *response, void *context)
{
    struct posting *posting = context;

    webhook_finish_delivery(posting->delivery, response);
    posting_free(posting);
}

static void on_failure(struct timer *timer)
{
    struct posting *posting = CONTAINER_OF(timer, struct posting, failure);

    delivery_finish(posting->delivery, DELIVERY_FAILED, 0, posting->cause);
    posting_free(posting);
}

static void send_post(struct sink *sink, struct delivery *delivery)
{
    struct webhooks *webhooks = CONTAINER_OF(sink, struct webhooks, post_sink);
    const char *name = resource_declared_name(delivery->subscription);
    struct error error;
    struct webhook *webhook = name ? find_section(webhooks, name, false) : find_subscribed(delivery, &error);
    struct posting *posting = delivery->handle = memory_new(sizeof *posting);

    *posting = (struct posting){.delivery = delivery, .failure.fire = on_failure};
    if (!webhook) {
        posting->cause = text_duplicate(name ? DECLARED_ELSEWHERE : error.text);
        timer_start(delivery->loop, &posting->failure, 0);
        return;
    }
    posting->post = webhook_post(&(struct webhook_request){.wiring = webhooks->wiring,
                                                           .loop = delivery->loop,
                                                           .webhook = webhook,
                                                           .message = delivery->messages[0],
                                                           .done = on_response,
                                                           .context = posting});
    webhook_unref(webhook);
}

static void cancel_post(struct sink *sink, struct delivery *delivery)
{
    struct posting *posting = delivery->handle;

    (void)sink;
    timer_stop(delivery->loop, &posting->failure);
    webhook_post_cancel(posting->post);
    posting_free(posting);
}

static bool is_connected(struct sink *sink, struct delivery *delivery)
{
    const struct posting *posting = delivery->handle;

    (void)sink;
    return posting->post && webhook_post_is_connected(posting->post);
}

static bool load(struct webhooks *webhooks, const struct config *config, struct error *error)
{
    struct map sections = {0};
    bool good = read_sections(&sections, config, error);

    if (good) {
        pthread_mutex_lock(&webhooks->lock);
        struct map former = webhooks->sections;
        webhooks->sections = sections;
        sections = former;
        pthread_mutex_unlock(&webhooks->lock);
    }
    map_fini(&sections, release_webhook);
    return good;
}

static void reload(void *webhooks, const struct config *config)
{
    struct error error;

    if (!load(webhooks, config, &error)) /* a file has changed since the check */
        log_error("the consumers keep their addresses and logins: %s", error.text);
}

static void destroy(void *module)
{
    struct webhooks *webhooks = module;

    map_fini(&webhooks->sections, release_webhook);
    pthread_mutex_destroy(&webhooks->lock);
    free(webhooks);
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    struct webhooks *webhooks = memory_new(sizeof *webhooks);

    *webhooks = (struct webhooks){
        .post_sink = {.name = WEBHOOK_SINK_NAME,
                      .send = send_post,
                      .cancel = cancel_post,
                      .connected = is_connected,
                      .free_cache = release_webhook},
        .soap_sink = {.name = SOAP_SINK_NAME,
                      .send = send_soap,
                      .cancel = soap_delivery_cancel,
                      .connected = soap_delivery_connected,
                      .free_cache = wsn_sink_free_cache},
        .wiring = wiring,
    };
    pthread_mutex_init(&webhooks->lock, NULL);
    if (!load(webhooks, wiring->config, error)) {
        destroy(webhooks);
        return NULL;
    }
    broker_add_sink(wiring->broker, &webhooks->post_sink);
    broker_add_sink(wiring->broker, &webhooks->soap_sink);
    return webhooks;
}

const struct module webhook_module = {
    .check = check, .declare = declare, .create = create, .reload = reload, .destroy = destroy};
