/* One [camera NAME]: its configuration, and the records that all nodes share about it.
 * It does not change once made, so any thread may read it. */
#pragma once

#include "frontend/module.h"
#include "xml/scan.h"

/* Each is JSON under the camera's name. The ledger has records of its own. */
#define RECORD_CAMERA_PROFILE "camera_profile"           /* "media" (an address), "topics" (XML), "offset" */
#define RECORD_CAMERA_SUBSCRIPTION "camera_subscription" /* "reference", and for pushes "key" */
#define RECORD_CAMERA_LOSS "camera_loss" /* "cause": of an event lost on a node that does not drive it */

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
    bool push;
    bool can_push; /* there is an address that the camera can be told */
    bool drop_repeats;
    bool rewrite_addresses;
    bool tls;
    int64_t lease;
    int64_t patience;
    int64_t auto_off; /* 0 for never */
    int64_t login_pause;

    /* The module sets these. */
    const struct module_wiring *wiring;
    struct loop *loop; /* of its driver, ledger and status */
    struct namespaces *assumed;
    struct tls *trust; /* for calls to it */
    struct camera_login *signer;
    struct status *status;
    struct event_publisher *ledger;
    const char *port_url; /* NULL without `listen` */
};

/* Reads the password file, so it blocks. Errors name the file and line. */
struct camera *camera_read(const struct section *section, const struct settings *settings,
                           struct error *error);
void camera_free(struct camera *camera);

/* But for the password, which can change while it runs. */
bool camera_equal(const struct camera *left, const struct camera *right);

/* An empty object if there is no such record. The caller releases it. `version` may be NULL. */
json_t *camera_record(const struct camera *camera, const char *kind, uint64_t *version);

/* `completion` may be NULL. */
void camera_save_take(const struct camera *camera, const char *kind, json_t *record,
                      struct completion *completion);

/* For what the camera sends. */
struct xml_scan_options camera_scan_options(const struct camera *camera);
