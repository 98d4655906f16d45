/* The WS-Notification port types of every generation, on /wsn and the addresses below it. */
#pragma once

#include "wsn/services.h"

struct wsn_server;

/* Adds its routes to `listener`, which has not started. Fails on a bad server.aliases. */
struct wsn_server *wsn_server_new(struct wsn_services *services, struct http_listener *listener,
                                  struct error *error);

/* When the loops have stopped. It has no work of its own to stop before that: draining the HTTP server and
 * stopping the broker answer its calls. */
void wsn_server_free(struct wsn_server *server);

/* To add the operations of another standard at the same addresses. */
struct endpoint *wsn_server_endpoint(struct wsn_server *server);

/* The same operations, for an endpoint of another module. */
struct wsn_service {
    struct service service;
    struct wsn_services *services;

    /* If set, Notify is the only operation, needs no login, and goes here: see wsn/notify.h. The call's
     * `service` leads back to this struct. */
    void (*notify)(struct call *call);
};

void wsn_service_init(struct wsn_service *service, struct wsn_services *services,
                      void (*notify)(struct call *call));
