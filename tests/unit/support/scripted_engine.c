#include "scripted_engine.h"

#include "base/memory.h"
#include "store/store_private.h"

#include <sched.h>
#include <string.h>

static struct scripted_engine *script_of(const struct engine *engine)
{
    return CONTAINER_OF((struct engine_calls *)engine->calls, struct scripted_engine, calls);
}

static bool begin(struct engine *engine, bool durable, struct claim *claims, size_t claim_count,
                  uint64_t *head, struct error *error)
{
    struct scripted_engine *script = script_of(engine);

    while (durable && script->hold) {
        script->holding = true;
        sched_yield();
    }
    script->holding = false;
    if (durable && script->fail)
        return error_set(error, ERROR_UNAVAILABLE, "the disk is broken");
    return script->real->begin(engine, durable, claims, claim_count, head, error);
}

static int64_t maintain(struct engine *engine)
{
    struct scripted_engine *script = script_of(engine);
    enum scripted_event event = script->event;
    struct slot_set all;

    memset(&all, 0xff, sizeof all);
    if (event == SCRIPTED_RELEASING)
        store_pass_releasing(engine->store, &all);
    else if (event == SCRIPTED_LOST)
        store_pass_lost(engine->store);
    if (event != SCRIPTED_NOTHING)
        script->event = SCRIPTED_NOTHING;
    return script->real->maintain(engine);
}

static bool sync_nothing(struct engine *engine, struct error *error)
{
    (void)engine;
    (void)error;
    return true;
}

static void release(struct engine *engine, const struct slot_set *slots, bool settled)
{
    (void)settled;
    store_pass_released(engine->store, slots);
    script_of(engine)->releases++;
}

static void send_nowhere(struct engine *engine, struct store_op *op)
{
    (void)engine;
    error_set(&op->error, ERROR_UNAVAILABLE, "the slot has no owner");
}

void scripted_engine_install(struct scripted_engine *script, struct store *store, bool shared)
{
    struct engine *engine = store->engine;

    *script = (struct scripted_engine){.calls = *engine->calls, .real = engine->calls, .engine = engine};
    script->calls.begin = begin;
    script->calls.maintain = maintain;
    script->calls.sync = sync_nothing;
    script->calls.release = release;
    script->calls.send = send_nowhere;
    engine->calls = &script->calls;
    engine->shared = shared;
    engine->lease_end = TIME_NEVER;
}

void scripted_engine_raise(struct scripted_engine *script, enum scripted_event event)
{
    script->event = event;
    store_wake(script->engine->store);
    while (script->event != SCRIPTED_NOTHING)
        sched_yield();
}
