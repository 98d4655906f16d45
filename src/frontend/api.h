/* One call of the management API, from its request to its answer. docs/api.md is the contract.
 *
 * Before a route's handler runs, the origin, the login, the role and the names of the arguments have been
 * checked. A call belongs to its request's loop, and ends with exactly one api_reply*() or api_refuse(). */
#pragma once

#include "auth/access.h"
#include "core/dead_letter.h"
#include "core/manage.h"
#include "core/publish.h"
#include "core/pull.h"
#include "core/topics.h"
#include "frontend/module.h"

#define API_PATH "/api/v1"

struct api_call;

/* A handler, or what follows its wait. True: the call is answered, or waits. False: refuse it with `error`.
 */
typedef bool api_step(struct api_call *call, struct error *error);

enum {
    API_ANY_USER = 1, /* needs a login and no admin role; the handler checks what else it needs */
    API_NO_SYNC = 2   /* reads nothing from a shared store, so it answers while that is away */
};

struct api_route {
    const char *method;
    const char *path; /* one segment may be "{id}" */
    api_step *handle;
    const char *arguments; /* the names that it takes, with spaces between them */
    const char *audit;     /* of a route that changes something: its action in the audit log */
    unsigned flags;
};

/* A place among the routes of all modules. Start with only `wiring` set. */
struct api_cursor {
    const struct module_wiring *wiring;
    size_t module;
    const struct api_route *route;
};

/* Moves to the next route; false after the last. */
bool api_next_route(struct api_cursor *cursor);

struct api_call {
    const struct module_wiring *wiring;
    void *module; /* the state of the module whose route it is */
    struct broker *broker;
    struct http_request *request;
    struct identity *caller;
    char *id;          /* the path's "{id}", decoded; or NULL */
    json_t *arguments; /* an object: the members of a POST's body, or else the query's parameters */

    /* The handler's, and released with the call. */
    char *object; /* what the audit log says the action was done to; by default `id` */
    struct resource *resource;
    struct message *message;
    void *state; /* for free() */
    void (*cleanup)(struct api_call *call);

    /* For the one operation of the core that it waits for. Each starts with its completion. */
    union {
        struct completion completion;
        struct resource_result changed;
        struct message_result current;
        struct report report;
        struct dead_letters letters;
        struct publication publication;
        struct pull pull;
    } wait;

    /* Its own. */
    const struct api_route *route;
    api_step *next;
    void (*work)(struct api_call *call);
    struct job job;
};

/* For struct http_route, whose context is the wiring. */
void api_handle(struct http_request *request, void *context);
void api_refuse_request(struct http_request *request, int status, const struct error *error, void *context);

/* Clears `wait`, for one operation. After its success `next` runs; its failure refuses the call. */
void api_await(struct api_call *call, api_step *next);

/* Runs `work` on the pool, and then `next`. */
void api_offload(struct api_call *call, void (*work)(struct api_call *call), api_step *next);

/* Each ends the call. The first three return true, for a step to return. */
bool api_reply_take(struct api_call *call, int status, json_t *body);
bool api_reply_bytes(struct api_call *call, const char *content_type, const void *data, size_t size);
bool api_reply_nothing(struct api_call *call, struct error *error); /* a step: 204 */
void api_refuse(struct api_call *call, const struct error *error);
