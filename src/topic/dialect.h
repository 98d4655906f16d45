/* The dialects in which topics are written, and the URIs that name them. */
#pragma once

#include "base/error.h"
#include "xml/namespaces.h"

#define TOPIC_DIALECT_SIMPLE_URI "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"
#define TOPIC_DIALECT_CONCRETE_URI "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"
#define TOPIC_DIALECT_FULL_URI "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Full"
#define TOPIC_DIALECT_CONCRETE_SET_URI "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"
#define TOPIC_DIALECT_XPATH_URI "http://www.w3.org/TR/1999/REC-xpath-19991116"

enum topic_dialect {
    TOPIC_SIMPLE,
    TOPIC_CONCRETE,
    TOPIC_FULL,
    TOPIC_CONCRETE_SET,
    TOPIC_XPATH,
    TOPIC_DIALECT_COUNT
};

enum topic_generation {
    TOPIC_GENERATION_1_3,
    TOPIC_GENERATION_2004,
    TOPIC_GENERATION_IBM
};

/* A topic or an expression, as somebody wrote it. */
struct topic_source {
    const char *dialect; /* a URI; NULL or "" is read as Concrete, leniently */
    const char *text;
    const struct namespaces *namespaces;
    bool strict;           /* refuse what would need leniency */
    bool dialect_optional; /* the 2004 drafts: a missing dialect needs no leniency */
};

/* Whatever reads a source takes `const char **leniency`, which may be NULL. If a form that breaks the
 * standard is accepted, that is set to a constant phrase which names the form; otherwise it is left alone. */

/* Fails as ERROR_TOPIC_DIALECT. */
bool topic_dialect_of(const struct topic_source *source, enum topic_dialect *dialect, const char **leniency,
                      struct error *error);

const char *topic_dialect_uri(enum topic_dialect dialect, enum topic_generation generation);
const char *topic_dialect_name(enum topic_dialect dialect); /* "Simple", "ConcreteSet", ... */
