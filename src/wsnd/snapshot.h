/* All that the daemon reads from files, loaded and checked together, so that a reload is all or nothing. */
#pragma once

#include "frontend/module.h"
#include "net/revocation.h"

/* Whoever takes a part sets it to NULL. */
struct snapshot {
    struct tls *server_tls; /* NULL for plain HTTP */
    struct tls *client_tls;
    struct revocations *revocations; /* NULL for none */
    struct roles *roles;
    struct topic_definitions *definitions;
    struct declarations *declarations;
};

/* `running` is the settings that stay in force: those of `config` itself, except in a reload.
 * Blocks, and changes nothing. Call snapshot_fini() whatever the result. */
bool snapshot_load(struct snapshot *snapshot, const struct config *config, const struct settings *running,
                   struct error *error);
void snapshot_fini(struct snapshot *snapshot);
