/* Whatever the scan accepts must survive capture: each element, lifted out, parses to what the DOM has there.
 */
#include "base/text.h"
#include "xml/capture.h"
#include "xml/document.h"
#include "xml/instructions.h"
#include "xml/scan.h"
#include "xml/tree_private.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ELEMENTS_CHECKED = 16
};

static bool is_payload(const struct xml_element *element, void *context)
{
    (void)context;
    return xml_is(element->parent, NULL, "Message");
}

/* Without its instructions, a capture is still sound and has the same text. */
static void check_without_instructions(struct buffer *captured, const xmlNode *node)
{
    xml_remove_instructions(captured, 0);

    xmlDoc *document = xml_document_parse(captured->data, captured->size, XML_DOCUMENT_LOCAL, NULL);

    assert(document);

    char *text = xml_node_text(xmlDocGetRootElement(document));
    char *expected = xml_node_text(node);

    assert(text_equal(text, expected));
    free(expected);
    free(text);
    xmlFreeDoc(document);
}

static void check_capture(const struct xml_element *element, const xmlNode *node)
{
    struct buffer captured = {0};
    struct buffer written = {0};
    struct buffer expected = {0};

    assert(xml_node_is(node, element->uri, element->name));
    xml_capture_payload(&captured, element);

    xmlDoc *document = xml_document_parse(captured.data, captured.size, XML_DOCUMENT_LOCAL, NULL);

    assert(document);
    xml_node_write(&written, xmlDocGetRootElement(document));
    xml_node_write(&expected, node);
    assert(text_equal(written.data, expected.data));
    xmlFreeDoc(document);
    check_without_instructions(&captured, node);

    buffer_truncate(&captured, 0);
    xml_capture_with(&captured, element, &(struct xml_attribute){"u", "a", "p", "new"});
    document = xml_document_parse(captured.data, captured.size, XML_DOCUMENT_PORTABLE, NULL);
    assert(document);
    xmlFreeDoc(document);
    buffer_fini(&captured);
    buffer_fini(&written);
    buffer_fini(&expected);
}

/* Walks both trees in document order. */
static void check_tree(const struct xml_element *element, xmlNode *node)
{
    for (int checked = 0; element && checked < MAX_ELEMENTS_CHECKED; checked++) {
        check_capture(element, node);
        if (element->children) {
            element = element->children;
            node = xmlFirstElementChild(node);
            continue;
        }
        for (; element && !element->next; element = element->parent)
            node = node->parent;
        if (element) {
            element = element->next;
            node = xmlNextElementSibling(node);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct namespaces *assumed = namespaces_with(NULL, "wsa", "urn:wsa");
    struct xml_scan_options options = {.is_opaque = is_payload, .repair = size % 2, .assumed = assumed};
    struct xml_tree *tree = xml_scan((const char *)data, size, &options, NULL);

    if (tree) {
        xml_tree_keep_source(tree);

        xmlDoc *document = xml_document_parse(tree->source.data, tree->source.size, XML_DOCUMENT_LOCAL, NULL);

        assert(document);
        check_tree(xml_tree_root(tree), xmlDocGetRootElement(document));
        xmlFreeDoc(document);
    }
    xml_tree_free(tree);
    namespaces_unref(assumed);
    return 0;
}
