/* WS-Security as [wss] sets it: checks the Security header of what comes in, and signs what goes out.
 * The daemon has one, as a module, and SIGHUP replaces its settings and certificates. Any thread. */
#pragma once

#include "frontend/module.h"
#include "soap/security/signature.h"

#include <sys/uio.h>

struct security;

/* The values of wss.unchecked. */
enum {
    SECURITY_REFUSE_UNCHECKED,
    SECURITY_ACCEPT_UNCHECKED
};

extern const struct module security_module; /* its state is the struct security */

/* `wiring` must outlive it. One that only signs and checks replies needs just the clock, the metrics and the
 * pool. Blocks. */
struct security *security_new(const struct module_wiring *wiring, const struct settings *settings,
                              struct error *error);
void security_free(struct security *security);

/* Whether it has a certificate to sign with. */
bool security_can_sign(struct security *security);

/* envelope_read(), but without the comments of a message whose signature is to be verified: anybody could
 * have put them there. `security` may be NULL. */
bool security_read_envelope(struct security *security, struct envelope *envelope, const char *data,
                            size_t size, const struct xml_scan_options *options, size_t max_size,
                            struct error *error);

/* Whether there is anything to check: a Security header, or the lack of one. It costs next to nothing. */
bool security_applies(struct security *security, const struct envelope *envelope);

/* Zero-initialise it. The caller keeps it until `done`, and then calls security_check_fini(). */
struct security_check {
    const struct http_request *request;
    const struct envelope *envelope;
    bool may_be_unsigned; /* in spite of wss.require_signature */

    /* As in struct signature_rules, with this struct as the context. */
    bool (*must_be_signed)(const struct xml_element *header, const void *check);
    void (*done)(struct security_check *check);
    void *context;

    /* Results. */
    struct security_refusal refusal;
    struct security_header header;
    bool is_signed;       /* and verified, and no replay */
    char *signer_name;    /* the common name, if it has exactly one */
    char *signer_subject; /* as net/subject.h spells it */

    /* Its own. */
    struct security *security;
    struct security_policy *policy;
    struct signature_facts facts;
    int64_t created;
    struct job job;
    struct completion claim;
};

/* On the request's loop, where `done` runs: inside this call, unless there is a signature to verify. A
 * refusal is counted, and goes to the audit log. */
void security_check_request(struct security *security, struct security_check *check);
void security_check_fini(struct security_check *check);

/* The same for the reply to our call `message_id`. A fault may be unsigned. Slow if there is a signature. */
bool security_check_reply(struct security *security, const struct envelope *envelope, const char *message_id,
                          struct error *error);

/* Zero-initialise it. The caller keeps it, and the text, until `done`. */
struct security_signing {
    const struct iovec *parts; /* an envelope of our own, whose first part reaches into the Body */
    size_t part_count;
    enum signed_content content;
    void (*done)(struct security_signing *signing);
    atomic_bool cancelled; /* set it to spare the work; `done` still runs */

    /* The signed envelope is `start`, and then the parts without the first `rest` bytes. */
    struct buffer start; /* the caller's to finish */
    size_t rest;
    struct error error; /* ERROR_INVALID if the content is at fault, ERROR_UNAVAILABLE with no certificate */

    /* Its own. */
    struct security *security;
    struct job job;
};

/* Signs on the pool, where `owner`s take turns, and then runs `done` on `loop`. It may be used again. Each
 * signature is new, so sign again before sending again, or the peer will see a replay. */
void security_sign(struct security *security, const char *owner, struct loop *loop,
                   struct security_signing *signing);
