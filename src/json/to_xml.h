/* JSON as the XML that fn:json-to-xml() of XPath 3.1 gives: the form that filters and SOAP consumers see. */
#pragma once

#include "base/settings.h"
#include "json/span.h"

#define JSON_XML_NAMESPACE "http://www.w3.org/2005/xpath-functions"

/* Appends one self-contained element. Numbers keep their spelling, a repeated key is repeated, and a
 * character that XML forbids becomes U+FFFD. Fails as ERROR_TOO_LARGE when it would be over
 * the limits on a payload's depth or nodes, or `output` grow beyond `max_size`. */
bool json_to_xml(struct buffer *output, struct span value, const struct settings *settings, size_t max_size,
                 struct error *error);
