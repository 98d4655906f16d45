/* Why a Security header is refused: one of WS-Security's fault codes, and a sentence. */
#pragma once

#include "soap/fault.h"

enum security_fault {
    SECURITY_NO_FAULT_CODE, /* the broker's own trouble, such as a store that is away */
    SECURITY_UNSUPPORTED_TOKEN,
    SECURITY_UNSUPPORTED_ALGORITHM,
    SECURITY_INVALID,
    SECURITY_INVALID_TOKEN,
    SECURITY_FAILED_AUTHENTICATION,
    SECURITY_FAILED_CHECK,
    SECURITY_TOKEN_UNAVAILABLE,
    SECURITY_MESSAGE_EXPIRED,
    SECURITY_FAULT_COUNT
};

struct security_refusal {
    enum security_fault fault;
    struct error error; /* its code is ERROR_NONE while nothing is refused */
};

/* Returns false. */
bool security_refuse(struct security_refusal *refusal, enum security_fault fault, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Gives `fault` that code, and `form` the prefix that it needs in place of its others. */
void security_name_fault(struct fault *fault, struct gsoap_form *form, enum security_fault code);

/* Whether a fault's code, without its prefix, is one of WS-Security's. */
bool security_is_fault_code(const char *code);
