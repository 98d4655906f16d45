#include "soap/consumer_failure.h"

#include "base/header_parameters.h"
#include "base/text.h"
#include "soap/envelope.h"
#include "soap/security/refusal.h"
#include "xml/encoding.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_REASON = 300,
    TEXT_READ = 4096,     /* of a reply in plain text */
    LONGEST_CHARACTER = 4 /* in bytes */
};

/* Each run of white space and control characters becomes one space. */
static void quote(struct buffer *cause, const char *text, size_t size)
{
    struct buffer sound = {0};
    struct buffer line = {0};
    char start[LONGEST_REASON + 1];
    bool gap = false;

    xml_sanitize(&sound, text, size);
    for (size_t i = 0; i < sound.size && line.size <= LONGEST_REASON; i++) {
        bool blank = (unsigned char)sound.data[i] <= ' ' || sound.data[i] == 0x7F;

        if (!blank && gap && line.size)
            buffer_append_byte(&line, ' ');
        if (!blank)
            buffer_append_byte(&line, sound.data[i]);
        gap = blank;
    }
    text_copy(start, sizeof start, buffer_text(&line));
    if (*start)
        buffer_printf(cause, DELIVERY_QUOTE "%s%s", start, line.size > LONGEST_REASON ? "..." : "");
    buffer_fini(&line);
    buffer_fini(&sound);
}

/* The start of a longer body may end inside a character. */
static bool read_start(struct buffer *text, const struct http_response *response, const char *charset)
{
    if (response->body_size <= TEXT_READ)
        return charset_convert(text, charset, response->body, response->body_size, NULL);
    for (size_t size = TEXT_READ; size > TEXT_READ - LONGEST_CHARACTER; size--)
        if (charset_convert(text, charset, response->body, size, NULL))
            return true;
    return false;
}

/* Servers label a line of text as they like, so under another type than text/plain only markup is left out.
 */
static void quote_plain_text(struct buffer *cause, const struct http_response *response, const char *type)
{
    char *charset = media_type_parameter(type, "charset");
    struct buffer text = {0};

    if (read_start(&text, response, charset ? charset : "UTF-8") &&
        ((type && strcasestr(type, "text/plain")) || !strchr(buffer_text(&text), '<')))
        quote(cause, buffer_text(&text), text.size);
    buffer_fini(&text);
    free(charset);
}

/* SOAP 1.1 has status 500 for every fault, so only the code tells whose it is. The statuses that are left out
 * speak of the address, the login or the moment, whatever fault they carry. */
static bool may_be_about_content(int status)
{
    return status == 500 || (status / 100 == 4 && status != 401 && status != 403 && status != 404 &&
                             status != 408 && status != 429);
}

void consumer_failure_finish(struct delivery *delivery, const struct http_response *response)
{
    int status = response->status;
    const struct xml_scan_options options = {
        .content_type = http_header_find(response->headers, response->header_count, "Content-Type")};
    struct envelope envelope;
    struct envelope_fault fault;
    struct error error;
    bool is_fault = envelope_read(&envelope, response->body, response->body_size, &options,
                                  CONSUMER_REPLY_SIZE, &error) &&
                    envelope_read_fault(&envelope, &fault);
    bool is_security =
        is_fault && security_is_fault_code(fault.code); /* about certificates or clocks, as a 401 is */
    bool by_sender = is_fault && !is_security && fault.by_sender && may_be_about_content(status);
    bool refused = by_sender || (status == 400 && !is_security) || status == 413 || status == 422;
    struct buffer cause = {0};

    buffer_printf(&cause, "the consumer answered HTTP %d %s%s", status, http_reason(status),
                  by_sender ? ", with a sender fault" : "");
    if (status / 100 == 3) {
        buffer_append_text(&cause, "; redirects are not followed");
    } else if (is_fault) {
        const char *reason = *fault.reason ? fault.reason : fault.code;

        quote(&cause, reason, strlen(reason));
    } else if (response->body_size) {
        quote_plain_text(&cause, response, options.content_type);
    }
    envelope_fini(&envelope);
    delivery_finish(delivery, refused ? DELIVERY_REFUSED : DELIVERY_ERROR, response->retry_after, cause.data);
    buffer_fini(&cause);
}

void consumer_answer_finish(struct delivery *delivery, const struct http_response *response)
{
    if (response->outcome == HTTP_FAILED)
        delivery_finish(delivery, DELIVERY_FAILED, 0, response->problem);
    else if (response->outcome != HTTP_ANSWERED)
        delivery_finish(delivery, DELIVERY_UNREACHABLE, 0, response->problem);
    else if (response->status / 100 == 2)
        delivery_finish(delivery, DELIVERY_ACCEPTED, 0, NULL);
    else
        consumer_failure_finish(delivery, response);
}
