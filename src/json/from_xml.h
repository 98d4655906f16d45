/* XML as JSON: the one mapping for webhooks, bridges and wsnctl. Any thread.
 *
 * The value is the root's content. Children go by their local names, repeats as an array; attributes are
 * "@name", with any text beside them or beside children as "#text"; and every value is a string. An ONVIF
 * tt:Message has ONVIF's own mapping, and the XML form of JSON (to_xml.h) becomes that JSON again. */
#pragma once

#include "base/buffer.h"

#include <libxml/tree.h>

#define ONVIF_SCHEMA_NAMESPACE "http://www.onvif.org/ver10/schema"

/* Appends one value, on one line. */
void json_from_element(struct buffer *output, const xmlNode *root);

/* The same from a document that xml_scan() has passed; any other gives null. */
void json_from_xml(struct buffer *output, const char *xml, size_t size);
