/* The module's state: what all loops share, and each loop's own part. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "frontend/module.h"
#include "wsn/server/options.h"

#define BAYEUX_PATH "/cometd"

/* Only its loop touches it, but for `bayeux` and `loop`, which never change. */
struct bayeux_site {
    struct bayeux *bayeux;
    struct loop *loop;
    struct namespaces *prefixes; /* that may begin a channel */
    struct map by_client;        /* sessions */
    struct map by_pull_point;
    struct list unconnected; /* sessions, the oldest first */
    struct observer observer;
    bool stopping;
};

struct bayeux {
    const struct module_wiring *wiring;
    const struct settings *settings;
    const struct wsn_services *services;
    struct bayeux_site *sites; /* by loop_index() */
    size_t site_count;

    _Atomic int64_t sessions;
    _Atomic int64_t unconnected;
    _Atomic int64_t exchanges;
};
