/* Inside src/auth: the audit log, one JSON object a line. Any thread.
 *
 * Since anybody can be refused, refusals are limited to 100 lines a second; the next line that is written
 * says how many were left out. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/metrics.h"

struct audit;

/* All but `action` may be NULL. */
struct audit_entry {
    const char *user;
    const char *peer;
    const char *action;
    const char *object;
    const struct error *failure;
    const char *message; /* its id; `object` is then its topic, and neither is a secret */
    const char *via;
};

struct audit *audit_new(const struct clock *clock, struct metrics *metrics);
void audit_free(struct audit *audit);

/* Goes on in `path`, opened anew, so that the old file can be rotated. For NULL lines go to the broker's log:
 * as information if `prominent`, else for debugging. */
bool audit_open(struct audit *audit, const char *path, bool prominent, struct error *error);

void audit_write(struct audit *audit, const struct audit_entry *entry);
