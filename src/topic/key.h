/* A concrete topic is identified by its key: one canonical string, which is also its form on disk.
 *
 * A key is steps joined by "/". Each step is one of:
 *     {uri}name     a root in a namespace, or an extension topic; the URI holds no brace
 *     name          an ad-hoc root, or an ordinary child
 *     prefix:name   a name whose prefix was never declared, taken literally
 *     <uri>         an opaque topic; it is the whole key
 * Any thread may call these. */
#pragma once

#include "topic/dialect.h"

#define TOPIC_SYSTEM_NAMESPACE "urn:wsnd:system:1"
#define TOPIC_SYSTEM_KEY(name) "{" TOPIC_SYSTEM_NAMESPACE "}" name
#define TOPIC_ONVIF_NAMESPACE "http://www.onvif.org/ver10/topics"
#define TOPIC_SET_NAMESPACE "http://docs.oasis-open.org/wsn/t-1"

enum {
    TOPIC_MAX_DEPTH = 48,
    TOPIC_MAX_KEY_SIZE = 2048
};

/* One step, in place. Its first `qualifier_size` bytes are "{uri}", "prefix:" or nothing; the name follows.
 */
struct topic_step {
    const char *text;
    size_t size;
    size_t qualifier_size;
};

/* Reads the step at `*cursor`, which starts at a key, and moves past it. False at the end. */
bool topic_key_next(const char **cursor, struct topic_step *step);

/* Whether text from outside, such as a management call's, is a key. Every other function assumes so. */
bool topic_key_is_valid(const char *text);

/* Whether a prefix has a fixed meaning where it is not declared, as "tns1" has. */
bool topic_prefix_is_well_known(const char *prefix, size_t size);

bool topic_key_is_system(const char *key);
bool topic_key_is_simple(const char *key); /* the Simple dialect can name it */

/* How to write a topic or an expression: its text, not yet escaped, and the declarations that the text needs.
 * None of them is a default namespace, and the element that holds the text must have none in scope. A prefix
 * may be the publisher's, so it can clash with that element's own. */
struct topic_spelling {
    char *text;
    struct namespaces *namespaces;
};

void topic_spelling_fini(struct topic_spelling *spelling);

/* Reads a published topic; any dialect will do that names exactly one, and leniently a final "/" or "//." is
 * dropped. (For a topic that is asked for, use topic_expression_parse() and topic_expression_key().)
 * Returns its key, for free(), and unless `spelling` is NULL how to deliver it: with the publisher's
 * prefixes. Fails as ERROR_TOPIC_DIALECT, ERROR_TOPIC_EXPRESSION or ERROR_TOPIC_MULTIPLE. */
char *topic_key_parse(const struct topic_source *source, struct topic_spelling *spelling,
                      const char **leniency, struct error *error);

/* Spells a key in the Concrete dialect, with the `preferred` prefixes (may be NULL), or else made-up ones. */
void topic_key_spell(const char *key, const struct namespaces *preferred, struct topic_spelling *spelling);
