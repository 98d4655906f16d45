/* Each imported schema goes into <types>, after those that it needs. A WSDL has only one namespace, so the
 * imported messages and port types move into that of the first file. References to them stay as they are
 * written, and their prefixes are bound to that namespace. This relies on the files of wsdl/ giving no name
 * to two messages or port types, and no prefix to two namespaces. */
#include "wsn/server/wsdl_single.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "xml/document.h"

#include <assert.h>
#include <stdlib.h>

struct merger {
    struct map files;    /* the names of those that have been opened */
    struct map prefixes; /* those in `declarations` */
    const char *target;  /* the one namespace */
    struct buffer declarations;
    struct buffer schemas;
    struct buffer parts; /* messages, port types, bindings and services */
};

static xmlDoc *parse(const struct embedded_file *file)
{
    xmlDoc *document = xml_document_parse(file->data, file->size, XML_DOCUMENT_LOCAL, NULL);
    assert(document);
    return document;
}

/* Hands `merge` the root of the file that an import names, unless that has been opened before. */
static void follow(struct merger *merger, const xmlNode *import, const char *attribute,
                   void merge(struct merger *merger, xmlNode *root))
{
    char *name = xml_node_attribute(import, attribute);
    if (!map_put_text(&merger->files, name, merger)) {
        xmlDoc *document = parse(embedded_find(embedded_wsdl, name));
        merge(merger, xmlDocGetRootElement(document));
        xmlFreeDoc(document);
    }
    free(name);
}

/* With only the declarations that stand on it. */
static void append_element(struct buffer *output, xmlNode *element)
{
    xmlBuffer *text = xmlBufferCreate();
    xmlNodeDump(text, element->doc, element, 0, 0);
    buffer_printf(output, "  %s\n", (const char *)xmlBufferContent(text));
    xmlBufferFree(text);
}

static void merge_schema(struct merger *merger, xmlNode *schema)
{
    for (xmlNode *child = xmlFirstElementChild(schema); child; child = xmlNextElementSibling(child)) {
        if (xml_node_is(child, NULL, "import")) {
            follow(merger, child, "schemaLocation", merge_schema);
            xmlUnsetProp(child, BAD_CAST "schemaLocation");
        }
    }
    if (xmlHasProp(schema, BAD_CAST "targetNamespace")) /* the one inside a WSDL holds only imports */
        append_element(&merger->schemas, schema);
}

/* Imports come first, so the prefix of a WSDL's namespace is met in that WSDL before any other. */
static void merge_prefixes(struct merger *merger, const xmlNode *definitions)
{
    char *own = xml_node_attribute(definitions, "targetNamespace");
    for (const xmlNs *binding = definitions->nsDef; binding; binding = binding->next) {
        const char *prefix = binding->prefix ? (const char *)binding->prefix : "";
        const char *uri = (const char *)binding->href;
        if (!map_put_text(&merger->prefixes, prefix, merger))
            namespaces_write_binding(&merger->declarations, prefix,
                                     text_equal(uri, own) ? merger->target : uri);
    }
    free(own);
}

static void merge_wsdl(struct merger *merger, xmlNode *definitions)
{
    for (xmlNode *child = xmlFirstElementChild(definitions); child; child = xmlNextElementSibling(child)) {
        if (xml_node_is(child, NULL, "import"))
            follow(merger, child, "location", merge_wsdl);
        else if (xml_node_is(child, NULL, "types"))
            merge_schema(merger, xmlFirstElementChild(child));
        else
            append_element(&merger->parts, child);
    }
    merge_prefixes(merger, definitions);
}

char *wsdl_single(const struct embedded_file *file)
{
    xmlDoc *document = parse(file);
    xmlNode *root = xmlDocGetRootElement(document);
    char *target = xml_node_attribute(root, "targetNamespace");
    struct merger merger = {.target = target};

    merge_wsdl(&merger, root);
    char *text = text_format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<definitions%s targetNamespace=\"%s\">\n  <types>\n%s  </types>\n%s</definitions>\n",
        buffer_text(&merger.declarations), target, buffer_text(&merger.schemas), buffer_text(&merger.parts));
    map_fini(&merger.files, NULL);
    map_fini(&merger.prefixes, NULL);
    buffer_fini(&merger.declarations);
    buffer_fini(&merger.schemas);
    buffer_fini(&merger.parts);
    free(target);
    xmlFreeDoc(document);
    return text;
}
