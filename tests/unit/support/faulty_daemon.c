/* Linked with the daemon's own files, this makes a wsnd whose store is on the faulty disk. */
#include "faulty_disk.h"

#include <stdlib.h>

__attribute__((constructor)) static void install(void)
{
    faulty_disk_install(getenv("WSND_DISK_FULL"));
    faulty_disk_fail_syncs(getenv("WSND_SYNCS_FAIL"));
}
