/* Takes in what a supplier has pushed, or has been pulled for: reads the events, drops those that the filters
 * of the proxy and its admin do not pass, and publishes the rest on the channel's topic, all or none. */
#pragma once

#include "auth/access.h"
#include "corba/event/event.h"
#include "corba/model/directory.h"
#include "corba/service.h"
#include "core/publish.h"
#include "filter/selector.h"

/* Zero-initialise it. It belongs to one loop. */
struct corba_intake {
    const struct corba_service *service;
    struct corba_lineage lineage;
    struct identity *publisher;
    const char *paths; /* may be set before reading: those of a push, borrowed. See path.h */
    struct message **messages;
    size_t count;

    /* Its own. */
    size_t capacity;
    struct completion *completion;
    struct corba_objects filters[2]; /* the proxy's and the admin's */
    struct job job;
    struct publication publication;
};

/* False if the proxy's admin or channel has gone. Finish it in either case. */
bool corba_intake_init(struct corba_intake *intake, const struct corba_service *service,
                       const struct corba_object *proxy, const struct identity *publisher);
void corba_intake_fini(struct corba_intake *intake);

/* Reads an event or a sequence in the proxy's form; or, with an `operation`, the arguments of a typed call.
 * `last` says that nothing follows. A failure is the reader's. It may run on another thread. */
bool corba_intake_read(struct corba_intake *intake, struct cdr_reader *reader, const char *operation,
                       bool last);

/* Fails as publishing does, for the publisher's rights, or with ERROR_TOO_LARGE if the filters cost too much.
 * After a failure it may be called again. */
void corba_intake_publish(struct corba_intake *intake, struct completion *completion);

/* Evaluates a selector, which may be NULL, under the pool's budget, unless the steady clock is at `deadline`.
 */
enum filter_result corba_evaluate(const struct corba_service *service, const struct selector *selector,
                                  struct event *event, int64_t deadline);

/* The deadline for the evaluations of one request, which begin now. */
int64_t corba_evaluation_deadline(const struct corba_service *service);
