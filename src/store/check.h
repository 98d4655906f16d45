/* Reads a whole store without changing it, and can copy what is whole into a new one. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it, and set all above the results. */
struct store_check {
    const char *salvage; /* for SQLite a folder without a store, for PostgreSQL an empty database; or NULL */
    void (*report)(const struct store_check *check, const char *problem); /* after it has been counted */
    const char *note_kind;                                                /* the one that `notes` counts */
    bool (*is_message)(const void *data, size_t size); /* judges one that has no checksum */

    /* Results. */
    uint64_t problems;
    uint64_t records; /* these four count what is whole */
    uint64_t messages;
    uint64_t notes;
    uint64_t deliveries; /* that backlogs owe */
    uint64_t lost_deliveries;
    uint64_t set_aside; /* by a broker, earlier */
    bool unsummed;      /* it has not been upgraded, so some or all of it has no checksums */
};

/* Of the store that `settings` name. Damage is no failure. A salvage that fails leaves nothing in the new
 * store. Blocks. */
bool store_check(const struct settings *settings, struct store_check *check, struct error *error);
