/* Lifts an element out of its document: its original bytes, with every namespace declaration that it inherits
 * added to its start tag. The result is a well-formed UTF-8 document with no XML declaration.
 *
 * Where no default namespace was in scope none is declared, so splice a capture only where there is none. */
#pragma once

#include "xml/tree.h"

void xml_capture(struct buffer *output, const struct xml_element *element);

/* The same, but without the inherited prefixes that stand before no colon in it. Devices declare dozens. */
void xml_capture_used(struct buffer *output, const struct xml_element *element);

/* As xml_capture(), with `attribute` in place of any of that name. Its prefix is a wish: it is declared if
 * need be, and another is taken if the element uses it for something else. */
void xml_capture_with(struct buffer *output, const struct xml_element *element,
                      const struct xml_attribute *attribute);

/* As xml_capture(), with the comments and processing instructions before and after it, as far as the
 * neighbouring elements or the ends of its parent or document. White space at the two outer ends is left out.
 * So is any text: check the parent's has_text first. */
void xml_capture_payload(struct buffer *output, const struct xml_element *element);

/* The bytes that capturing adds, at most. The scan bounds their sum over opaque elements; whoever captures
 * any number of other elements must bound the output. */
size_t xml_capture_overhead(const struct xml_element *element);
