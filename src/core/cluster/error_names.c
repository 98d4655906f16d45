#include "core/cluster/error_names.h"

#include "base/text.h"

#define NAME(code)                                                                                           \
    case ERROR_##code:                                                                                       \
        return #code

/* A switch, so that the compiler asks for each new code. NULL after the last. */
const char *error_code_name(enum error_code code)
{
    switch (code) {
        NAME(NONE);
        NAME(INVALID);
        NAME(MALFORMED);
        NAME(TOO_LARGE);
        NAME(UNSUPPORTED);
        NAME(NOT_FOUND);
        NAME(CONFLICT);
        NAME(UNAUTHENTICATED);
        NAME(FORBIDDEN);
        NAME(QUOTA);
        NAME(UNAVAILABLE);
        NAME(SYSTEM);
        NAME(TOPIC_DIALECT);
        NAME(TOPIC_EXPRESSION);
        NAME(TOPIC_NOT_SUPPORTED);
        NAME(TOPIC_MULTIPLE);
        NAME(PAYLOAD);
        NAME(FILTER);
        NAME(SELECTOR);
        NAME(PRECONDITION);
        NAME(TERMINATION_TIME);
        NAME(POLICY_UNKNOWN);
        NAME(POLICY_UNSUPPORTED);
        NAME(QUEUE_FULL);
    }
    return NULL;
}

enum error_code error_code_named(const char *name)
{
    for (enum error_code code = ERROR_NONE; error_code_name(code); code++)
        if (text_equal(error_code_name(code), name))
            return code;
    return ERROR_SYSTEM;
}
