#include "giop/exception.h"

#include "base/memory.h"
#include "base/text.h"

#define ID(name) [GIOP_##name] = "IDL:omg.org/CORBA/" #name ":1.0"

static const char *const ids[] = {
    ID(UNKNOWN),       ID(BAD_PARAM),       ID(IMP_LIMIT),        ID(COMM_FAILURE),         ID(INV_OBJREF),
    ID(NO_PERMISSION), ID(INTERNAL),        ID(MARSHAL),          ID(NO_IMPLEMENT),         ID(BAD_TYPECODE),
    ID(BAD_OPERATION), ID(NO_RESOURCES),    ID(PERSIST_STORE),    ID(BAD_INV_ORDER),        ID(TRANSIENT),
    ID(OBJ_ADAPTER),   ID(DATA_CONVERSION), ID(OBJECT_NOT_EXIST), ID(CODESET_INCOMPATIBLE), ID(TIMEOUT)};

const char *giop_exception_id(enum giop_exception exception)
{
    return ids[exception];
}

enum giop_exception giop_exception_of_id(const char *id)
{
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (text_equal(id, ids[i]))
            return (enum giop_exception)i;
    return GIOP_UNKNOWN;
}

enum giop_exception giop_exception_of_failure(enum cdr_failure failure)
{
    return failure == CDR_UNCONVERTIBLE ? GIOP_DATA_CONVERSION
           : failure == CDR_OPAQUE      ? GIOP_IMP_LIMIT
                                        : GIOP_MARSHAL;
}
