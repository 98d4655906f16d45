/* Writes a SOAP fault, in either version, through the generated serialiser. */
#pragma once

#include "base/error.h"
#include "soap/gsoap.h"

enum fault_code {
    FAULT_SENDER,
    FAULT_RECEIVER,
    FAULT_VERSION_MISMATCH,
    FAULT_MUST_UNDERSTAND
};

/* Only `reason` is required. */
struct fault {
    enum fault_code code;
    const char *reason;  /* any bytes */
    const char *subcode; /* "prefix:Name", with a prefix of the form; in SOAP 1.1 it replaces the code */
    const char *inner_subcode; /* below `subcode`; in SOAP 1.1 it replaces both */
    const char *detail;        /* XML, which may use the form's prefixes */
    const char *headers;       /* XML, likewise */
    const char *action;        /* by default, WS-Addressing's for faults */
    int status;                /* by default, what the SOAP version prescribes */
};

/* The untyped fault for an error. It borrows the error's text. */
struct fault fault_of_error(const struct error *error);

int fault_status(const struct fault *fault, enum envelope_version version);

/* Writes the Fault element into a context from gsoap_begin_body(). */
void fault_write(struct soap *soap, const struct fault *fault, enum envelope_version version);
