/* The Action filter of the Devices Profile for Web Services. A pure function. */
#pragma once

#include <stdbool.h>

/* Whether `action` is one of the URIs in `list`, which white space separates, or lies below one by whole path
 * segments. Scheme and authority may differ in case. NULL stands for Notify's, with which such a message is
 * delivered. */
bool action_filter_matches(const char *list, const char *action);
