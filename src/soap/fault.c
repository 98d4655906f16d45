#include "soap/fault.h"

#include "soapH.h"
#include "xml/escape.h"

static const char *const code_names[][ENVELOPE_VERSION_COUNT] = {
    [FAULT_SENDER] = {"SOAP-ENV:Client", "SOAP-ENV:Sender"},
    [FAULT_RECEIVER] = {"SOAP-ENV:Server", "SOAP-ENV:Receiver"},
    [FAULT_VERSION_MISMATCH] = {"SOAP-ENV:VersionMismatch", "SOAP-ENV:VersionMismatch"},
    [FAULT_MUST_UNDERSTAND] = {"SOAP-ENV:MustUnderstand", "SOAP-ENV:MustUnderstand"},
};

/* Every other error is the sender's, with the ordinary status. */
static const struct {
    enum error_code error;
    enum fault_code code;
    int status;
} special_errors[] = {
    {ERROR_UNAUTHENTICATED, FAULT_SENDER, 401}, {ERROR_FORBIDDEN, FAULT_SENDER, 403},
    {ERROR_QUOTA, FAULT_RECEIVER, 429},         {ERROR_UNAVAILABLE, FAULT_RECEIVER, 503},
    {ERROR_QUEUE_FULL, FAULT_RECEIVER, 503},    {ERROR_CONFLICT, FAULT_RECEIVER, 0},
    {ERROR_SYSTEM, FAULT_RECEIVER, 0},
};

struct fault fault_of_error(const struct error *error)
{
    struct fault fault = {.code = FAULT_SENDER, .reason = error->text};
    for (size_t i = 0; i < sizeof special_errors / sizeof special_errors[0]; i++) {
        if (special_errors[i].error == error->code) {
            fault.code = special_errors[i].code;
            fault.status = special_errors[i].status;
        }
    }
    return fault;
}

int fault_status(const struct fault *fault, enum envelope_version version)
{
    if (fault->status)
        return fault->status;
    return version == ENVELOPE_1_2 && fault->code == FAULT_SENDER ? 400 : 500;
}

void fault_write(struct soap *soap, const struct fault *fault, enum envelope_version version)
{
    struct buffer text = {0};
    xml_sanitize(&text, fault->reason, strlen(fault->reason));

    struct SOAP_ENV__Detail detail = {.__any = gsoap_text(fault->detail)};
    struct SOAP_ENV__Code inner = {.SOAP_ENV__Value = gsoap_text(fault->inner_subcode)};
    struct SOAP_ENV__Code subcode = {gsoap_text(fault->subcode), fault->inner_subcode ? &inner : NULL};
    struct SOAP_ENV__Code code = {gsoap_text(code_names[fault->code][version]),
                                  fault->subcode ? &subcode : NULL};
    struct SOAP_ENV__Reason reason = {gsoap_text(buffer_text(&text))};
    struct SOAP_ENV__Fault element = {0};
    if (version == ENVELOPE_1_1) {
        element.faultcode = (fault->inner_subcode ? inner : fault->subcode ? subcode : code).SOAP_ENV__Value;
        element.faultstring = reason.SOAP_ENV__Text;
        element.detail = fault->detail ? &detail : NULL;
    } else {
        element.SOAP_ENV__Code = &code;
        element.SOAP_ENV__Reason = &reason;
        element.SOAP_ENV__Detail = fault->detail ? &detail : NULL;
    }
    soap_out_SOAP_ENV__Fault(soap, "SOAP-ENV:Fault", -2, &element, "");
    buffer_fini(&text);
}
