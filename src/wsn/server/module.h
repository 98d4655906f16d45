/* The WS-Notification port types of every generation, on /wsn and the addresses below it. */
#pragma once

#include "frontend/module.h"
#include "wsn/server/options.h"

extern const struct module wsn_module;

struct wsn; /* its module_state() */

/* For the other modules that speak SOAP. */
struct wsn_services *wsn_shared_services(struct wsn *wsn);

/* To add the operations of another standard at the same addresses. */
struct endpoint *wsn_shared_endpoint(struct wsn *wsn);

/* The same operations, for an endpoint of another module. */
struct wsn_service {
    struct service service;
    struct wsn_services *services;

    /* If set, Notify is the only operation, needs no login, and goes here. The
     * call's `service` leads back to this struct. */
    void (*notify)(struct call *call);
};

void wsn_service_init(struct wsn_service *service, struct wsn_services *services,
                      void (*notify)(struct call *call));
