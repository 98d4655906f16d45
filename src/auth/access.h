/* What a user may do. Any thread; nothing here blocks, but for a line written to the audit log.
 *
 * Grants are looked up by name at each call, so a reload takes effect at once. A user name of NULL or "" is
 * the anonymous caller. A topic is a key of topic/key.h; NULL is "no topic", which needs the grant of all. */
#pragma once

#include "auth/auth.h"
#include "topic/expression.h"

/* The user whom callers on the CORBA port act as when they have `corba.role`. No other can have this name. */
#define CORBA_CALLER "corba:caller"

enum grant {
    GRANT_SUBSCRIBE,
    GRANT_PUBLISH,
    GRANT_CREATE,
    GRANT_DELETE,
    GRANT_COUNT
};

bool auth_knows(struct auth *auth, const char *user);

/* Quick, silent questions, for judging each message or listing topics. */
bool auth_allows(struct auth *auth, const char *user, enum grant grant, const char *topic);

/* `camera` names the camera that a message came from, or is NULL. Such a message needs that name under
 * `cameras` as well as its topic under `subscribe`; a role with `cameras` and no `subscribe` gives both. */
bool auth_may_read(struct auth *auth, const char *user, const char *topic, const char *camera);

/* A caller who has logged in, or the anonymous one. Immutable and counted; use it only while its auth lives.
 */
struct identity;

/* For acting in a user's name without a login, as a registration's secret address does. Both may be NULL. */
struct identity *identity_new(struct auth *auth, const char *name, const char *peer);
struct identity *identity_ref(const struct identity *identity);
void identity_unref(struct identity *identity);

const char *identity_name(const struct identity *identity); /* NULL when anonymous; store it as the owner */
const char *identity_account(const struct identity *identity); /* the same, but "" when anonymous */
bool identity_is_admin(const struct identity *identity);

/* Whether its federation stamps are trusted. */
bool identity_may_federate(const struct identity *identity);

/* Whether it may use the services that a camera's port forwards, such as PTZ. */
bool identity_may_control(const struct identity *identity, const char *camera);

/* Whether it is `owner` (NULL: anonymous) or an administrator. */
bool identity_may_manage(const struct identity *identity, const char *owner);

/* These write a refusal to the audit log. It is ERROR_FORBIDDEN, or ERROR_UNAUTHENTICATED for an anonymous
 * caller who could log in. `action` is a constant such as "Renew", and `object` says what it is done to. */
bool identity_require(const struct identity *identity, enum grant grant, const char *topic,
                      struct error *error);
bool identity_require_admin(const struct identity *identity, const char *action, struct error *error);
bool identity_require_camera(const struct identity *identity, const char *camera, struct error *error);
bool identity_require_control(const struct identity *identity, const char *camera, struct error *error);
bool identity_require_owner(const struct identity *identity, const char *owner, const char *action,
                            const char *object, struct error *error);

/* For Subscribe; `expression` is NULL without a topic filter. Refuses one that names a topic that is not
 * granted, or that could never deliver. The rest is for auth_may_read(), message by message. */
bool identity_require_subscribe(const struct identity *identity, const struct topic_expression *expression,
                                struct error *error);

/* The same for RegisterPublisher and the grant to publish. */
bool identity_require_publish_some(const struct identity *identity, const struct topic_expression *expression,
                                   struct error *error);

/* Counts messages against `limits.max_publish_rate`, and their bytes against `limits.max_publish_byte_rate`,
 * for this user on this node. Fails as ERROR_QUOTA, and then charges neither. */
bool identity_charge_publish(const struct identity *identity, size_t count, size_t bytes,
                             struct error *error);

/* Records a change that a caller made, or with `failure` one that was refused; not each publication.
 * `object` may be NULL. A resource's id is a secret, so runs of 32 hexadecimal digits are cut to 8. */
void identity_audit(const struct identity *identity, const char *action, const char *object,
                    const struct error *failure);

/* Under auth.audit_messages, these record that a message was published or received. `via` says by what way,
 * and may be NULL. The core reports all that passes through its queues, so a front end calls only the last,
 * for a message that it looks up and hands out itself. */
struct message;
bool auth_audits_messages(struct auth *auth);
void auth_audit_message(struct auth *auth, const char *user, const char *action,
                        const struct message *message, const char *via);
void identity_audit_receipt(const struct identity *identity, const struct message *message, const char *via);
