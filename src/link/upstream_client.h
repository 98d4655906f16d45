/* Calls to a source's far side, and what their replies mean. */
#pragma once

#include "link/source.h"
#include "wsn/client/operations.h"

enum upstream_client_answer {
    ANSWER_DONE,
    ANSWER_GONE,     /* the far side does not know the resource */
    ANSWER_DECLINED, /* it does not offer the operation */
    ANSWER_FAILED    /* this may pass */
};

/* All but `done` and `context`. `to` is the source's endpoint, or a reference that came from there.
 * The source must outlive the call. */
struct client_request upstream_client_request(const struct module_wiring *wiring, struct loop *loop,
                                              struct source *source, const struct reference *to);

/* Reads the subscription or pull point that a call made. Refuses one that would take a link off HTTPS. */
bool upstream_client_read_reference(const struct source *source, const struct client_reply *reply,
                                    struct reference *reference, struct error *error);

/* Whether a subscription or pull point is a wsnd's. */
bool upstream_client_is_wsnd(const struct reference *resource);

/* Of a call to `resource`. */
enum upstream_client_answer upstream_client_classify(const struct client_reply *reply,
                                                     const struct reference *resource);

bool upstream_client_refuses_lease(const struct client_reply *reply);

/* After such a refusal of `asked`: a shorter lease to try, or 0. */
int64_t upstream_client_shorter_lease(const struct client_reply *reply, int64_t asked);

/* The wait after `failures` failures in a row. `reply` may be NULL. */
int64_t upstream_client_retry_delay(const struct settings *settings, unsigned failures,
                                    const struct client_reply *reply);
