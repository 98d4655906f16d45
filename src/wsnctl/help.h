/* --help, from the table of commands. */
#pragma once

#include "wsnctl/arguments.h"

/* Of the command, the family of commands or the whole program: whichever the arguments name. */
void help_print(const struct arguments *arguments);
