/* The gate on addresses that callers give the broker. Immutable; any thread.
 *
 * With `egress.allow`, only its networks pass; without it, all do. Link-local addresses, and loopback when
 * the broker listens elsewhere, need an entry inside their own range: 0.0.0.0/0 does not open them.
 * Unspecified, multicast and broadcast addresses never pass. */
#pragma once

#include "net/address.h"
#include "net/url.h"

struct egress;

/* `allow` is NULL, or addresses and networks ("10.0.0.0/8, ::1") between commas or spaces. */
struct egress *egress_new(const char *allow, bool listens_on_loopback, struct error *error);
void egress_free(struct egress *egress);

/* Whether `egress.allow` is set. */
bool egress_is_narrowed(const struct egress *egress);

/* Fails with ERROR_FORBIDDEN. The HTTP client asks this before each connect. */
bool egress_check(const struct egress *egress, const struct address *address, struct error *error);

/* An early answer, for Subscribe: judges a literal address, and passes a name, which is judged at connect. */
bool egress_check_url(const struct egress *egress, const struct url *url, struct error *error);
