/* Which of the standard's interfaces an object has, and the references to it. Any thread.
 *
 * Some objects have a second face, under their key with a suffix: a channel its filter factory, and a typed
 * proxy consumer the application's own interface. The factory's typed face has a key of its own. */
#pragma once

#include "corba/model/directory.h"
#include "corba/service.h"

#define CORBA_FACET_SUFFIX "/2"

enum corba_interface {
#define INTERFACE(identifier, name, bases) INTERFACE_##identifier,
#include "corba/operations/interfaces.def"
#undef INTERFACE
    INTERFACE_COUNT
};

/* A set of interfaces is a uint64_t of these. */
#define IS(identifier) (UINT64_C(1) << INTERFACE_##identifier)

/* The empty set for the application's own interface. */
uint64_t corba_interfaces_of(const struct corba_lineage *lineage, const struct corba_object *object,
                             bool facet);
bool corba_interfaces_include(uint64_t interfaces, const char *id);

/* For ior_free(). `record` is that of an object in `channel`, which may be NULL for a channel or the factory.
 */
struct ior *corba_reference_new(const struct corba_service *service, const json_t *record,
                                const struct corba_object *channel, bool facet);

/* The object of ours that a reference is to, whichever node it names; or NULL. */
struct corba_object *corba_reference_resolve(const struct corba_service *service,
                                             const struct ior *reference);

/* The object that a key names, or NULL; and whether it names the second face. */
struct corba_object *corba_key_resolve(const struct corba_service *service, const char *key, size_t size,
                                       bool *facet);
