/* Builds the broker from its parts, reloads it, and takes it down in stages. For the main thread. */
#pragma once

#include "base/config.h"

struct daemon;

/* Returns once the port is open. Borrows `config` for the daemon's lifetime. */
struct daemon *daemon_start(const struct config *config, struct error *error);

/* Takes certificates, users, roles and topic documents from the files as they are now: all, or none. */
bool daemon_reload(struct daemon *daemon, const struct config *config, struct error *error);

/* Finishes what is in flight, within server.shutdown_timeout, and frees the daemon. */
void daemon_stop(struct daemon *daemon);
