/* One camera, from a [camera NAME] section or added to a running broker: its definition, and the records that
 * all nodes share about it. It does not change once it runs, so any thread may read it. */
#pragma once

#include "frontend/camera_view.h"
#include "frontend/module.h"
#include "xml/scan.h"

/* What a camera gathers while it runs, besides what camera_view.h has; camera_removal.c lists them again.
 * Each is JSON under its name. */
#define RECORD_CAMERA_SUBSCRIPTION "camera_subscription" /* "reference", and for pushes "key" */
#define RECORD_CAMERA_LOSS "camera_loss"     /* "cause": of an event lost on a node that does not drive it */
#define RECORD_CAMERA_OUTAGE "camera_outage" /* it is there while the camera is down */
#define RECORD_CAMERA_EVENTS "camera_events" /* see camera_report.h */

/* Before its name, this makes a kind with many records. */
#define RECORD_CAMERA_ANSWERS "camera_answer:"

#define CAMERA_PUSH_PATH "/n" /* short, since some cameras limit the length of the address */

struct camera {
    char *name;
    char *producer; /* the address in its events' ProducerReference */
    char *address;
    struct url *url;
    char *user;     /* this and the next three may be NULL */
    char *password; /* as it was first read; camera_login_password() has the one in use */
    char *listen;
    char *public_url;               /* with no final "/" */
    char pin[TLS_FINGERPRINT_SIZE]; /* "" for none */
    unsigned forward;               /* a bit for each enum onvif_service */
    bool configured;                /* it is in the file, so its host needs no leave of the egress gate */
    bool fail_when_down;
    bool push;
    bool can_push; /* there is an address that the camera can be told */
    bool drop_repeats;
    bool rewrite_addresses;
    bool tls;
    int64_t lease;
    int64_t patience;
    int64_t auto_off; /* 0 for never */
    int64_t login_pause;

    /* Its runner sets these. */
    const struct module_wiring *wiring;
    struct loop *loop; /* of its driver, ledger and status */
    struct namespaces *assumed;
    struct tls *trust; /* for calls to it */
    struct camera_login *signer;
    struct status *status;
    struct event_publisher *ledger;
    char *port_url;     /* NULL without a port */
    char *port_problem; /* why there is none, in spite of `listen` */
};

/* Reads the password file, so it blocks. Errors name the file and line. */
struct camera *camera_read(const struct section *section, struct error *error);

/* From what RECORD_CAMERA holds. */
struct camera *camera_read_added(const char *name, json_t *record, struct error *error);

struct camera *camera_copy(const struct camera *definition); /* of one that does not run */
void camera_free(struct camera *camera);

/* But for the password, which can change while it runs. */
bool camera_equal(const struct camera *left, const struct camera *right);

/* An empty object if there is no such record. The caller releases it. `version` may be NULL. */
json_t *camera_record(const struct camera *camera, const char *kind, uint64_t *version);

/* `completion` may be NULL. */
void camera_save_take(const struct camera *camera, const char *kind, json_t *record,
                      struct completion *completion);

char *camera_producer(const char *name); /* for free() */

/* As the node that drives it last found. */
bool camera_is_down(const struct camera *camera);

/* For what the camera sends. */
struct xml_scan_options camera_scan_options(const struct camera *camera);
