/* The inside of a registry of event types, for the other files of src/filter. */
#pragma once

#include "base/map.h"
#include "filter/schemas.h"
#include "filter/types.h"

#include <stdatomic.h>

enum definition_kind {
    DEFINITION_ELEMENT,
    DEFINITION_TYPE,
    DEFINITION_GROUP,
    DEFINITION_ATTRIBUTE_GROUP,
    DEFINITION_KINDS
};

/* A named child of xs:schema. The schemas have compiled, so no chain of bases or heads is a circle. */
struct definition {
    char *name;
    enum definition_kind kind;
    const xmlNode *node;
    char *base_name;               /* an element's named type, or what a type derives from; may be NULL */
    const struct definition *base; /* NULL for one of XML Schema's own types */
    const struct definition *head; /* of an element's substitution group */
    bool has_own_type;             /* an element with an anonymous type, whose base is then `base` */
    json_t *qualities;             /* its own, or NULL */
};

struct event_types {
    struct schemas schemas;
    struct map definitions[DEFINITION_KINDS];
    struct map element_names;        /* local ones */
    struct map names_with_qualities; /* those of them that declare or inherit a quality of service */
    bool has_qualities;
};

const struct definition *definition_find(const struct event_types *types, enum definition_kind kind,
                                         const char *name);
const char *definition_local_name(const char *name);

/* Whether `type` is the type `name`, or derives from it. */
bool definition_derives(const struct definition *type, const char *name);

/* A new array of the names of the fields that an element or type has, without those of its subtypes. */
json_t *definition_fields(const struct event_types *types, const struct definition *definition);
