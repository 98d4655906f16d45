#include "eventing/ending.h"

#include "base/log.h"
#include "base/text.h"
#include "eventing/form.h"
#include "soap/action_choice.h"
#include "soap/http_binding.h"
#include "soap/security/security.h"
#include "soapH.h"
#include "wsn/consumer_form.h"

enum {
    MOST_BUSY = 64,
    MOST_WAITING = 100000,
    MOST_ATTEMPTS = 3,
    REST = 1000,
    MAX_REPLY_SIZE = 4096
};

struct notice {
    struct list link;
    struct endings *endings;
    struct resource *subscription;
    enum end_reason reason;

    /* Once it is busy. */
    struct url *url;
    enum envelope_version envelope;
    char *action;
    struct action_choice choice;
    atomic_uchar action_memo;
    struct buffer text;
    bool sign;
    bool is_signing; /* so the pool reads `text` */
    struct iovec whole;
    struct security_signing signing;
    struct http_exchange *exchange;
    struct timer rest;
    int attempts;
};

/* An end that the subscriber asked for, or agreed to by its lease, has no row. */
static const struct {
    const char *status;
    const char *sentence;
} causes[END_BY_OPERATOR + 1] = {
    [END_UNREACHABLE] = {"DeliveryFailure", "NotifyTo could not be reached for too long"},
    [END_TOPIC_DELETED] = {"SourceCancelling", "its topic was deleted"},
    [END_PULL_POINT_GONE] = {"DeliveryFailure", "the pull point at NotifyTo has ended"},
    [END_BY_OPERATOR] = {"SourceCancelling", "an operator ended it"},
};

static void start_waiting(struct endings *endings);
static void transmit(struct notice *notice);

static void notice_release(struct notice *notice)
{
    resource_unref(notice->subscription);
    url_free(notice->url);
    free(notice->action);
    action_choice_fini(&notice->choice);
    buffer_fini(&notice->signing.start);
    buffer_fini(&notice->text);
    free(notice);
}

static void notice_free(struct notice *notice)
{
    list_remove(&notice->link);
    if (notice->is_signing) {
        notice->signing.cancelled = true;
        return;
    }
    timer_stop(notice->endings->observer.loop, &notice->rest);
    http_exchange_cancel(notice->exchange);
    notice_release(notice);
}

static void render(struct notice *notice, const struct eventing_form *form)
{
    const char *uri = form->version->prefix.uri;
    notice->envelope = form->envelope;
    notice->sign = form->sign;
    notice->action = text_format("%s/SubscriptionEnd", uri);
    char *to = http_binding_to(form->end_to.address, notice->url);
    char id[HTTP_BINDING_ID_SIZE];
    http_binding_new_id(id);

    struct wsa__EndpointReferenceType manager = {
        .Address = text_format("%s" WSN_SUBSCRIPTIONS_PATH "%s", form->base_url, notice->subscription->id)};
    const struct _wse__SubscriptionEnd end = {
        .SubscriptionManager = form->version->draft ? &manager : NULL,
        .Status = text_format("%s/%s", uri, causes[notice->reason].status),
        .Reason = gsoap_text(causes[notice->reason].sentence),
    };
    const struct gsoap_form names = {form->envelope, form->end_to.version, &form->version->prefix, 1};
    const struct gsoap_headers headers = {
        .action = notice->action, .message_id = id, .to = to, .others = form->end_to.headers};
    struct soap *soap = gsoap_begin_body(&notice->text, &names, &headers);
    soap_out__wse__SubscriptionEnd(soap, "wse:SubscriptionEnd", -2, &end, "");
    gsoap_end_body(soap);
    free(end.Status);
    free(manager.Address);
    free(to);
}

static void on_response(const struct http_response *response, void *context)
{
    struct notice *notice = context;
    struct endings *endings = notice->endings;
    if (!(response = action_choice_judge(&notice->choice, response))) {
        transmit(notice);
        return;
    }
    bool accepted = response->status / 100 == 2;
    notice->exchange = NULL;
    if (!accepted && notice->attempts < MOST_ATTEMPTS) {
        timer_start(endings->observer.loop, &notice->rest, (int64_t)REST * notice->attempts);
        return;
    }
    if (!accepted)
        log_warning("subscription %.8s: SubscriptionEnd did not reach %s: %s", notice->subscription->id,
                    notice->url->origin,
                    response->problem ? response->problem : http_reason(response->status));
    notice_free(notice);
    endings->busy_count--;
    start_waiting(endings);
}

static void post(struct notice *notice, const struct iovec *parts, size_t count)
{
    struct http_binding_label label;
    http_binding_label_init(&label, notice->envelope, notice->choice.named ? notice->action : NULL);
    const struct module_wiring *wiring = notice->endings->wiring;
    const struct http_call call = {
        .url = notice->url,
        .content_type = label.content_type,
        .headers = &label.header,
        .header_count = label.header_count,
        .body = parts,
        .body_count = count,
        .timeout = wiring->settings->delivery_timeout,
        .max_reply_size = MAX_REPLY_SIZE,
        .done = on_response,
        .context = notice,
    };
    notice->exchange = http_client_send(wiring->client, notice->endings->observer.loop, &call);
    http_binding_label_fini(&label);
}

static void on_signed(struct security_signing *signing)
{
    struct notice *notice = CONTAINER_OF(signing, struct notice, signing);
    notice->is_signing = false;
    if (signing->cancelled)
        notice_release(notice);
    else if (signing->error.code != ERROR_NONE)
        on_response(
            &(struct http_response){.outcome = HTTP_FAILED, .problem = signing->error.text, .body = ""},
            notice);
    else
        post(notice,
             (struct iovec[]){{signing->start.data, signing->start.size},
                              {notice->text.data + signing->rest, notice->text.size - signing->rest}},
             2);
}

static void transmit(struct notice *notice)
{
    notice->whole = (struct iovec){notice->text.data, notice->text.size};
    if (!notice->sign) {
        post(notice, &notice->whole, 1);
        return;
    }
    notice->is_signing = true;
    notice->signing.parts = &notice->whole;
    notice->signing.part_count = 1;
    notice->signing.done = on_signed;
    security_sign(module_state(notice->endings->wiring, &security_module), notice->subscription->owner,
                  notice->endings->observer.loop, &notice->signing);
}

static void attempt(struct timer *timer)
{
    struct notice *notice = CONTAINER_OF(timer, struct notice, rest);
    notice->attempts++;
    action_choice_fini(&notice->choice);
    action_choice_init(&notice->choice, (enum soap_action)notice->subscription->policy->soap_action,
                       &notice->action_memo, true, true);
    transmit(notice);
}

static void start_waiting(struct endings *endings)
{
    LIST_EACH (link, &endings->waiting) {
        if (endings->busy_count == MOST_BUSY)
            return;
        struct notice *notice = CONTAINER_OF(link, struct notice, link);
        struct eventing_form form;
        endings->waiting_count--;
        if (eventing_form_read(&form, notice->subscription, NULL) && form.end_to.address)
            notice->url = url_parse(form.end_to.address, NULL);
        if (notice->url) {
            list_remove(link);
            list_append(&endings->busy, link);
            endings->busy_count++;
            render(notice, &form);
            attempt(&notice->rest);
        } else {
            notice_free(notice);
        }
        eventing_form_fini(&form);
    }
}

static void on_end(struct observer *observer, struct resource *resource, enum end_reason reason)
{
    struct endings *endings = CONTAINER_OF(observer, struct endings, observer);
    bool may_be_ours =
        text_equal(resource->sink, EVENTING_SINK_NAME) || (resource->pull_point && !resource->ends_quietly);
    if (!may_be_ours || !causes[reason].status)
        return;
    if (endings->waiting_count == MOST_WAITING) {
        log_warning("subscription %.8s: no SubscriptionEnd is sent, since too many are waiting",
                    resource->id);
        return;
    }
    struct notice *notice = memory_new(sizeof *notice);
    *notice = (struct notice){
        .endings = endings, .subscription = resource_ref(resource), .reason = reason, .rest.fire = attempt};
    list_append(&endings->waiting, &notice->link);
    endings->waiting_count++;
    start_waiting(endings);
}

void endings_init(struct endings *endings, const struct module_wiring *wiring)
{
    *endings = (struct endings){.observer = {.loop = reactor_loop(wiring->reactor, 0), .ended = on_end},
                                .wiring = wiring};
    list_init(&endings->waiting);
    list_init(&endings->busy);
    broker_observe(wiring->broker, &endings->observer);
}

void endings_fini(struct endings *endings)
{
    LIST_EACH (link, &endings->waiting)
        notice_free(CONTAINER_OF(link, struct notice, link));
    LIST_EACH (link, &endings->busy)
        notice_free(CONTAINER_OF(link, struct notice, link));
}
