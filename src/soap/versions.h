/* The versions of SOAP and of WS-Addressing. They vary independently of each other and of the body's. */
#pragma once

#include <stdbool.h>

enum envelope_version {
    ENVELOPE_1_1,
    ENVELOPE_1_2,
    ENVELOPE_VERSION_COUNT
};

struct envelope_traits {
    const char *name; /* "1.1" */
    const char *uri;
    const char *content_type;
};

extern const struct envelope_traits envelope_versions[ENVELOPE_VERSION_COUNT];

enum addressing_version {
    ADDRESSING_2005_08,
    ADDRESSING_2004_08,
    ADDRESSING_2004_03,
    ADDRESSING_2003_03,
    ADDRESSING_VERSION_COUNT
};

struct addressing_traits {
    const char *name; /* "2005/08" */
    const char *uri;
    const char *anonymous;    /* the address of "the other end of this connection" */
    const char *fault_action; /* of a fault that no other standard defines */
    bool has_properties;      /* ReferenceProperties */
    bool has_parameters;      /* ReferenceParameters */
};

extern const struct addressing_traits addressing_versions[ADDRESSING_VERSION_COUNT];

/* Each takes a namespace or a name, which may be NULL, and leaves `version` alone if it is neither. */
bool envelope_version_find(const char *text, enum envelope_version *version);
bool addressing_version_find(const char *text, enum addressing_version *version);
