#include "soap/http_binding.h"

#include "base/random.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

void transport_label_init(struct transport_label *label, enum envelope_version version, const char *action)
{
    struct buffer text = {0};
    const char *content_type = envelope_versions[version].content_type;
    if (version == ENVELOPE_1_2)
        buffer_printf(&text, "%s; action=", content_type);
    buffer_append_byte(&text, '"');
    url_encode(&text, action, ":/?#[]@!$&'()*+,;=%");
    buffer_append_byte(&text, '"');

    if (version == ENVELOPE_1_2)
        *label = (struct transport_label){.content_type = buffer_take(&text)};
    else
        *label =
            (struct transport_label){text_duplicate(content_type), {"SOAPAction", buffer_take(&text)}, 1};
}

void transport_label_blank(struct transport_label *label)
{
    if (!label->header_count)
        return;
    free((char *)label->header.value);
    label->header.value = text_duplicate("\"\"");
}

void transport_label_fini(struct transport_label *label)
{
    free(label->content_type);
    free((char *)label->header.value);
    *label = (struct transport_label){0};
}

char *transport_to(const char *address, const struct url *url)
{
    if (!url->user)
        return text_duplicate(address);
    return text_format("%s://%s%s", url->secure ? "https" : "http", url->authority, url->target);
}

void transport_new_id(char id[TRANSPORT_ID_SIZE])
{
    char digits[RANDOM_ID_SIZE];
    random_id(digits);
    snprintf(id, TRANSPORT_ID_SIZE, "urn:uuid:%.8s-%.4s-4%.3s-8%.3s-%.12s", digits, digits + 8, digits + 12,
             digits + 16, digits + 20);
}

void transport_next_id(char id[TRANSPORT_ID_SIZE])
{
    char *digit = id + TRANSPORT_ID_SIZE - 2;
    for (; *digit == 'f'; digit--)
        *digit = '0';
    if (*digit == '-')
        transport_new_id(id);
    else
        *digit = (char)(*digit == '9' ? 'a' : *digit + 1);
}
