/* CORBA's system exceptions. */
#pragma once

#include "giop/cdr.h"

/* Those that wsnd raises or tells apart. */
enum giop_exception {
    GIOP_UNKNOWN,
    GIOP_BAD_PARAM,
    GIOP_IMP_LIMIT,
    GIOP_COMM_FAILURE,
    GIOP_INV_OBJREF,
    GIOP_NO_PERMISSION,
    GIOP_INTERNAL,
    GIOP_MARSHAL,
    GIOP_NO_IMPLEMENT,
    GIOP_BAD_TYPECODE,
    GIOP_BAD_OPERATION,
    GIOP_NO_RESOURCES,
    GIOP_PERSIST_STORE,
    GIOP_BAD_INV_ORDER,
    GIOP_TRANSIENT,
    GIOP_OBJ_ADAPTER,
    GIOP_DATA_CONVERSION,
    GIOP_OBJECT_NOT_EXIST,
    GIOP_CODESET_INCOMPATIBLE,
    GIOP_TIMEOUT,
};

enum giop_completion {
    GIOP_COMPLETED_YES,
    GIOP_COMPLETED_NO,
    GIOP_COMPLETED_MAYBE
};

const char *giop_exception_id(enum giop_exception exception); /* "IDL:omg.org/CORBA/MARSHAL:1.0" */
enum giop_exception giop_exception_of_id(const char *id);     /* GIOP_UNKNOWN for any other */
enum giop_exception giop_exception_of_failure(enum cdr_failure failure);
