/* A body with no type, and a CloudEvent. What is taken must give sound XML, and sound JSON again. */
#include "base/memory.h"
#include "frontend/cloudevent.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <assert.h>
#include <stdlib.h>

static void check_take(struct message *message)
{
    struct buffer event = {0};
    struct span value;

    if (!message)
        return;
    struct xml_tree *view = xml_scan(message->parts.payload, message->parts.payload_size, NULL, NULL);
    assert(view);
    xml_tree_free(view);
    message_seal(message, 0);
    cloudevent_write(&event, message, "subject", "source");
    assert(span_parse(&value, event.data, event.size, 1024, NULL));
    buffer_fini(&event);
    message_unref(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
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
    free(text);
    return 0;
}
