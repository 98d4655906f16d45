/* The backup that waits to be fetched. No caller names a file on the broker's machine: the copy is made in
 * the data folder and unlinked at once, and the caller reads it in pieces and writes it with its own rights.
 * There is one at a time. Any thread. */
#pragma once

#include "base/settings.h"

struct backup;

/* Removes what a crash during a backup left in the data folder. */
struct backup *backup_new(const struct settings *settings);

/* When the loops have stopped. */
void backup_free(struct backup *backup);
