#include "auth/access.h"

#include "auth/audit.h"
#include "auth/auth_private.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SECOND INT64_C(1000000000) /* in nanoseconds */

struct identity {
    atomic_size_t references;
    struct auth *auth;
    char *name;
    char *peer;
};

/* Each grant comes from one role, so every question is asked of a user's roles in turn. */
typedef bool role_test(const struct role *role, const void *question);

struct topic_question {
    enum grant grant;
    const char *topic;
};

struct expression_question {
    enum grant grant;
    const struct topic_expression *expression; /* NULL for any message */
};

static const char *own_camera_of(const char *user)
{
    return user && text_starts(user, CAMERA_CALLER) ? user + strlen(CAMERA_CALLER) : NULL;
}

/* An administrator's role passes every test, and is the only one to pass NULL. */
static bool any_role(struct auth *auth, const char *user, role_test *test, const void *question)
{
    if (own_camera_of(user))
        return test && test(&(struct role){.own_camera = own_camera_of(user)}, question);

    const struct account *account = roles_account(auth_enter(auth), user);
    bool found = false;

    for (size_t i = 0; account && !found && i < account->role_count; i++)
        found = account->roles[i]->admin || (test && test(account->roles[i], question));
    auth_leave(auth);
    return found;
}

static bool grants_topic(const struct role *role, const void *pointer)
{
    const struct topic_question *question = pointer;
    const struct topic_expression *topics = role->topics[question->grant];

    if (!question->topic)
        return role->all_topics[question->grant];
    return topics && topic_expression_matches(topics, question->topic);
}

static bool names_camera(const struct role *role, const struct map *names, const char *camera)
{
    return text_equal(role->own_camera, camera) || map_get_text(names, camera) || map_get_text(names, "*");
}

static bool grants_camera(const struct role *role, const void *camera)
{
    return names_camera(role, &role->cameras, camera);
}

static bool grants_control(const struct role *role, const void *camera)
{
    return names_camera(role, &role->control, camera);
}

static bool grants_whole_camera(const struct role *role, const void *camera)
{
    return !role->topics[GRANT_SUBSCRIBE] && grants_camera(role, camera);
}

static bool grants_federation(const struct role *role, const void *unused)
{
    (void)unused;
    return role->federate;
}

static bool grants_some(const struct role *role, const void *pointer)
{
    const struct expression_question *question = pointer;
    const struct topic_expression *granted = role->topics[question->grant];
    const char *topic = question->expression ? topic_expression_key(question->expression) : NULL;

    if (!granted)
        return question->grant == GRANT_SUBSCRIBE && (role->cameras.count || role->own_camera) &&
               !(topic && topic_key_is_system(topic));
    if (topic)
        return topic_expression_matches(granted, topic);
    return !question->expression || topic_expression_overlaps(granted, question->expression);
}

bool auth_knows(struct auth *auth, const char *user)
{
    bool known = roles_account(auth_enter(auth), user) != NULL;

    auth_leave(auth);
    return known;
}

bool auth_allows(struct auth *auth, const char *user, enum grant grant, const char *topic)
{
    return any_role(auth, user, grants_topic, &(struct topic_question){grant, topic});
}

bool auth_may_read(struct auth *auth, const char *user, const char *topic, const char *camera)
{
    if (!camera)
        return auth_allows(auth, user, GRANT_SUBSCRIBE, topic);
    return any_role(auth, user, grants_whole_camera, camera) ||
           (any_role(auth, user, grants_camera, camera) && auth_allows(auth, user, GRANT_SUBSCRIBE, topic));
}

struct identity *identity_new(struct auth *auth, const char *name, const char *peer)
{
    struct identity *identity = memory_new(sizeof *identity);

    atomic_init(&identity->references, 1);
    identity->auth = auth;
    identity->name = text_duplicate(name);
    identity->peer = text_duplicate(peer);
    return identity;
}

struct identity *identity_ref(const struct identity *identity)
{
    struct identity *shared = (struct identity *)identity;

    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void identity_unref(struct identity *identity)
{
    if (!identity || atomic_fetch_sub_explicit(&identity->references, 1, memory_order_acq_rel) != 1)
        return;
    free(identity->name);
    free(identity->peer);
    free(identity);
}

const char *identity_name(const struct identity *identity)
{
    return identity->name;
}

const char *identity_account(const struct identity *identity)
{
    return identity->name ? identity->name : "";
}

bool identity_is_admin(const struct identity *identity)
{
    return any_role(identity->auth, identity->name, NULL, NULL);
}

bool identity_may_federate(const struct identity *identity)
{
    return !auth_has_users(identity->auth) ||
           any_role(identity->auth, identity->name, grants_federation, NULL);
}

/* A user who has been removed, and an anonymous caller who is no longer let in, own nothing. */
static bool is_still_admitted(const struct identity *identity)
{
    struct roles *roles = auth_enter(identity->auth);
    bool admitted = identity->name ? roles_account(roles, identity->name) != NULL
                                   : !roles->has_users || roles->allows_anonymous;

    auth_leave(identity->auth);
    return admitted || own_camera_of(identity->name);
}

bool identity_may_manage(const struct identity *identity, const char *owner)
{
    return (text_equal(identity->name, owner && owner[0] ? owner : NULL) && is_still_admitted(identity)) ||
           identity_is_admin(identity);
}

void identity_audit(const struct identity *identity, const char *action, const char *object,
                    const struct error *failure)
{
    audit_write(identity->auth->audit, &(struct audit_entry){.user = identity->name,
                                                             .peer = identity->peer,
                                                             .action = action,
                                                             .object = object,
                                                             .failure = failure});
}

bool auth_audits_messages(struct auth *auth)
{
    return atomic_load_explicit(&auth->audits_messages, memory_order_relaxed);
}

void auth_audit_message(struct auth *auth, const char *user, const char *action,
                        const struct message *message, const char *via)
{
    if (auth_audits_messages(auth))
        audit_write(auth->audit, &(struct audit_entry){.user = user && *user ? user : NULL,
                                                       .action = action,
                                                       .object = message->parts.topic,
                                                       .message = message->id,
                                                       .via = via});
}

void identity_audit_receipt(const struct identity *identity, const struct message *message, const char *via)
{
    auth_audit_message(identity->auth, identity->name, "receive", message, via);
}

/* `lack` ends a sentence that starts with the caller's name. */
static bool refuse_take(const struct identity *identity, const char *action, const char *object, char *lack,
                        struct error *error)
{
    struct error refusal;

    if (identity->name)
        error_set(&refusal, ERROR_FORBIDDEN, "user \"%s\" %s", identity->name, lack);
    else
        error_set(&refusal, auth_has_users(identity->auth) ? ERROR_UNAUTHENTICATED : ERROR_FORBIDDEN,
                  "a caller without a login %s", lack);
    free(lack);
    metrics_add(identity->auth->wiring.metrics, METRIC_ACCESS_REFUSED, 1);
    identity_audit(identity, action, object, &refusal);
    if (error)
        *error = refusal;
    return false;
}

bool identity_require(const struct identity *identity, enum grant grant, const char *topic,
                      struct error *error)
{
    if (auth_allows(identity->auth, identity->name, grant, topic))
        return true;

    const char *name = grant_name(grant);

    return refuse_take(
        identity, name, topic,
        topic ? text_format("has no role with \"%s\" for the topic %s", name, topic)
              : text_format("has no role with \"%s = //*\", which a message without a topic needs", name),
        error);
}

bool identity_require_admin(const struct identity *identity, const char *action, struct error *error)
{
    return identity_is_admin(identity) ||
           refuse_take(identity, action, NULL,
                       text_format("has no role with \"admin\", which %s needs", action), error);
}

bool identity_require_camera(const struct identity *identity, const char *camera, struct error *error)
{
    return any_role(identity->auth, identity->name, grants_camera, camera) ||
           refuse_take(identity, "camera", camera, text_format("has no role with \"cameras = %s\"", camera),
                       error);
}

bool identity_may_control(const struct identity *identity, const char *camera)
{
    return any_role(identity->auth, identity->name, grants_control, camera);
}

bool identity_require_control(const struct identity *identity, const char *camera, struct error *error)
{
    return identity_may_control(identity, camera) ||
           refuse_take(identity, "control", camera, text_format("has no role with \"control = %s\"", camera),
                       error);
}

bool identity_require_owner(const struct identity *identity, const char *owner, const char *action,
                            const char *object, struct error *error)
{
    return identity_may_manage(identity, owner) ||
           refuse_take(identity, action, object,
                       text_format("is neither the owner nor an administrator, which %s needs", action),
                       error);
}

static bool require_some(const struct identity *identity, enum grant grant,
                         const struct topic_expression *expression, struct error *error)
{
    if (any_role(identity->auth, identity->name, grants_some,
                 &(struct expression_question){grant, expression}))
        return true;

    struct topic_spelling spelling = {0};
    const char *topic = expression ? topic_expression_key(expression) : NULL;

    if (expression && !topic)
        topic_expression_spell(expression, NULL, &spelling);

    const char *topics = topic ? topic : spelling.text;

    refuse_take(
        identity, grant_name(grant), topics,
        text_format("has no role with \"%s\" for %s", grant_name(grant), topics ? topics : "any topic"),
        error);
    topic_spelling_fini(&spelling);
    return false;
}

static bool require_expression(const struct identity *identity, enum grant grant,
                               const struct topic_expression *expression, struct error *error)
{
    bool allowed = require_some(identity, grant, expression, error);
    size_t count = expression ? topic_expression_path_count(expression) : 0;

    for (size_t i = 0; allowed && count > 1 && i < count; i++) {
        struct topic_expression *path = topic_expression_path(expression, i);

        allowed = !topic_expression_key(path) || require_some(identity, grant, path, error);
        topic_expression_unref(path);
    }
    return allowed;
}

bool identity_require_subscribe(const struct identity *identity, const struct topic_expression *expression,
                                struct error *error)
{
    return require_expression(identity, GRANT_SUBSCRIBE, expression, error);
}

bool identity_require_publish_some(const struct identity *identity, const struct topic_expression *expression,
                                   struct error *error)
{
    return require_expression(identity, GRANT_PUBLISH, expression, error);
}

/* A second's worth may come at once. A batch larger than that passes when nothing is owed, and is paid off.
 */
static bool spend(_Atomic int64_t *paid, int64_t cost, int64_t now)
{
    int64_t paid_until = atomic_load(paid);
    int64_t start;

    do {
        start = paid_until > now ? paid_until : now;
        if (cost && start > now && start + cost > now + SECOND)
            return false;
    } while (!atomic_compare_exchange_weak(paid, &paid_until, start + cost));
    return true;
}

static int64_t cost_at(int64_t rate, size_t amount)
{
    return rate ? (int64_t)MIN(amount, UINT32_MAX) * SECOND / rate : 0;
}

static bool spend_rates(const struct roles *roles, struct account *account, size_t count, size_t bytes,
                        int64_t now, struct error *error)
{
    int64_t cost = cost_at(roles->max_publish_rate, count);

    if (!spend(&account->messages_paid_until, cost, now))
        return error_set(
            error, ERROR_QUOTA,
            "more than %lld messages a second (limits.max_publish_rate); slow down and send again",
            (long long)roles->max_publish_rate);
    if (spend(&account->bytes_paid_until, cost_at(roles->max_publish_byte_rate, bytes), now))
        return true;
    atomic_fetch_sub(&account->messages_paid_until, cost);
    return error_set(error, ERROR_QUOTA,
                     "more than %lld bytes a second (limits.max_publish_byte_rate); slow down and send again",
                     (long long)roles->max_publish_byte_rate);
}

bool identity_charge_publish(const struct identity *identity, size_t count, size_t bytes, struct error *error)
{
    struct auth *auth = identity->auth;
    int64_t now = clock_steady(auth->wiring.clock) * (SECOND / 1000);
    struct roles *roles = auth_enter(auth);
    struct account *account = roles_account(roles, identity->name);
    struct error refusal;
    bool within = !account || spend_rates(roles, account, count, bytes, now, &refusal);

    auth_leave(auth);
    if (within)
        return true;
    metrics_add(auth->wiring.metrics, METRIC_PUBLISH_RATE_REFUSED, 1);
    identity_audit(identity, grant_name(GRANT_PUBLISH), NULL, &refusal);
    if (error)
        *error = refusal;
    return false;
}
