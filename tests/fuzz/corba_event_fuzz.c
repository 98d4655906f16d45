/* The input is an event as a message keeps it: a byte for its form, and a packed slice. Whatever it is, it is
 * written for each kind of consumer, since it may have come over a link. If a supplier could have pushed it,
 * its view must be XML that the scan takes. */
#include "corba/event/event.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <stdlib.h>
#include <string.h>

static void write_all_forms(const char *stored, size_t size, const char *payload)
{
    const struct message_header header = {HEADER_CORBA_EVENT, stored, size, HEADER_BYTES, true};
    struct message *message = message_new(
        &(struct message_parts){
            .payload = payload, .payload_size = strlen(payload), .headers = &header, .header_count = 1},
        NULL, NULL);

    for (enum corba_form form = CORBA_ANY; form < CORBA_FORMS; form++) {
        struct cdr_writer writer = {.format = CDR_FULL_FORMAT};
        struct cdr_slice arguments;

        if (form == CORBA_TYPED)
            free(corba_event_call(message, &writer, &arguments));
        else
            corba_event_write(&writer, message, form, true);
        buffer_fini(&writer.bytes);
    }
    message_unref(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cdr_slice slice;

    if (!size || !cdr_slice_unpack(&slice, (const char *)data + 1, size - 1))
        return 0;
    struct settings *settings = settings_new();
    struct corba_reading reading = {.settings = settings};
    struct cdr_reader reader = cdr_reader_of(slice);

    xml_library_init();
    write_all_forms((const char *)data, size, "<e/>");
    if (corba_event_read(&reading, &reader, data[0] ? CORBA_STRUCTURED : CORBA_ANY, true)) {
        struct xml_tree *tree = xml_scan(reading.view.data, reading.view.size,
                                         &(struct xml_scan_options){.is_opaque = xml_all_opaque}, NULL);

        if (!tree)
            abort();
        xml_tree_free(tree);
        write_all_forms("", 0, reading.view.data);
    }
    corba_reading_fini(&reading);
    settings_free(settings);
    return 0;
}
