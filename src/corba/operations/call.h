/* One request, from its arrival to its answer. It belongs to the request's loop.
 *
 * Before a handler runs, the caller has logged in, the object has been found, and the caller may use it. The
 * handler reads its arguments, notes its changes in `change`, and writes its results. Nothing is committed if
 * the arguments turn out to be malformed, and the results are sent after the commit. If the commit meets a
 * conflict, the handler runs again from the start, on the objects as they are then. */
#pragma once

#include "auth/access.h"
#include "corba/model/change.h"
#include "corba/operations/interfaces.h"
#include "giop/server.h"

struct corba_call;

/* True: commit and answer, unless it has called corba_call_wait(). False: it has raised or refused, or
 * reading has failed. */
typedef bool corba_handler(struct corba_call *call);

enum {
    /* It leaves the object as it is, so on the factory, a channel or a default admin it is for any caller. */
    OPERATION_OPEN = 1,
    OPERATION_EVENTS = 2 /* its arguments hold events, and so may be large */
};

struct corba_operation {
    const char *name;
    uint64_t interfaces; /* an object needs one of them */
    corba_handler *handle;
    unsigned flags;
    int variant; /* for a handler of several operations */
};

/* NULL if such an object has none of that name. */
const struct corba_operation *corba_operation_find(uint64_t interfaces, const char *name);

struct corba_call {
    const struct corba_service *service;
    struct giop_request *request;
    struct cdr_reader *in;
    struct cdr_writer *out;
    struct identity *caller;
    struct corba_object *object;
    bool facet;
    uint64_t interfaces;
    struct corba_lineage lineage;
    int variant;
    struct corba_change change;
    struct error error;

    /* The handler's. It lasts until the answer, through any number of runs. */
    void *state;
    void (*free_state)(void *state);

    /* Its own. */
    const struct corba_operation *operation;
    struct cdr_reader arguments;
    struct completion completion;
    enum giop_exception exception;
    bool raised;
    bool waits;
    bool synced;
    unsigned conflicts;
};

/* The server's handler, whose context is the service. */
void corba_call_begin(struct giop_request *request, void *context);

/* For a handler that ends later, with one of the next two. Returns true. */
bool corba_call_wait(struct corba_call *call);
void corba_call_end(struct corba_call *call, bool succeeded); /* as the handler would have returned */
void corba_call_run_again(struct corba_call *call);

/* These return false. A user exception, such as "CosEventComm/Disconnected", whose members are then written
 * to `out`; a system exception; and the one that fits the code of `call->error`. */
bool corba_raise(struct corba_call *call, const char *name);
bool corba_refuse(struct corba_call *call, enum giop_exception exception, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool corba_fail(struct corba_call *call);

/* Writes a reference to an object of the call's channel, to a channel or to the factory. Returns true. */
bool corba_return(struct corba_call *call, const json_t *record, bool facet);

/* The same by key; nil if there is no such object. */
bool corba_return_key(struct corba_call *call, const char *key);

/* Writes the numbers of the objects as a sequence, and finishes them. Returns true. */
bool corba_return_numbers(struct corba_call *call, struct corba_objects *objects);

/* Reads a number, and writes a reference to that one of the objects, or raises `missing`. Finishes them. */
bool corba_return_numbered(struct corba_call *call, struct corba_objects *objects, const char *missing);

/* Reads a reference that we will call. It is NULL for nil, which only an `optional` one may be. */
bool corba_read_peer(struct corba_call *call, bool optional, struct ior **peer);

/* Whether the caller may receive from the channel, or else publish to it. Refuses if not. */
bool corba_require_side(struct corba_call *call, bool consumes);

/* The record of the call's own object, to be changed. */
json_t *corba_edit(struct corba_call *call);
