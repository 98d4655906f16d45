#include "core/catalog/resource_state.h"

#include "base/memory.h"

#include <stdlib.h>

struct resource_state *resource_state_ref(struct resource_state *state)
{
    atomic_fetch_add(&state->references, 1);
    return state;
}

void resource_state_unref(struct resource_state *state)
{
    if (!state || atomic_fetch_sub(&state->references, 1) != 1)
        return;
    free(resource_state_rare(state)->last_error);
    free(state->rare);
    free(state);
}

const struct rare_state *resource_state_rare(const struct resource_state *state)
{
    static const struct rare_state none;
    const struct rare_state *rare = state->rare;

    return rare ? rare : &none;
}

struct rare_state *resource_state_change_rare(struct resource_state *state)
{
    struct rare_state *found = state->rare;

    if (found)
        return found;
    struct rare_state *made = memory_new(sizeof *made);
    if (atomic_compare_exchange_strong(&state->rare, &found, made))
        return made;
    free(made);
    return found;
}

const char *drop_reason_name(enum drop_reason reason)
{
    static const char *const names[DROP_REASONS] = {
        "expired",     "queue_full",       "best_effort",        "paused",
        "dead_letter", "filter_suspended", "subscription_ended", "damaged",
    };

    return names[reason];
}

const char *health_name(enum health health)
{
    static const char *const names[] = {"ok", "retrying", "unreachable", "refusing"};

    return names[health];
}
