/* The TypeCodes of the standard's own types that wsnd puts in Anys. */
#pragma once

#include "giop/cdr.h"

void corba_write_structured_event_type(struct cdr_writer *writer);

/* A whole Any that holds a UtcT, from milliseconds since 1970. */
void corba_write_time(struct cdr_writer *writer, int64_t time);
