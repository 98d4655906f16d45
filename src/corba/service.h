/* What the parts of the CORBA module share. It is fixed once the module has been created.
 *
 *   model/       the objects as stored records, changes to them, and the subscriptions that follow from them
 *   event/       events between CDR and messages
 *   operations/  the interfaces, and a handler for each operation
 *
 * The files beside this one are the module itself, and what calls out to consumers and suppliers. */
#pragma once

#include "frontend/module.h"
#include "giop/client.h"

#define CORBA_SINK "corba"
#define CORBA_OMG_ID(name) "IDL:omg.org/" name ":1.0"

struct corba_service {
    const struct module_wiring *wiring;
    const struct settings *settings;
    struct broker *broker;
    struct loop *loop; /* for the work that no request asks for */
    struct corba_directory *directory;
    struct corba_callbacks *callbacks;
    struct giop_client *client;
    struct ior_address address; /* of our objects; its host is NULL on a node that does not listen */
    atomic_size_t *busy;        /* counts the work that a stop waits for, other than requests */
};
