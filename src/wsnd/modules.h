/* The parts that stand on the broker and its WS-Notification front end. */
#pragma once

#include "frontend/module.h"

/* Ends with NULL. They start in this order, and stop in the reverse. */
extern const struct module *const modules[];
