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
struct soap_delivery_splice {
    size_t offset;
    const struct message *message;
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
    http_binding_label_init(&stencil->label, form->envelope, action);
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
    http_binding_label_fini(&stencil->label);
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
    posting->action = action;

    size_t size = MARKUP_PER_MESSAGE;
    for (size_t i = 0; i < delivery->count; i++) {
        size_t payload_size = delivery->messages[i]->parts.payload_size;
        size += MARKUP_PER_MESSAGE + (payload_size <= LARGEST_COPY ? payload_size : 0);
    }
    buffer_reserve(&posting->text, size);

    http_binding_next_id(stencil->message_id);
    add_piece_before(posting, GAP_ACTION);
    xml_escape_text(&posting->text, action ? action : stencil->action);
    add_piece_before(posting, GAP_MESSAGE_ID);
    buffer_append(&posting->text, stencil->message_id, HTTP_BINDING_ID_SIZE - 1);
    add_piece_before(posting, GAP_HEADERS);
    return posting;
}

void soap_delivery_begin_content(struct soap_delivery *posting)
{
    add_piece_before(posting, GAP_CONTENT);
}

void soap_delivery_add_payload(struct soap_delivery *posting, const struct message *message)
{
    if (message->parts.payload_size <= LARGEST_COPY) {
        buffer_append(&posting->text, message->parts.payload, message->parts.payload_size);
        return;
    }
    if (!posting->splices)
        posting->splices = memory_array(posting->delivery->count, sizeof *posting->splices);
    assert(posting->splice_count < posting->delivery->count);
    posting->splices[posting->splice_count++] = (struct soap_delivery_splice){posting->text.size, message};
}

static void on_response(const struct http_response *response, void *context)
{
    struct soap_delivery *posting = context;
    struct delivery *delivery = posting->delivery;
    soap_delivery_free(posting);

    if (response->outcome == HTTP_FAILED)
        delivery_finish(delivery, DELIVERY_FAILED, 0, response->problem);
    else if (response->outcome != HTTP_ANSWERED)
        delivery_finish(delivery, DELIVERY_UNREACHABLE, 0, response->problem);
    else if (response->status / 100 == 2)
        delivery_finish(delivery, DELIVERY_ACCEPTED, 0, NULL);
    else
        consumer_failure_finish(delivery, response);
}

/* `parts` has room for the payloads that were left out, and the text around them. Returns their number. */
static size_t lay_out(const struct soap_delivery *posting, struct iovec *parts)
{
    size_t count = 0;
    size_t offset = 0;
    for (size_t i = 0; i < posting->splice_count; i++) {
        const struct soap_delivery_splice *splice = &posting->splices[i];
        parts[count++] = (struct iovec){posting->text.data + offset, splice->offset - offset};
        parts[count++] =
            (struct iovec){(char *)splice->message->parts.payload, splice->message->parts.payload_size};
        offset = splice->offset;
    }
    parts[count++] = (struct iovec){posting->text.data + offset, posting->text.size - offset};
    return count;
}

void soap_delivery_send(struct soap_delivery *posting, struct http_client *client, int64_t timeout)
{
    const struct envelope_template *stencil = posting->stencil;
    add_piece_before(posting, GAP_COUNT);

    struct http_binding_label own_label = {0};
    if (posting->action)
        http_binding_label_init(&own_label, stencil->envelope, posting->action);
    const struct http_binding_label *label = posting->action ? &own_label : &stencil->label;

    struct iovec whole;
    struct iovec *parts =
        posting->splice_count ? memory_array(2 * posting->splice_count + 1, sizeof *parts) : &whole;
    const struct http_call call = {
        .url = stencil->url,
        .content_type = label->content_type,
        .headers = &label->header,
        .header_count = label->header_count,
        .body = parts,
        .body_count = lay_out(posting, parts),
        .one_way = true,
        .timeout = timeout,
        .max_reply_size = CONSUMER_REPLY_SIZE,
        .done = on_response,
        .context = posting,
    };
    posting->exchange = http_client_send(client, posting->delivery->loop, &call);

    if (parts != &whole)
        free(parts);
    free(posting->splices);
    http_binding_label_fini(&own_label);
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
