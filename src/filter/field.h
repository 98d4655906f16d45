/* A document as constraints see it: named fields, some of them sequences. Private to src/filter.
 *
 * A field is an element or an attribute, under its local name. Two vocabularies name an element by an
 * attribute instead: the XML form of JSON by `key`, and the Field of a structured event by `name`. */
#pragma once

#include "filter/meter.h"
#include "json/to_xml.h"

#include <libxml/tree.h>

#define SCHEMA_INSTANCE_NAMESPACE "http://www.w3.org/2001/XMLSchema-instance"

const char *field_name(const xmlNode *node);
bool field_is_array(const xmlNode *node);
bool field_is_null(const xmlNode *node);       /* JSON's null, or xsi:nil */
bool field_is_structured(const xmlNode *node); /* an element of a structured event's own vocabulary */

/* The first child element so named, or else the attribute, or NULL. At the root of a structured event also
 * the fields of its fixed header, variable header and filterable data, in that order. */
const xmlNode *field_find(const xmlNode *parent, const char *name, struct meter *meter);

/* The first element from `node` on, among its siblings, that has this name; a NULL name is any. */
const xmlNode *field_seek(const xmlNode *node, const char *name, struct meter *meter);

/* The value of an attribute, or NULL. `uri` is NULL for no namespace. */
const char *field_attribute(const xmlNode *element, const char *uri, const char *name);

/* All the text in a node. Where that has to be put together, `*storage` gets it, for xmlFree(). */
const char *field_text(const xmlNode *node, xmlChar **storage, struct meter *meter);

/* A structured event's two lists of properties, and one property in them, which has a name and a value. */
bool field_names_properties(const char *name);
bool field_is_property(const xmlNode *node);
