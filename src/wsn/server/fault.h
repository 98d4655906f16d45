/* Answers a call with the typed fault that its operation and generation have for an error. */
#pragma once

#include "wsn/server/request.h"

/* The faults that no error code stands for. */
enum wsn_fault {
    WSN_FAULT_BY_CODE,
    WSN_FAULT_NO_CURRENT_MESSAGE,
    WSN_FAULT_REGISTRATION_REJECTED,
    WSN_FAULT_TIME_CHANGE_REJECTED,
    WSN_FAULT_PROPERTY_NAME,
    WSN_FAULT_QUERY_DIALECT,
    WSN_FAULT_QUERY_EXPRESSION,
    WSN_FAULT_READ_ONLY,
    WSN_FAULT_MODIFICATION
};

/* Each ends the call. `offender` may be NULL; some faults give its name. */
void wsn_refuse(struct call *call, const struct error *error, const struct xml_element *offender);
void wsn_refuse_as(struct call *call, enum wsn_fault fault, const struct error *error);
