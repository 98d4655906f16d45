/* Inside src/xml: rewrites the markup that firmware prints without an XML library. */
#pragma once

#include "xml/encoding.h"
#include "xml/namespaces.h"

/* Replaces `source` by a mended copy, as the option `sloppy` of scan.h describes. Safe on any bytes, in
 * linear time. The prefixes of `assumed` are left for precheck_repair() to declare. */
void mend_markup(struct xml_source *source, const struct namespaces *assumed);
