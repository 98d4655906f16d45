/* Error codes as they travel between nodes: by name, since the nodes' builds may number them differently. */
#pragma once

#include "base/error.h"

const char *error_code_name(enum error_code code);
enum error_code error_code_named(const char *name); /* ERROR_SYSTEM for a name that this build lacks */
