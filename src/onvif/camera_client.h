/* One SOAP call to a camera: to the repaired address, logged in, and once more after a Digest challenge.
 * While logins pause, it fails without reaching the camera. A call stays on the loop that started it. */
#pragma once

#include "onvif/camera.h"
#include "wsn/client/operations.h"

/* Embed it in your own struct. It can be used again once `done` is running. */
struct camera_call {
    const struct camera *camera;
    struct loop *loop;
    const struct reference *to; /* as the camera wrote it; it must outlive the call */
    int64_t offset;             /* of the camera's clock from ours */
    int64_t wait;               /* how long the camera may hold the call */
    int64_t timeout;            /* beyond that; 0 for the usual */
    bool once;                  /* it changes something, so it is not sent again on a broken connection */
    bool anonymous;
    bool subscribed; /* it keeps a working subscription, so no pause holds it, and its success ends one */

    /* Makes the call of wsn/client/client.h; perhaps twice. */
    struct client_call *(*send)(struct camera_call *call, const struct client_request *request);

    /* The sentence of a failure is for the operator. Its code is ERROR_UNAUTHENTICATED for a refused login.
     */
    void (*done)(struct camera_call *call, struct client_reply *reply);

    /* Its own. */
    struct client_call *pending;
    struct timer held;
    int64_t started;
    bool has_turn;
    bool challenged;
    unsigned uncounted; /* refusals */
};

void camera_call_start(struct camera_call *call);
void camera_call_cancel(struct camera_call *call); /* harmless if it is not running */

/* Whether the camera itself said no, other than to the login. */
bool camera_client_refused(const struct client_reply *reply);

/* Whether it said that it has no such operation. */
bool camera_client_unsupported(const struct client_reply *reply);

/* client_begin() for an operation of wsdl/onvif.wsdl. */
struct client_call *camera_client_begin(const struct client_request *request, const char *uri,
                                        const char *name, const char *response);

/* The whole of a `send`: calls a stub with these members of its argument, and returns. Needs soapH.h. */
#define CAMERA_CLIENT_SEND(request, uri, prefix, name, stub, ...)                                            \
    do {                                                                                                     \
        struct client_call *sent = camera_client_begin(request, uri, #name, #name "Response");               \
        soap_send___onvif__##stub(client_writer(sent), "", "", &(struct _##prefix##__##name){__VA_ARGS__});  \
        return client_send(sent);                                                                            \
    } while (0)
