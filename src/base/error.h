/* The one error type: a code that a front end maps to its own kind of fault, and a sentence for a person.
 *
 * A function that can fail takes `struct error *` last and returns false or NULL. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_INVALID,         /* bad input with no code of its own */
    ERROR_MALFORMED,       /* not well-formed XML, JSON or HTTP */
    ERROR_TOO_LARGE,       /* over a limit on size, depth or count */
    ERROR_UNSUPPORTED,     /* understood, but not offered */
    ERROR_NOT_FOUND,       /* no such resource */
    ERROR_CONFLICT,        /* exists already, or changed meanwhile */
    ERROR_UNAUTHENTICATED, /* no credentials, or wrong ones */
    ERROR_FORBIDDEN,       /* known, and not allowed */
    ERROR_QUOTA,           /* over a quota or rate; may pass later */
    ERROR_UNAVAILABLE,     /* the store or a peer is away, or the disk is full; may pass later */
    ERROR_SYSTEM,          /* the operating system or a library failed */
    ERROR_TOPIC_DIALECT,
    ERROR_TOPIC_EXPRESSION,
    ERROR_TOPIC_NOT_SUPPORTED,
    ERROR_TOPIC_MULTIPLE, /* one topic was needed, and the expression can name several */
    ERROR_PAYLOAD,        /* the payload breaks its topic's or type's rules */
    ERROR_FILTER,         /* an unknown kind of filter, or an unknown event type */
    ERROR_SELECTOR,
    ERROR_PRECONDITION,
    ERROR_TERMINATION_TIME,
    ERROR_POLICY_UNKNOWN,
    ERROR_POLICY_UNSUPPORTED,
    ERROR_QUEUE_FULL, /* a subscription with RejectNewEvents is full */
};

struct error {
    enum error_code code;
    char text[508];
};

/* Fills `error`, which may be NULL, and returns false so that callers can `return error_set(...)`.
 * The sentence is always UTF-8: one that is too long is cut between characters, and broken bytes become ?. */
bool error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts words in front of the sentence, such as "file.xml:14: ". Returns false. */
bool error_prefix(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
