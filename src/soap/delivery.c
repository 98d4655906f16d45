#include "soap/delivery.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/consumer_failure.h"
#include "soapH.h"
#include "xml/escape.h"
#include "xml/instructions.h"

#include <assert.h>

enum {
    LARGEST_COPY = 2048,     /* up to here, copying a payload costs less than one more part to write */
    MARKUP_PER_MESSAGE = 768 /* a guess, so that the text seldom has to grow */
};

/* A payload, or a piece of one, that goes between two bytes of the text. */
struct splice {
    size_t offset;
    struct iovec bytes;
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

bool envelope_template_init(struct envelope_template *stencil, const struct gsoap_form *form,
                            const struct reference *consumer, const char *action,
                            envelope_template_stub *stub, struct error *error)
{
    *stencil =
        (struct envelope_template){.url = url_parse(consumer->address, error), .envelope = form->envelope};
    if (!stencil->url)
        return false;
    stencil->action = text_duplicate(action);
    http_binding_new_id(stencil->message_id);

    /* The mark of a gap is random, so nothing that the subscriber wrote can pass for one. */
    char mark[RANDOM_ID_SIZE];
    random_id(mark);
    char *to = http_binding_to(consumer->address, stencil->url);
    char *others = text_format("%s%s", consumer->headers ? consumer->headers : "", mark);
    struct buffer text = {0};
    render(&text, form,
           &(struct gsoap_headers){.action = mark, .message_id = mark, .to = to, .others = others}, stub,
           mark);

    const char *piece = buffer_text(&text);
    for (size_t i = 0; i <= GAP_COUNT; i++) {
        const char *end = i < GAP_COUNT ? strstr(piece, mark) : strchr(piece, '\0');
        assert(end);
        stencil->piece_sizes[i] = (size_t)(end - piece);
        stencil->pieces[i] = memory_copy(piece, stencil->piece_sizes[i]);
        piece = i < GAP_COUNT ? end + strlen(mark) : end;
    }
    buffer_fini(&text);
    free(others);
    free(to);
    return true;
}

void envelope_template_fini(struct envelope_template *stencil)
{
    url_free(stencil->url);
    free(stencil->action);
    for (size_t i = 0; i <= GAP_COUNT; i++)
        free(stencil->pieces[i]);
}

static struct soap_delivery *soap_delivery_new(struct delivery *delivery)
{
    struct soap_delivery *posting = memory_new(sizeof *posting);
    posting->delivery = delivery;
    delivery->handle = posting;
    return posting;
}

static void soap_delivery_free(struct soap_delivery *posting)
{
    buffer_fini(&posting->text);
    buffer_fini(&posting->splices);
    action_choice_fini(&posting->choice);
    free(posting->action);
    free(posting);
}

static void add_piece_before(struct soap_delivery *posting, enum envelope_template_gap gap)
{
    buffer_append(&posting->text, posting->stencil->pieces[gap], posting->stencil->piece_sizes[gap]);
}

struct soap_delivery *soap_delivery_begin(struct delivery *delivery, struct envelope_template *stencil,
                                          const char *action)
{
    struct soap_delivery *posting = soap_delivery_new(delivery);
    posting->stencil = stencil;
    posting->envelope = stencil->envelope;
    posting->action = text_duplicate(action ? action : stencil->action);
    action_choice_init(&posting->choice, (enum soap_action)delivery->subscription->policy.soap_action,
                       resource_sink_memo(delivery->subscription), !stencil->usually_unnamed);

    size_t size = MARKUP_PER_MESSAGE;
    for (size_t i = 0; i < delivery->count; i++) {
        size_t payload_size = delivery->messages[i]->parts.payload_size;
        size += MARKUP_PER_MESSAGE + (payload_size <= LARGEST_COPY ? payload_size : 0);
    }
    buffer_reserve(&posting->text, size);

    http_binding_next_id(stencil->message_id);
    add_piece_before(posting, GAP_ACTION);
    xml_escape_text(&posting->text, posting->action);
    add_piece_before(posting, GAP_MESSAGE_ID);
    buffer_append(&posting->text, stencil->message_id, HTTP_BINDING_ID_SIZE - 1);
    add_piece_before(posting, GAP_HEADERS);
    return posting;
}

void soap_delivery_begin_content(struct soap_delivery *posting)
{
    add_piece_before(posting, GAP_CONTENT);
}

static void add_bytes(void *context, const char *data, size_t size)
{
    struct soap_delivery *posting = context;
    if (size <= LARGEST_COPY)
        buffer_append(&posting->text, data, size);
    else
        buffer_append(&posting->splices, &(struct splice){posting->text.size, {(char *)data, size}},
                      sizeof(struct splice));
}

void soap_delivery_add_payload(struct soap_delivery *posting, const struct message *message)
{
    xml_split_at_instructions(message->parts.payload, message->parts.payload_size, add_bytes, posting);
}

static void transmit(struct soap_delivery *posting, const struct url *url);

static void on_response(const struct http_response *response, void *context)
{
    struct soap_delivery *posting = context;
    struct delivery *delivery = posting->delivery;
    if (!(response = action_choice_judge(&posting->choice, response))) {
        struct url *url = url_parse(delivery->subscription->consumer, NULL); /* the stencil may be gone */
        transmit(posting, url);
        url_free(url);
        return;
    }

    if (response->outcome == HTTP_FAILED)
        delivery_finish(delivery, DELIVERY_FAILED, 0, response->problem);
    else if (response->outcome != HTTP_ANSWERED)
        delivery_finish(delivery, DELIVERY_UNREACHABLE, 0, response->problem);
    else if (response->status / 100 == 2)
        delivery_finish(delivery, DELIVERY_ACCEPTED, 0, NULL);
    else
        consumer_failure_finish(delivery, response);
    soap_delivery_free(posting);
}

/* `parts` has room for the `count` splices, and the text around them. Returns how many it took. */
static size_t lay_out(const struct soap_delivery *posting, size_t count, struct iovec *parts)
{
    const struct splice *splices = (const void *)posting->splices.data;
    size_t used = 0;
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        if (splices[i].offset > offset)
            parts[used++] = (struct iovec){posting->text.data + offset, splices[i].offset - offset};
        parts[used++] = splices[i].bytes;
        offset = splices[i].offset;
    }
    parts[used++] = (struct iovec){posting->text.data + offset, posting->text.size - offset};
    return used;
}

static void transmit(struct soap_delivery *posting, const struct url *url)
{
    struct http_binding_label label;
    http_binding_label_init(&label, posting->envelope, posting->choice.named ? posting->action : NULL);

    size_t count = posting->splices.size / sizeof(struct splice);
    struct iovec whole;
    struct iovec *parts = count ? memory_array(2 * count + 1, sizeof *parts) : &whole;
    const struct http_call call = {
        .url = url,
        .content_type = label.content_type,
        .headers = &label.header,
        .header_count = label.header_count,
        .body = parts,
        .body_count = lay_out(posting, count, parts),
        .one_way = true,
        .timeout = posting->timeout,
        .max_reply_size = CONSUMER_REPLY_SIZE,
        .done = on_response,
        .context = posting,
    };
    posting->exchange = http_client_send(posting->client, posting->delivery->loop, &call);

    if (parts != &whole)
        free(parts);
    http_binding_label_fini(&label);
}

void soap_delivery_send(struct soap_delivery *posting, struct http_client *client, int64_t timeout)
{
    add_piece_before(posting, GAP_COUNT);
    posting->client = client;
    posting->timeout = timeout;
    transmit(posting, posting->stencil->url);
}

static void on_failure(struct timer *timer)
{
    struct soap_delivery *posting = CONTAINER_OF(timer, struct soap_delivery, failure);
    delivery_finish(posting->delivery, DELIVERY_FAILED, 0, buffer_text(&posting->text));
    soap_delivery_free(posting);
}

void soap_delivery_fail(struct delivery *delivery, const char *cause)
{
    struct soap_delivery *posting = soap_delivery_new(delivery);
    buffer_append_text(&posting->text, cause);
    posting->failure.fire = on_failure;
    timer_start(delivery->loop, &posting->failure, 0);
}

void soap_delivery_cancel(struct sink *sink, struct delivery *delivery)
{
    (void)sink;
    struct soap_delivery *posting = delivery->handle;
    timer_stop(delivery->loop, &posting->failure);
    http_exchange_cancel(posting->exchange);
    soap_delivery_free(posting);
}

bool soap_delivery_connected(struct sink *sink, struct delivery *delivery)
{
    (void)sink;
    const struct soap_delivery *posting = delivery->handle;
    return posting->exchange && http_exchange_is_connected(posting->exchange);
}
