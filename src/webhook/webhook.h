/* Posts one message to an HTTP address, in a format and with a login. */
#pragma once

#include "frontend/module.h"

/* In the order of the choices of a section's `format`: soap|xml|json. */
enum webhook_format {
    WEBHOOK_SOAP, /* a Notify */
    WEBHOOK_XML,  /* the payload alone */
    WEBHOOK_JSON  /* a CloudEvent */
};

/* An address with its format and login. Immutable and counted, so threads may share it. */
struct webhook;

/* From the keys url, format, token_file, user, password_file, ca, certificate and key, which that kind of
 * section must all have. Blocks to read the files. Errors name the file and line. */
struct webhook *webhook_from_section(const struct section *section, struct error *error);
struct webhook *webhook_ref(struct webhook *webhook);
void webhook_unref(struct webhook *webhook);

struct webhook_post;

struct webhook_request {
    const struct module_wiring *wiring;
    struct loop *loop;
    struct webhook *webhook;
    struct message *message;
    size_t max_reply_size; /* 0 if only the status matters; a longer reply is `truncated` */
    void (*done)(const struct http_response *response, void *context);
    void *context;
};

/* On the request's loop, with delivery.timeout. It holds the webhook and the message meanwhile. `done` runs
 * there exactly once, never inside this call, and ends the post's life. */
struct webhook_post *webhook_post(const struct webhook_request *request);
void webhook_post_cancel(struct webhook_post *post); /* `done` will not be called. Accepts NULL */
bool webhook_post_is_connected(const struct webhook_post *post);

/* Finishes a delivery as a consumer's response calls for: any 2xx accepts it. */
void webhook_finish_delivery(struct delivery *delivery, const struct http_response *response);
