/* A handler's reply. The first byte says what it should be: s for SOAP, j for JSON, and otherwise XML. */
#include "handler/definition.h"
#include "handler/reply.h"
#include "xml/document.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct settings *settings;
    static struct message *original;

    if (!settings) {
        xml_library_init();
        settings = settings_new();
        original = message_new(
            &(struct message_parts){.payload = "<a/>", .payload_size = 4, .topic = "A", .topic_text = "A"},
            NULL, NULL);
    }
    if (!size)
        return 0;
    const struct handler_reply reply = {
        .body = {(const char *)data + 1, size - 1, data[0] == 'j' ? BODY_TYPE_JSON : BODY_TYPE_XML}};
    const struct handler_definition definition = {.format = data[0] == 's' ? WEBHOOK_SOAP : WEBHOOK_XML};
    struct handler_result result = handler_reply_read(&reply, &definition, original, settings, NULL);

    assert(!result.message || !result.failure);
    if (result.message) {
        const struct message_parts *parts = &result.message->parts;
        xmlDoc *payload = xml_document_parse(parts->payload, parts->payload_size, XML_DOCUMENT_LOCAL, NULL);

        assert(payload);
        xmlFreeDoc(payload);
    }
    message_unref(result.message);
    free(result.failure);
    return 0;
}
