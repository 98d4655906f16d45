#include "soap/security/refusal.h"

#include "auth/login.h"
#include "base/text.h"

#include <string.h>

static const char *const codes[SECURITY_FAULT_COUNT] = {
    [SECURITY_UNSUPPORTED_TOKEN] = "wsse:UnsupportedSecurityToken",
    [SECURITY_UNSUPPORTED_ALGORITHM] = "wsse:UnsupportedAlgorithm",
    [SECURITY_INVALID] = "wsse:InvalidSecurity",
    [SECURITY_INVALID_TOKEN] = "wsse:InvalidSecurityToken",
    [SECURITY_FAILED_AUTHENTICATION] = "wsse:FailedAuthentication",
    [SECURITY_FAILED_CHECK] = "wsse:FailedCheck",
    [SECURITY_TOKEN_UNAVAILABLE] = "wsse:SecurityTokenUnavailable",
    [SECURITY_MESSAGE_EXPIRED] = "wsse:MessageExpired",
};

bool security_refuse(struct security_refusal *refusal, enum security_fault fault, const char *format, ...)
{
    struct buffer sentence = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&sentence, format, arguments);
    va_end(arguments);
    refusal->fault = fault;
    error_set(&refusal->error, ERROR_INVALID, "%s", buffer_text(&sentence));
    buffer_fini(&sentence);
    return false;
}

void security_name_fault(struct fault *fault, struct gsoap_form *form, enum security_fault code)
{
    static const struct namespace_binding prefix = {"wsse", WSSE_NAMESPACE};

    fault->subcode = codes[code];
    form->prefixes = &prefix;
    form->prefix_count = 1;
}

bool security_is_fault_code(const char *code)
{
    for (size_t i = SECURITY_NO_FAULT_CODE + 1; i < SECURITY_FAULT_COUNT; i++)
        if (text_equal(code, strchr(codes[i], ':') + 1))
            return true;
    return false;
}
