/* Inside src/xml: what is done to a document's bytes before libxml2 reads them. */
#pragma once

#include "xml/encoding.h"
#include "xml/namespaces.h"

/* Refuses, in linear time, what libxml2 would misread, pass over, or take quadratic time to refuse. */
bool precheck_run(const struct xml_source *source, size_t max_attributes, struct error *error);

/* Replaces `source` by a mended copy, as the option `repair` of scan.h describes. */
void precheck_repair(struct xml_source *source, const struct namespaces *assumed);
