/* Answers a WS-Eventing call with the subcode that its version has for an error. */
#pragma once

#include "eventing/target.h"

/* The faults that no error code stands for. */
enum eventing_fault {
    EVENTING_FAULT_BY_CODE,
    EVENTING_FAULT_NO_DELIVERY,
    EVENTING_FAULT_FORMAT,
    EVENTING_FAULT_REFERENCE
};

/* Each ends the call. */
void eventing_refuse(struct call *call, const struct error *error);
void eventing_refuse_as(struct call *call, enum eventing_fault named, const struct error *error);
