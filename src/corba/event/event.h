/* Events between CDR and messages. Pure functions, whose work is in proportion to the event's size.
 *
 * A message from a CORBA supplier keeps the event in a header: a byte for its form, then a packed slice in
 * the supplier's own format. A member of a sequence is kept as a structured event. The payload is a view of
 * it as a StructuredEvent in XML, for filters and for all other protocols. */
#pragma once

#include "corba/event/form.h"
#include "frontend/body.h"
#include "giop/cdr.h"

#define CORBA_TYPE_ANY "%ANY"
#define CORBA_TYPE_TYPED "%TYPED"
#define CORBA_STRUCTURED_EVENT_ID "IDL:omg.org/CosNotification/StructuredEvent:1.0"

/* A UtcT counts 100 ns from 1582-10-15. This is 1970. */
#define CORBA_EPOCH INT64_C(122192928000000000)
#define CORBA_UNITS_PER_MILLISECOND INT64_C(10000)

enum {
    CORBA_LARGE_EVENTS = 256 * 1024 /* bytes of messages, from which they are written on the pool */
};

/* Set the first three, and zero the rest. Each read replaces the two results. */
struct corba_reading {
    const struct settings *settings;
    bool ignores_start_time;
    bool ignores_stop_time;

    struct buffer stored; /* for HEADER_CORBA_EVENT */
    struct buffer view;
};

void corba_reading_fini(struct corba_reading *reading);

/* Reads an Any, or for the other forms one structured event. `last` says that nothing follows it. A failure
 * is the reader's, which is CDR_OPAQUE also for a view that is over the limits on payloads. */
bool corba_event_read(struct corba_reading *reading, struct cdr_reader *reader, enum corba_form form,
                      bool last);

/* A typed call, whose arguments are the rest of the reader. */
bool corba_event_read_call(struct corba_reading *reading, struct cdr_reader *reader, const char *interface,
                           const char *operation);

/* A PropertySeq, as the filterable data of a typed event. It gives only the view. */
bool corba_event_read_properties(struct corba_reading *reading, struct cdr_reader *reader);

/* Writes any message as an Any, or for the other forms as one structured event. `last` says that nothing will
 * follow it. A failure is the writer's. */
bool corba_event_write(struct cdr_writer *writer, const struct message *message, enum corba_form form,
                       bool last);

/* What try_pull returns when there is no event. */
void corba_event_write_none(struct cdr_writer *writer, enum corba_form form);

/* The format that it came in, in which whatever it holds can be written. False unless it came by CORBA. */
bool corba_event_format(const struct message *message, struct cdr_format *format);

/* The call for a typed consumer: its operation, for free(), and its arguments. Those of a typed call are
 * borrowed from the message; those of a structured event of the type "%TYPED" are put in `writer`.
 * NULL, with the writer failed, for any other message. */
char *corba_event_call(const struct message *message, struct cdr_writer *writer, struct cdr_slice *arguments);
