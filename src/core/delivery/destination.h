/* The health of each consumer host, and whose turn it is to send there. Belongs to one loop.
 *
 * A destination allows a window of unanswered requests, which starts at one and grows. While it cannot be
 * reached it allows one probe at a time, with growing waits. A request that has connected and is slow stops
 * counting, so consumers that hang do not hold up others on the same host. */
#pragma once

#include "base/list.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/metrics.h"
#include "base/settings.h"

struct destination;
struct turn;

struct destinations {
    struct loop *loop;
    const struct settings *settings;
    struct metrics *metrics;
    struct map by_key;
};

struct turn_calls {
    void (*granted)(struct turn *turn); /* after a wait */
    bool (*connected)(struct turn *turn);
    void (*stalled)(struct turn *turn, const char *cause,
                    int64_t down_for); /* it waits, and the host is down */
    void (*resume)(struct turn *turn); /* the last call in each round that a timer of the destination began */
};

enum turn_state {
    TURN_WAITING,
    TURN_COUNTED,
    TURN_SLOW
};

/* One request's place at its destination. */
struct turn {
    const struct turn_calls *calls;
    struct destination *destination;
    enum turn_state state;
    bool is_probe;
    int64_t since;
    struct list link;
};

enum turn_result {
    TURN_UNUSED,
    TURN_REACHED,
    TURN_UNREACHABLE
};

void destinations_init(struct destinations *destinations, struct loop *loop, const struct settings *settings,
                       struct metrics *metrics);
void destinations_fini(struct destinations *destinations); /* once every destination has been released */

struct destination *destination_acquire(struct destinations *destinations, const char *url);
const char *destination_name(const struct destination *destination); /* "scheme://host:port" */
void destination_release(struct destination *destination);

/* The turn is granted at once, or waits. Either way it must be ended. */
void turn_begin(struct turn *turn, struct destination *destination, const struct turn_calls *calls);
void turn_end(struct turn *turn, enum turn_result result, const char *cause);
