#include "soap/http_binding.h"

#include "base/random.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

void http_binding_label_init(struct http_binding_label *label, enum envelope_version version,
                             const char *action)
{
    struct buffer text = {0};
    const char *content_type = envelope_versions[version].content_type;
    if (version == ENVELOPE_1_2 && !action) {
        *label = (struct http_binding_label){.content_type = text_duplicate(content_type)};
        return;
    }
    if (version == ENVELOPE_1_2)
        buffer_printf(&text, "%s; action=", content_type);
    buffer_append_byte(&text, '"');
    url_encode(&text, action ? action : "", ":/?#[]@!$&'()*+,;=%");
    buffer_append_byte(&text, '"');

    if (version == ENVELOPE_1_2)
        *label = (struct http_binding_label){.content_type = buffer_take(&text)};
    else
        *label =
            (struct http_binding_label){text_duplicate(content_type), {"SOAPAction", buffer_take(&text)}, 1};
}

void http_binding_label_fini(struct http_binding_label *label)
{
    free(label->content_type);
    free((char *)label->header.value);
    *label = (struct http_binding_label){0};
}

char *http_binding_to(const char *address, const struct url *url)
{
    if (!url->user)
        return text_duplicate(address);
    return text_format("%s://%s%s", url->scheme, url->authority, url->target);
}

void http_binding_new_id(char id[HTTP_BINDING_ID_SIZE])
{
    char digits[RANDOM_ID_SIZE];
    random_id(digits);
    snprintf(id, HTTP_BINDING_ID_SIZE, "urn:uuid:%.8s-%.4s-4%.3s-8%.3s-%.12s", digits, digits + 8,
             digits + 12, digits + 16, digits + 20);
}

void http_binding_next_id(char id[HTTP_BINDING_ID_SIZE])
{
    char *digit = id + HTTP_BINDING_ID_SIZE - 2;
    for (; *digit == 'f'; digit--)
        *digit = '0';
    if (*digit == '-')
        http_binding_new_id(id);
    else
        *digit = (char)(*digit == '9' ? 'a' : *digit + 1);
}
