/* What upstream.c and upstream_calls.c share. */
#pragma once

#include "link/puller.h"
#include "link/upstream.h"
#include "link/upstream_client.h"
#include "link/upstream_record.h"

typedef void reply_handler(struct upstream *upstream, const struct client_reply *reply);

struct upstream {
    struct upstream_wiring *wiring;
    char *key;
    const struct feed *feed; /* NULL once it is no longer wanted */
    struct source *source;   /* NULL only if the record is damaged */
    struct upstream_record stored;
    bool unsaved;

    /* The step in hand: a call, a write, or a wait after a failure. */
    struct client_call *call;
    struct source *caller; /* the source that the call was made with */
    reply_handler *handle;
    struct permit_flow *flow; /* a publisher's; a link needs no permit */
    struct permit permit;
    struct completion write;
    bool writing;
    bool removing;
    struct timer retry;
    bool stopped;

    bool prepared;  /* the stored consumer has been offered to nobody */
    bool replacing; /* the subscription is of no more use */
    bool splitting;

    int64_t lease;       /* to ask for */
    int64_t granted;     /* the last lease that was */
    bool on_first_lease; /* it still has its short first lease */
    bool skip_first_lease;
    struct timer renewal; /* the lease is to be renewed whenever this is not running */

    char *chain; /* of the demand here; NULL for none */
    char *told;  /* the chain that the far side has, or is being sent */
    bool surely_paused;

    struct puller *puller;
    bool pulls_fail;
    unsigned failures;
};

static inline const struct settings *upstream_settings(const struct upstream *upstream)
{
    return upstream->wiring->daemon->settings;
}

static inline int64_t upstream_now(const struct upstream *upstream)
{
    return clock_wall(upstream->wiring->daemon->clock);
}

/* Takes the next step, unless one is in hand. */
void upstream_step(struct upstream *upstream);

/* Reports the feed as down, and waits before the next step. `reply` may be NULL. */
void upstream_fail(struct upstream *upstream, const struct error *cause, const struct client_reply *reply);
void upstream_stop_pulling(struct upstream *upstream);

/* Each makes one call, notes what its answer says, and takes the next step. */
void upstream_create_pull_point(struct upstream *upstream);
void upstream_destroy_pull_point(struct upstream *upstream);
void upstream_subscribe(struct upstream *upstream);
void upstream_unsubscribe(struct upstream *upstream);
void upstream_renew(struct upstream *upstream);
void upstream_pause(struct upstream *upstream);
void upstream_resume(struct upstream *upstream);

/* A pull has found that the far side has forgotten it. */
void upstream_lose_pull_point(struct upstream *upstream);
