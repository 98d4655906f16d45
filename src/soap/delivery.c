#include "soap/delivery.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/consumer_failure.h"
#include "soapH.h"
#include "xml/escape.h"

#include <assert.h>

enum {
    LARGEST_COPY = 2048,     /* up to here, copying a payload costs less than one more part to write */
    MARKUP_PER_MESSAGE = 768 /* a guess, so that the text seldom has to grow */
};

/* A payload that goes between two bytes of the text. */
struct splice {
    size_t offset;
    struct iovec bytes;
};

/* The pool reads the text and the payloads, so a delivery that is cancelled meanwhile lives on, with its
 * messages. */
struct delivery_signing {
    struct security_signing work;
    struct soap_delivery *outgoing;
    struct security *security;
    struct iovec *parts; /* the first is left for the signed start */
    bool busy;
    size_t message_count;
    struct message *messages[];
};

static void render(struct buffer *output, const struct gsoap_form *form, const struct gsoap_headers *headers,
                   envelope_template_stub *stub, char *content)
{
    if (stub) {
        struct soap *soap = gsoap_begin_write(output, form, headers);
        stub(soap, content);
        gsoap_end_write(soap);
    } else {
        struct soap *soap = gsoap_begin_body(output, form, headers);
        soap_send(soap, content);
        gsoap_end_body(soap);
    }
}

bool envelope_template_init(struct envelope_template *envelope_template, const struct gsoap_form *form,
                            const struct reference *consumer, const char *action,
                            envelope_template_stub *stub, struct error *error)
{
    *envelope_template =
        (struct envelope_template){.url = url_parse(consumer->address, error), .envelope = form->envelope};
    if (!envelope_template->url)
        return false;
    envelope_template->action = text_duplicate(action);
    http_binding_new_id(envelope_template->message_id);

    /* The mark of a gap is random, so nothing that the subscriber wrote can pass for one. */
    char *mark = envelope_template->message_id;
    char *to = http_binding_to(consumer->address, envelope_template->url);
    char *others = text_format("%s%s", consumer->headers ? consumer->headers : "", mark);
    struct buffer text = {0};
    render(&text, form,
           &(struct gsoap_headers){.action = mark, .message_id = mark, .to = to, .others = others}, stub,
           mark);

    const char *piece = buffer_text(&text);
    for (size_t i = 0; i <= GAP_COUNT; i++) {
        const char *end = i < GAP_COUNT ? strstr(piece, mark) : strchr(piece, '\0');
        assert(end);
        envelope_template->piece_sizes[i] = (size_t)(end - piece);
        envelope_template->pieces[i] = memory_copy(piece, envelope_template->piece_sizes[i]);
        piece = i < GAP_COUNT ? end + strlen(mark) : end;
    }
    buffer_fini(&text);
    free(others);
    free(to);
    return true;
}

void envelope_template_fini(struct envelope_template *envelope_template)
{
    url_free(envelope_template->url);
    free(envelope_template->action);
    for (size_t i = 0; i <= GAP_COUNT; i++)
        free(envelope_template->pieces[i]);
}

static struct soap_delivery *soap_delivery_new(struct delivery *delivery)
{
    struct soap_delivery *outgoing = memory_new(sizeof *outgoing);
    outgoing->delivery = delivery;
    delivery->handle = outgoing;
    return outgoing;
}

static void signing_free(struct delivery_signing *signing)
{
    for (size_t i = 0; i < signing->message_count; i++)
        message_unref(signing->messages[i]);
    buffer_fini(&signing->work.start);
    free(signing->parts);
    free(signing);
}

static void soap_delivery_free(struct soap_delivery *outgoing)
{
    if (outgoing->signing)
        signing_free(outgoing->signing);
    buffer_fini(&outgoing->text);
    buffer_fini(&outgoing->splices);
    action_choice_fini(&outgoing->choice);
    if (outgoing->route)
        outgoing->route->release(outgoing->route);
    free(outgoing->action);
    free(outgoing);
}

static void add_piece_before(struct soap_delivery *outgoing, enum envelope_template_gap gap)
{
    buffer_append(&outgoing->text, outgoing->envelope_template->pieces[gap],
                  outgoing->envelope_template->piece_sizes[gap]);
}

struct soap_delivery *soap_delivery_begin(struct delivery *delivery,
                                          struct envelope_template *envelope_template, const char *action)
{
    struct soap_delivery *outgoing = soap_delivery_new(delivery);
    outgoing->envelope_template = envelope_template;
    outgoing->envelope = envelope_template->envelope;
    outgoing->action = text_duplicate(action ? action : envelope_template->action);
    action_choice_init(&outgoing->choice, (enum soap_action)delivery->subscription->policy->soap_action,
                       resource_sink_memo(delivery->subscription), !envelope_template->usually_unnamed, true);

    size_t size = MARKUP_PER_MESSAGE;
    for (size_t i = 0; i < delivery->count; i++) {
        size_t payload_size = delivery->messages[i]->parts.payload_size;
        size += MARKUP_PER_MESSAGE + (payload_size <= LARGEST_COPY ? payload_size : 0);
    }
    buffer_reserve(&outgoing->text, size);

    http_binding_next_id(envelope_template->message_id);
    add_piece_before(outgoing, GAP_ACTION);
    xml_escape_text(&outgoing->text, outgoing->action);
    add_piece_before(outgoing, GAP_MESSAGE_ID);
    buffer_append(&outgoing->text, envelope_template->message_id, HTTP_BINDING_ID_SIZE - 1);
    add_piece_before(outgoing, GAP_HEADERS);
    return outgoing;
}

void soap_delivery_begin_content(struct soap_delivery *outgoing)
{
    add_piece_before(outgoing, GAP_CONTENT);
}

void soap_delivery_add_payload(struct soap_delivery *outgoing, const struct message *message)
{
    size_t size;
    const char *data = message_without_instructions(message, &size);
    if (size <= LARGEST_COPY)
        buffer_append(&outgoing->text, data, size);
    else
        buffer_append(&outgoing->splices, &(struct splice){outgoing->text.size, {(char *)data, size}},
                      sizeof(struct splice));
}

static void transmit(struct soap_delivery *outgoing, const struct url *url);

static void on_response(const struct http_response *response, void *context)
{
    struct soap_delivery *outgoing = context;
    struct delivery *delivery = outgoing->delivery;
    if (!(response = action_choice_judge(&outgoing->choice, response))) {
        struct url *url = url_parse(delivery->subscription->consumer, NULL); /* the template may be gone */
        transmit(outgoing, url);
        url_free(url);
        return;
    }

    consumer_answer_finish(delivery, response);
    soap_delivery_free(outgoing);
}

/* `parts` has room for the `count` splices, and the text around them. Returns how many it took. */
static size_t lay_out(const struct soap_delivery *outgoing, size_t count, struct iovec *parts)
{
    const struct splice *splices = (const void *)outgoing->splices.data;
    size_t used = 0;
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (splices[i].offset > offset)
            parts[used++] = (struct iovec){outgoing->text.data + offset, splices[i].offset - offset};
        parts[used++] = splices[i].bytes;
        offset = splices[i].offset;
    }
    parts[used++] = (struct iovec){outgoing->text.data + offset, outgoing->text.size - offset};
    return used;
}

static void post(struct soap_delivery *outgoing, const struct url *url, const struct iovec *parts,
                 size_t count)
{
    struct http_binding_label label;
    http_binding_label_init(&label, outgoing->envelope, outgoing->choice.named ? outgoing->action : NULL);

    const struct http_call call = {
        .url = url,
        .content_type = label.content_type,
        .headers = &label.header,
        .header_count = label.header_count,
        .body = parts,
        .body_count = count,
        .one_way = true,
        .timeout = outgoing->timeout,
        .max_reply_size = CONSUMER_REPLY_SIZE,
        .done = on_response,
        .context = outgoing,
    };
    struct loop *loop = outgoing->delivery->loop;
    outgoing->exchange = outgoing->route
                             ? outgoing->route->send(outgoing->route, outgoing->client, loop, call)
                             : http_client_send(outgoing->client, loop, &call);
    http_binding_label_fini(&label);
}

static void on_signed(struct security_signing *work)
{
    struct delivery_signing *signing = CONTAINER_OF(work, struct delivery_signing, work);
    struct soap_delivery *outgoing = signing->outgoing;
    signing->busy = false;
    if (work->cancelled || work->error.code != ERROR_NONE) {
        if (!work->cancelled)
            delivery_finish(outgoing->delivery,
                            work->error.code == ERROR_INVALID ? DELIVERY_REFUSED : DELIVERY_FAILED, 0,
                            work->error.text);
        soap_delivery_free(outgoing);
        return;
    }

    struct iovec *parts = signing->parts;
    struct url *url = url_parse(outgoing->delivery->subscription->consumer, NULL);
    parts[0] = (struct iovec){work->start.data, work->start.size};
    parts[1] = (struct iovec){(char *)parts[1].iov_base + work->rest, parts[1].iov_len - work->rest};
    post(outgoing, url, parts, work->part_count + 1);
    url_free(url);
}

static struct delivery_signing *signing_new(struct soap_delivery *outgoing, struct security *security)
{
    const struct delivery *delivery = outgoing->delivery;
    struct delivery_signing *signing =
        memory_new(sizeof *signing + delivery->count * sizeof(struct message *));
    signing->outgoing = outgoing;
    signing->security = security;
    signing->parts =
        memory_array(2 * (outgoing->splices.size / sizeof(struct splice)) + 2, sizeof *signing->parts);
    signing->work.parts = signing->parts + 1;
    signing->work.content = outgoing->envelope_template->is_bare ? SIGNED_PAYLOAD : SIGNED_REQUEST;
    signing->work.done = on_signed;
    for (size_t i = 0; i < delivery->count; i++)
        signing->messages[signing->message_count++] = message_ref(delivery->messages[i]);
    return signing;
}

static void transmit(struct soap_delivery *outgoing, const struct url *url)
{
    struct delivery_signing *signing = outgoing->signing;
    size_t count = outgoing->splices.size / sizeof(struct splice);
    if (signing) {
        outgoing->exchange = NULL;
        signing->busy = true;
        signing->work.part_count = lay_out(outgoing, count, signing->parts + 1);
        security_sign(signing->security, outgoing->delivery->subscription->owner, outgoing->delivery->loop,
                      &signing->work);
        return;
    }

    struct iovec whole;
    struct iovec *parts = count ? memory_array(2 * count + 1, sizeof *parts) : &whole;
    post(outgoing, url, parts, lay_out(outgoing, count, parts));
    if (parts != &whole)
        free(parts);
}

void soap_delivery_send(struct soap_delivery *outgoing, struct http_client *client, int64_t timeout)
{
    add_piece_before(outgoing, GAP_COUNT);
    outgoing->client = client;
    outgoing->timeout = timeout;
    if (outgoing->envelope_template->signer)
        outgoing->signing = signing_new(outgoing, outgoing->envelope_template->signer);
    transmit(outgoing, outgoing->envelope_template->url);
}

static void on_failure(struct timer *timer)
{
    struct soap_delivery *outgoing = CONTAINER_OF(timer, struct soap_delivery, failure);
    delivery_finish(outgoing->delivery, DELIVERY_FAILED, 0, buffer_text(&outgoing->text));
    soap_delivery_free(outgoing);
}

void soap_delivery_fail(struct delivery *delivery, const char *cause)
{
    struct soap_delivery *outgoing = soap_delivery_new(delivery);
    buffer_append_text(&outgoing->text, cause);
    outgoing->failure.fire = on_failure;
    timer_start(delivery->loop, &outgoing->failure, 0);
}

void soap_delivery_cancel(struct sink *sink, struct delivery *delivery)
{
    (void)sink;
    struct soap_delivery *outgoing = delivery->handle;
    if (outgoing->signing && outgoing->signing->busy) {
        outgoing->signing->work.cancelled = true;
        return;
    }
    timer_stop(delivery->loop, &outgoing->failure);
    http_exchange_cancel(outgoing->exchange);
    soap_delivery_free(outgoing);
}

bool soap_delivery_connected(struct sink *sink, struct delivery *delivery)
{
    (void)sink;
    const struct soap_delivery *outgoing = delivery->handle;
    return outgoing->exchange && http_exchange_is_connected(outgoing->exchange);
}
