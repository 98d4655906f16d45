/* A disk that fails, as SQLite's default VFS. Writes stay in the process's memory until they are synced,
 * apart from a few that reach the file early, as on a real disk. So the end of the process is a power cut. */
#pragma once

#include <stdbool.h>

/* While a file exists at `full_flag`, every write fails as on a full disk. It may be NULL. */
void faulty_disk_install(const char *full_flag);
void faulty_disk_remove(void); /* after the last database is closed */

/* While a file exists at `flag`, a sync does its work and then reports an I/O error. It is borrowed. */
void faulty_disk_fail_syncs(const char *flag);

/* Throws away what was not synced. Nothing is written until the disk is installed again. */
void faulty_disk_cut_power(void);

unsigned faulty_disk_syncs(void);
