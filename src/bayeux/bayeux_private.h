/* The module's state: what all loops share, and each loop's own part. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "frontend/module.h"

#define BAYEUX_PATH "/cometd"

/* The values of `bayeux.sessions`. */
enum {
    SESSIONS_MEMORY,
    SESSIONS_STORED
};

/* Only its loop touches it, but for `bayeux` and `loop`, which never change. */
struct bayeux_loop {
    struct bayeux *bayeux;
    struct loop *loop;
    struct namespaces *prefixes; /* for bayeux_prefixes() */
    struct map by_client;        /* sessions */
    struct map by_pull_point;    /* those in memory */
    struct map cancelled;        /* ids of the stored subscriptions that their clients are ending */
    struct list unconnected;     /* sessions, the oldest first */
    struct observer observer;
    bool stopping;
};

struct bayeux {
    const struct module_wiring *wiring;
    const struct settings *settings;
    struct bayeux_loop *loops; /* by loop_index() */
    size_t loop_count;

    _Atomic int64_t sessions; /* in memory, and handshakes that have been let in */
    _Atomic int64_t copies;   /* of stored sessions */
    _Atomic int64_t unconnected;
    _Atomic int64_t exchanges;
};

/* Those that may begin a channel; valid until the next call. */
static inline const struct namespaces *bayeux_prefixes(struct bayeux_loop *per_loop)
{
    return prefixes_hold(per_loop->bayeux->wiring->prefixes, &per_loop->prefixes);
}
