/* A topic as a message carries it: its spelling, and the declarations of the prefixes in that. */
#pragma once

#include "xml/namespaces.h"

struct topic_label {
    char *text;         /* not escaped */
    char *declarations; /* ` xmlns:p="..."` for each prefix; escaped */
};

/* Prefers `prefixes`, which may be NULL, and makes up those that it lacks. */
struct topic_label topic_label_of(const char *key, const struct namespaces *prefixes);
void topic_label_fini(struct topic_label *label);
