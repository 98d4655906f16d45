/* MTOM: a SOAP envelope and its binary parts in one multipart/related body. */
#pragma once

#include "xml/scan.h"

/* Whether a Content-Type, which may be NULL, is multipart/related. */
bool mtom_is_multipart(const char *content_type);

/* Appends the root part as UTF-8, with each xop:Include replaced by the base64 of the part that it names.
 * Scan the result with no content type. `options` gives the request's content type and the limits.
 * A part that nothing includes is an error, since it would be lost; so is a result over `max_size`. */
bool mtom_unwrap(struct buffer *output, const char *body, size_t size, const struct xml_scan_options *options,
                 size_t max_size, struct error *error);
