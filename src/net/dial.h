/* Makes one outbound connection: pacing, look-up, the egress gate, each address in turn, the proxy's tunnel,
 * and the TLS handshake. The caller keeps the overall deadline. */
#pragma once

#include "base/settings.h"
#include "net/egress.h"
#include "net/resolver.h"
#include "net/stream.h"

struct dial;

/* What one loop's dials share. */
struct dialer {
    struct loop *loop;
    const struct settings *settings;
    struct resolver resolver;
    struct list paced; /* dials that wait for their turn at TLS */
    struct timer pace;
    int64_t next_turn; /* in microseconds of the steady clock */
};

/* All of it is borrowed while the dial lasts. */
struct dial_target {
    const char *host;
    uint16_t port;
    struct tls *tls;             /* NULL for plain TCP */
    const struct egress *egress; /* NULL for no gate */
    const struct url *proxy;     /* NULL to connect directly; without `tls` the stream ends at the proxy */
};

/* Gets an open stream, or NULL and why not: ERROR_FORBIDDEN from the gate. Ends the dial's life. */
typedef void dial_callback(struct stream *stream, const struct error *error, void *context);

void dialer_init(struct dialer *dialer, struct loop *loop, const struct settings *settings);
void dialer_fini(struct dialer *dialer); /* with no dial left */

/* `done` never runs inside this call. */
struct dial *dial_start(struct dialer *dialer, const struct dial_target *target, dial_callback *done,
                        void *context);
void dial_cancel(struct dial *dial); /* accepts NULL */

/* What it is doing, such as "looking up the name": for the sentence when time runs out. */
const char *dial_activity(const struct dial *dial);
