/* The input is the body of a camera's reply or push: it is mended, and its events are read. */
#include "onvif/event_reader.h"
#include "onvif/names.h"
#include "wsn/message_reader.h"
#include "xml/document.h"
#include "xml/scan.h"
#include "xml/tree_private.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    xml_library_init();
    return 0;
}

static void assert_strict(const char *data, size_t size)
{
    struct error error;
    struct xml_tree *tree = xml_scan(data, size, NULL, &error);
    assert(tree || error.code == ERROR_TOO_LARGE);
    xml_tree_free(tree);
}

/* Whatever comes out is sound XML, and what was sound is not touched. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct namespaces *assumed = onvif_assumed_namespaces();
    const struct xml_scan_options options = {
        .is_opaque = message_reader_is_payload, .repair = true, .sloppy = true, .assumed = assumed};
    struct xml_tree *strict = xml_scan((const char *)data, size, NULL, NULL);
    struct xml_tree *mended = xml_scan((const char *)data, size, &options, NULL);
    assert(!strict || (mended && mended->source.size == strict->source.size));
    if (mended) {
        struct camera_events events = {0};
        event_reader_read(&events, xml_tree_root(mended), NULL);
        for (size_t i = 0; i < events.count; i++)
            assert_strict(events.messages[i]->parts.payload, events.messages[i]->parts.payload_size);
        camera_events_fini(&events);
    }
    xml_tree_free(mended);
    xml_tree_free(strict);
    namespaces_unref(assumed);
    return 0;
}
