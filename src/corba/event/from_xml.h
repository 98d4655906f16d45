/* A message's payload as a structured event in CDR. A pure function. */
#pragma once

#include "core/message.h"
#include "giop/cdr.h"

/* A StructuredEvent goes field for field. Any other payload has its root's namespace and name as its type,
 * its attributes and simple children as filterable data, and its own text as the body. A publisher's headers
 * join the variable header. Values are strings, but for the qualities of service and for octets. */
void corba_write_payload(struct cdr_writer *writer, const struct message *message);
