#include "net/admission.h"

#include "base/descriptors.h"
#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "net/networks.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_REFUSED = 16, /* connections over a limit that get a reply; the rest are just closed */
    SHARE_RATIO = 9,   /* an address may have this many times what is free */
    IPV6_SITE_BYTES = 8,
    WARNING_INTERVAL = 10000
};

struct admission {
    int64_t most;
    int64_t most_per_address;
    struct networks proxies;

    pthread_mutex_t lock;
    struct map by_source; /* to its count of connections that were not refused */
    int64_t admitted;
    int64_t refused;
    struct log_gate warnings;
};

bool admission_check_settings(const struct settings *settings, struct error *error)
{
    struct networks proxies;
    bool good = networks_parse(&proxies, settings->limits_proxies, error);

    networks_fini(&proxies);
    return good;
}

struct admission *admission_new(const struct settings *settings)
{
    struct admission *admission = memory_new(sizeof *admission);

    admission->most = descriptor_shares(settings).inbound;
    admission->most_per_address = settings->limits_max_connections_per_address;
    networks_parse(&admission->proxies, settings->limits_proxies, NULL);
    pthread_mutex_init(&admission->lock, NULL);
    return admission;
}

void admission_free(struct admission *admission)
{
    if (!admission)
        return;
    networks_fini(&admission->proxies);
    map_fini(&admission->by_source, free);
    pthread_mutex_destroy(&admission->lock);
    free(admission);
}

static int64_t held_by(const struct admission *admission, const struct address *source)
{
    const int64_t *count = map_get(&admission->by_source, source, sizeof *source);

    return count ? *count : 0;
}

static const char *find_refusal(struct admission *admission, const struct address *peer, int64_t held)
{
    int64_t room = admission->most - admission->admitted;
    char text[ADDRESS_TEXT_SIZE];

    if (room <= 0) {
        if (log_gate_pass(&admission->warnings, WARNING_INTERVAL))
            log_warning("refusing connections: %" PRId64
                        " are open; raise limits.max_connections, or the limit on open files",
                        admission->most);
        return "too many connections are open (limits.max_connections); try again shortly";
    }
    if (held < (admission->most_per_address ? admission->most_per_address : SHARE_RATIO * room) ||
        networks_hold(&admission->proxies, peer, address_is_ipv4(peer) ? NETWORK_IPV4_BITS : 0))
        return NULL;
    if (log_gate_pass(&admission->warnings, WARNING_INTERVAL)) {
        address_format(peer, text);
        log_warning("refusing connections from %s, which has %" PRId64
                    " open (limits.max_connections_per_address); if it is a proxy, list it in limits.proxies",
                    text, held);
    }
    return "too many connections are open from your address (limits.max_connections_per_address); close some";
}

static void count(struct admission *admission, const struct admission_ticket *ticket, int64_t change)
{
    descriptor_count_inbound(change);
    if (ticket->refusal) {
        admission->refused += change;
        return;
    }
    int64_t held = held_by(admission, &ticket->source) + change;

    admission->admitted += change;
    free(held ? map_put(&admission->by_source, &ticket->source, sizeof ticket->source,
                        memory_copy(&held, sizeof held))
              : map_remove(&admission->by_source, &ticket->source, sizeof ticket->source));
}

bool admission_enter(struct admission *admission, const struct address *peer, struct metrics *metrics,
                     struct admission_ticket *ticket)
{
    *ticket = (struct admission_ticket){.admission = admission, .source = *peer};
    if (!address_is_ipv4(peer))
        memset(ticket->source.bytes + IPV6_SITE_BYTES, 0, sizeof peer->bytes - IPV6_SITE_BYTES);

    pthread_mutex_lock(&admission->lock);
    ticket->refusal = find_refusal(admission, peer, held_by(admission, &ticket->source));
    bool enters = !ticket->refusal || admission->refused < MOST_REFUSED;
    if (enters)
        count(admission, ticket, 1);
    pthread_mutex_unlock(&admission->lock);
    metrics_add(metrics, enters ? METRIC_HTTP_CONNECTIONS : METRIC_HTTP_REFUSED, 1);
    return enters;
}

void admission_leave(const struct admission_ticket *ticket, struct metrics *metrics)
{
    if (ticket->admission) {
        pthread_mutex_lock(&ticket->admission->lock);
        count(ticket->admission, ticket, -1);
        pthread_mutex_unlock(&ticket->admission->lock);
    }
    metrics_add(metrics, METRIC_HTTP_CONNECTIONS, -1);
}
