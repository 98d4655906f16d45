#include "base/descriptors.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>

static _Atomic int64_t inbound_open;

struct descriptor_shares descriptor_shares(const struct settings *settings)
{
    struct rlimit limit;
    int64_t all = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (int64_t)MIN(limit.rlim_cur, INT32_MAX) : INT32_MAX;
    int64_t inbound = MIN(settings->limits_max_connections, all / 4 * 3);
    int64_t rest = all - inbound;

    return (struct descriptor_shares){
        .inbound = inbound,
        .deliveries = MIN(settings->egress_max_connections, MAX(rest / 2, 1)),
        .idle = MIN(settings->egress_max_idle_connections, rest / 4),
        .most_idle = settings->egress_max_idle_connections,
        .publishers = MIN(settings->egress_max_connections, MAX(rest / 16, 1)),
    };
}

void descriptor_count_inbound(int64_t change)
{
    atomic_fetch_add(&inbound_open, change);
}

int64_t descriptor_idle_room(const struct descriptor_shares *shares)
{
    int64_t unused = shares->inbound - atomic_load(&inbound_open);

    return MIN(shares->most_idle, shares->idle + MAX(unused, 0) / 2);
}
