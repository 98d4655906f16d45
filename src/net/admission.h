/* Which inbound connections are let in: `limits.max_connections`, and each address's share. Any thread.
 *
 * An IPv6 address stands for its /64, which is what one subscriber of a provider has. */
#pragma once

#include "base/metrics.h"
#include "base/settings.h"
#include "net/address.h"

struct admission;

/* One connection's place in the counts. */
struct admission_ticket {
    struct admission *admission; /* NULL for a connection that came by no listener */
    struct address source;
    const char *refusal; /* set if it is over a limit, and let in only to be told this */
};

/* The settings have passed admission_check_settings(). */
struct admission *admission_new(const struct settings *settings);
void admission_free(struct admission *admission);
bool admission_check_settings(const struct settings *settings, struct error *error);

/* False when the connection is to be closed without a word. */
bool admission_enter(struct admission *admission, const struct address *peer, struct metrics *metrics,
                     struct admission_ticket *ticket);
void admission_leave(const struct admission_ticket *ticket, struct metrics *metrics);
