/* A body with no type, a CloudEvent, and a trusted Info. What is taken must give sound XML and JSON. */
#include "base/memory.h"
#include "frontend/cloudevent.h"
#include "wsn/message_headers.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <assert.h>
#include <stdlib.h>

static void check_xml(const char *text, size_t size)
{
    struct xml_tree *tree = xml_scan(text, size, NULL, NULL);

    assert(tree);
    xml_tree_free(tree);
}

static void check_take(struct message *message)
{
    struct buffer event = {0};
    struct span value;

    if (!message)
        return;
    check_xml(message->parts.payload, message->parts.payload_size);
    buffer_append_text(&event, "<fed:Info xmlns:fed='urn:wsnd:federation:1'>");
    message_headers_write(&event, message, INT64_MAX);
    buffer_append_text(&event, "</fed:Info>");
    check_xml(event.data, event.size);
    buffer_truncate(&event, 0);
    message_seal(message, 0);
    cloudevent_write(&event, message, "subject", "source");
    assert(span_parse(&value, event.data, event.size, 1024, NULL));
    buffer_fini(&event);
    message_unref(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char view[] = "<Content xmlns='urn:wsnd:event:1' encoding='base64'>AAE=</Content>";
    static const struct message_parts parts = {.payload = view, .payload_size = sizeof view - 1};
    static struct settings *settings;
    char *text = memory_copy(data, size);
    struct error error;
    struct span event;

    if (!settings) {
        xml_library_init();
        settings = settings_new();
    }
    const struct composition composition = {.settings = settings, .body = {(const char *)data, size, NULL}};
    check_take(message_from_body(&composition, &error));
    if (span_parse(&event, text, size, 256, NULL))
        check_take(cloudevent_read(event, &composition, &error));

    struct xml_tree *info = xml_scan(text, size, NULL, &error);
    if (info)
        check_take(message_headers_read(xml_tree_root(info), &parts, NULL, "id", settings, &error));
    xml_tree_free(info);
    free(text);
    return 0;
}
