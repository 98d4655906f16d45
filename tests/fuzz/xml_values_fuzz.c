/* Times, durations, base64, names and escaping: what is read can be written and read again. */
#include "base/base64.h"
#include "base/memory.h"
#include "xml/escape.h"
#include "xml/scan.h"
#include "xml/times.h"

#include <assert.h>
#include <stdlib.h>

static void try_times(const char *text)
{
    char written[XSD_TIME_SIZE];
    int64_t value;
    int64_t again;

    if (xsd_parse_time_or_duration(text, INT64_C(1706695200000), &value, NULL)) {
        bool read = xsd_parse_time(xsd_format_time(written, value), &again, NULL);

        assert(read && again == value);
    }
    if (xsd_parse_duration(text, &value, NULL)) {
        bool read = xsd_parse_duration(xsd_format_duration(written, value), &again, NULL);

        assert(read && again == value);
    }
}

static void try_escaping(const char *text)
{
    struct buffer document = {0};

    buffer_append_text(&document, "<a b='");
    xml_escape_attribute(&document, text);
    buffer_append_text(&document, "'>");
    xml_escape_text(&document, text);
    buffer_append_text(&document, "</a>");

    struct xml_tree *tree = xml_scan(document.data, document.size, NULL, NULL);

    assert(tree && xml_tree_root(tree)->attribute_count == 1 && !xml_tree_root(tree)->children);
    xml_tree_free(tree);
    buffer_fini(&document);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    struct namespaces *namespaces = namespaces_with(NULL, "m", "urn:m");
    struct buffer bytes = {0};
    struct qname name;

    try_times(text);
    try_escaping(text);
    base64_decode(&bytes, text, size);
    if (qname_resolve(&name, text, namespaces, NULL))
        qname_fini(&name);
    namespaces_unref(namespaces_used_by(namespaces, text));
    namespaces_unref(namespaces);
    buffer_fini(&bytes);
    free(text);
    return 0;
}
