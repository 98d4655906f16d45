/* Stands between a store and its SQLite engine, so that a test decides when a commit ends and how, and plays
 * the other nodes of a cluster. */
#pragma once

#include "store/engine.h"

#include <stdatomic.h>

enum scripted_event {
    SCRIPTED_NOTHING,
    SCRIPTED_RELEASING, /* another node asks for every slot */
    SCRIPTED_LOST,      /* every lease has gone to another node */
};

/* Zero-initialise it. Any thread may read and set the atomic members. */
struct scripted_engine {
    struct engine_calls calls;
    const struct engine_calls *real;
    struct engine *engine;

    atomic_bool hold;    /* a durable commit waits while this is set */
    atomic_bool holding; /* one is waiting */
    atomic_bool fail;    /* a durable commit fails, as on a broken disk */
    atomic_uint releases;
    _Atomic enum scripted_event event;
};

/* Before store_start(). With `shared`, the store passes for one node of a cluster that has every slot. */
void scripted_engine_install(struct scripted_engine *script, struct store *store, bool shared);

/* Returns once the store's thread has passed the event on. */
void scripted_engine_raise(struct scripted_engine *script, enum scripted_event event);
