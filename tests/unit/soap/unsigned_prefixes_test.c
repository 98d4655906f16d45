/* The model is libxml2's own canonical form, parsed again. */
#include "../support/unit.h"
#include "base/text.h"
#include "soap/security/unsigned_prefixes.h"
#include "xml/document.h"

#include <libxml/c14n.h>
#include <string.h>

enum {
    DEPTH = 4
};

static bool refuse(const struct unsigned_prefix *use, void *context)
{
    (void)use, (void)context;
    return false;
}

static int is_inside(void *top, xmlNode *node, xmlNode *parent)
{
    for (node = node->type == XML_ELEMENT_NODE ? node : parent; node; node = node->parent)
        if (node == top)
            return 1;
    return 0;
}

static const char *meaning_at_the_bottom(xmlDoc *document)
{
    xmlNode *element = xmlDocGetRootElement(document);

    while (xmlLastElementChild(element))
        element = xmlLastElementChild(element);

    const xmlNs *space = xmlSearchNs(document, element, BAD_CAST "t");
    return space ? (const char *)space->href : NULL;
}

static void write_nest(struct buffer *text, uint64_t *seed)
{
    const char *names[DEPTH];

    buffer_append_text(text, "<top xmlns:t='urn:0'>");
    for (size_t i = 0; i < DEPTH; i++) {
        names[i] = unit_random(seed, 5) ? "e" : "t:e";
        buffer_printf(text, "<%s%s", names[i], unit_random(seed, 8) ? "" : " t:a=''");
        if (!unit_random(seed, 3))
            buffer_printf(text, " xmlns:t='urn:%u'", unit_random(seed, 3));
        buffer_append_text(text,
                           i + 1 == DEPTH || unit_random(seed, 4) ? ">" : "><t:aside xmlns:t='urn:9'/>");
    }
    buffer_append_text(text, "t:Topic");
    for (size_t i = DEPTH; i-- > 0;)
        buffer_printf(text, "</%s>", names[i]);
    buffer_append_text(text, "</top>");
}

TEST(unsigned_prefixes, are_those_that_the_canonical_form_binds_otherwise)
{
    uint64_t seed = 1;
    int unsigned_count = 0;

    for (int round = 0; round < 1000; round++) {
        struct buffer text = {0};
        bool listed = !unit_random(&seed, 4);

        write_nest(&text, &seed);

        xmlDoc *document = xml_document_parse(text.data, text.size, XML_DOCUMENT_PORTABLE, NULL);
        xmlNode *part = xmlFirstElementChild(xmlDocGetRootElement(document));
        xmlOutputBuffer *output = xmlAllocOutputBuffer(NULL);

        REQUIRE(xmlC14NExecute(document, is_inside, part, XML_C14N_EXCLUSIVE_1_0,
                               (xmlChar *[]){listed ? BAD_CAST "t" : NULL, NULL}, 0, output) >= 0);

        xmlDoc *canonical = xml_document_parse((const char *)xmlOutputBufferGetContent(output),
                                               xmlOutputBufferGetSize(output), XML_DOCUMENT_PORTABLE, NULL);
        bool is_signed = text_equal(meaning_at_the_bottom(document), meaning_at_the_bottom(canonical));

        CU_ASSERT_EQUAL(unsigned_prefixes_visit(part, listed ? "x t" : NULL, refuse, NULL), is_signed);
        unsigned_count += !is_signed;
        xmlFreeDoc(canonical);
        xmlOutputBufferClose(output);
        xmlFreeDoc(document);
        buffer_fini(&text);
    }
    CU_ASSERT(unsigned_count > 100 && unsigned_count < 900);
}
