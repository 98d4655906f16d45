#include "wsnd/daemon.h"

#include "auth/access.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "core/publish.h"
#include "store/store.h"
#include "wsnd/declared_keeper.h"
#include "wsnd/modules.h"
#include "wsnd/snapshot.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    FEWEST_POOL_THREADS = 2, /* so that a password hash leaves room for a large Notify */
    MOST_POOL_THREADS = 8
};

struct daemon {
    struct module_wiring parts;
    struct metrics metrics;
    struct loop **loops;
    struct store *store;
    struct declared_keeper *declared;
};

struct nonce_claim {
    struct completion completion;
    void (*done)(void *argument, const struct error *error);
    void *argument;
};

static void nonce_claimed(struct completion *completion)
{
    struct nonce_claim *claim = CONTAINER_OF(completion, struct nonce_claim, completion);

    claim->done(claim->argument, completion_failed(completion) ? &completion->error : NULL);
    free(claim);
}

static void claim_nonce(void *context, struct loop *loop, const char *key, int64_t expires,
                        void (*done)(void *argument, const struct error *error), void *argument)
{
    struct daemon *daemon = context;
    struct nonce_claim *claim = memory_new(sizeof *claim);

    *claim = (struct nonce_claim){{.loop = loop, .done = nonce_claimed}, done, argument};
    broker_claim(daemon->parts.broker, key, expires, &claim->completion);
}

static bool is_configuration(const char *owner)
{
    return owner && text_starts(owner, DECLARED_OWNER);
}

static bool may_see(void *auth, const char *owner, const char *topic)
{
    return is_configuration(owner) || auth_allows(auth, owner, GRANT_SUBSCRIBE, topic);
}

static bool may_read(void *auth, const char *owner, const struct message *message)
{
    return is_configuration(owner) ||
           auth_may_read(auth, owner, message->parts.topic, message_own_text(&message->parts, HEADER_CAMERA));
}

static void audit_published(void *auth, const struct publication *publication, const struct message *message)
{
    if (!auth_audits_messages(auth))
        return;

    const char *camera = message_own_text(&message->parts, HEADER_CAMERA);
    char *via = camera ? text_format("camera %s", camera)
                       : text_duplicate(publication->system ? "broker" : publication->via);

    auth_audit_message(auth, publication->publisher, "publish", message, via);
    free(via);
}

static void audit_received(void *auth, const struct resource *reader, const struct message *message)
{
    if (!auth_audits_messages(auth))
        return;

    char *via = text_format("%s %s", resource_noun(reader->kind), reader->id);

    auth_audit_message(auth, reader->owner, "receive", message, via);
    free(via);
}

static bool create_threads(struct daemon *daemon, struct error *error)
{
    struct module_wiring *parts = &daemon->parts;

    parts->reactor = reactor_new((size_t)parts->settings->server_threads, error);
    if (!parts->reactor)
        return false;
    size_t count = reactor_loop_count(parts->reactor);
    daemon->loops = memory_array(count, sizeof(struct loop *));
    for (size_t i = 0; i < count; i++)
        daemon->loops[i] = reactor_loop(parts->reactor, i);
    parts->pool = pool_new(MIN(MAX(count, FEWEST_POOL_THREADS), MOST_POOL_THREADS));
    return true;
}

static bool create_network(struct daemon *daemon, struct snapshot *snapshot, struct error *error)
{
    struct module_wiring *parts = &daemon->parts;
    const struct settings *settings = parts->settings;

    parts->tls = snapshot->server_tls;
    parts->client_tls = snapshot->client_tls;
    snapshot->server_tls = snapshot->client_tls = NULL;
    revocations_install_take(snapshot->revocations);
    snapshot->revocations = NULL;
    parts->server = http_server_new(parts->reactor, settings, parts->metrics);
    parts->listener = http_server_listen(parts->server, settings->server_listen, parts->tls, error);
    if (!parts->listener)
        return false;
    parts->egress = egress_new(settings->egress_allow, http_listener_is_loopback(parts->listener), error);
    if (!parts->egress)
        return false;
    parts->client = http_client_new(parts->reactor, settings, parts->egress, parts->client_tls, error);
    return parts->client != NULL;
}

static bool create_broker(struct daemon *daemon, struct snapshot *snapshot, struct error *error)
{
    struct module_wiring *parts = &daemon->parts;
    struct auth_wiring auth_wiring = {parts->clock, parts->metrics, parts->pool, {claim_nonce, daemon}};

    parts->auth = auth_new_take(&auth_wiring, snapshot->roles, error);
    snapshot->roles = NULL;
    daemon->store = parts->auth ? store_open(parts->settings, parts->clock, parts->metrics, error) : NULL;
    if (!daemon->store)
        return false;

    struct broker_wiring broker_wiring = {
        .settings = parts->settings,
        .clock = parts->clock,
        .metrics = parts->metrics,
        .store = daemon->store,
        .pool = parts->pool,
        .loops = daemon->loops,
        .loop_count = reactor_loop_count(parts->reactor),
        .has_users = auth_has_users(parts->auth),
        .may_read = may_read,
        .may_see = may_see,
        .published = audit_published,
        .received = audit_received,
        .context = parts->auth,
    };
    parts->broker = broker_new_take(&broker_wiring, snapshot->definitions);
    snapshot->definitions = NULL;
    parts->prefixes = prefixes_new(parts->broker, parts->config);
    return true;
}

static bool create_modules(struct daemon *daemon, struct error *error)
{
    struct module_wiring *parts = &daemon->parts;

    for (size_t i = 0; modules[i]; i++) {
        void *state = modules[i]->create(parts, error);

        if (!state)
            return false;
        parts->modules = memory_resize(parts->modules, i + 1, sizeof *parts->modules);
        parts->modules[parts->module_count++] = (struct module_instance){modules[i], state};
    }
    return true;
}

/* The loops are not running. Any part may be missing. */
static void daemon_free(struct daemon *daemon)
{
    struct module_wiring *parts = &daemon->parts;

    pool_free(parts->pool);
    for (size_t i = parts->module_count; i-- > 0;)
        if (modules[i]->destroy)
            modules[i]->destroy(parts->modules[i].state);
    declared_keeper_free(daemon->declared);
    broker_free(parts->broker);
    store_free(daemon->store);
    http_client_free(parts->client);
    http_server_free(parts->server);
    auth_free(parts->auth);
    reactor_free(parts->reactor);
    egress_free(parts->egress);
    tls_free(parts->tls);
    tls_free(parts->client_tls);
    revocations_install_take(NULL);
    prefixes_free(parts->prefixes);
    free(parts->modules);
    free(daemon->loops);
    free(daemon);
}

/* From when the modules have stopped, or never started. */
static void stop_broker(struct daemon *daemon, int64_t timeout)
{
    declared_keeper_stop(daemon->declared);
    broker_stop(daemon->parts.broker, timeout);
    pool_stop(daemon->parts.pool);
    reactor_stop(daemon->parts.reactor);
    daemon_free(daemon);
}

/* The port is bound before the store is opened, so that a port in use leaves no data folder behind. */
struct daemon *daemon_start(const struct config *config, struct error *error)
{
    struct daemon *daemon = memory_new(sizeof *daemon);
    struct module_wiring *parts = &daemon->parts;
    struct snapshot snapshot;

    parts->config = config;
    parts->settings = config->settings;
    parts->clock = &system_clock;
    parts->metrics = &daemon->metrics;
    bool created = snapshot_load(&snapshot, config, config->settings, error) &&
                   create_threads(daemon, error) && create_network(daemon, &snapshot, error) &&
                   create_broker(daemon, &snapshot, error) && create_modules(daemon, error) &&
                   broker_start(parts->broker, error);
    if (!created) {
        snapshot_fini(&snapshot);
        daemon_free(daemon);
        return NULL;
    }

    reactor_start(parts->reactor);
    daemon->declared = declared_keeper_new(parts);
    bool declared = declared_keeper_make(daemon->declared, snapshot.declarations, error);
    snapshot_fini(&snapshot);
    if (!declared) {
        broker_drain(parts->broker);
        stop_broker(daemon, 0);
        return NULL;
    }
    declared_keeper_prune(daemon->declared);
    prefixes_complete_stored(parts->prefixes, daemon->loops[0]);
    for (size_t i = 0; modules[i]; i++)
        if (modules[i]->start)
            modules[i]->start(parts->modules[i].state);
    http_listener_start(parts->listener);
    log_info("wsnd %s (%s) listening on %s/wsn", PACKAGE_VERSION, parts->settings->server_name,
             http_listener_url(parts->listener));
    return daemon;
}

static void report_what_needs_a_restart(const struct settings *running, const struct settings *fresh)
{
    for (const struct setting *row = setting_table; !row->named; row++) {
        struct setting_value before = setting_fetch(row, running);
        struct setting_value after = setting_fetch(row, fresh);

        if (!row->reloads && (before.number != after.number || !text_equal(before.text, after.text)))
            log_warning("%s.%s has changed, which takes effect at the next restart", row->section, row->key);
    }
}

/* The audit log may fail to open, so the roles go first; nothing after it can fail. */
static bool apply_snapshot(struct daemon *daemon, struct snapshot *snapshot, struct error *error)
{
    struct roles *roles = snapshot->roles;

    snapshot->roles = NULL;
    if (!auth_reload_take(daemon->parts.auth, roles, error))
        return false;
    if (snapshot->server_tls)
        tls_replace_take(daemon->parts.tls, snapshot->server_tls);
    tls_replace_take(daemon->parts.client_tls, snapshot->client_tls);
    revocations_install_take(snapshot->revocations);
    broker_reload_take(daemon->parts.broker, snapshot->definitions);
    declared_keeper_make(daemon->declared, snapshot->declarations, NULL);
    *snapshot = (struct snapshot){.declarations = snapshot->declarations};
    return true;
}

bool daemon_reload(struct daemon *daemon, const struct config *config, struct error *error)
{
    struct snapshot snapshot;
    bool applied = snapshot_load(&snapshot, config, daemon->parts.settings, error) &&
                   apply_snapshot(daemon, &snapshot, error);

    snapshot_fini(&snapshot);
    if (!applied)
        return false;
    prefixes_reload(daemon->parts.prefixes, config);
    prefixes_complete_stored(daemon->parts.prefixes, daemon->loops[0]);
    for (size_t i = 0; modules[i]; i++)
        if (modules[i]->reload)
            modules[i]->reload(daemon->parts.modules[i].state, config);
    declared_keeper_prune(daemon->declared);
    report_what_needs_a_restart(daemon->parts.settings, config->settings);
    return true;
}

static int64_t time_left(const struct daemon *daemon, int64_t deadline)
{
    int64_t now = clock_steady(daemon->parts.clock);

    return now < deadline ? deadline - now : 0;
}

void daemon_stop(struct daemon *daemon)
{
    struct module_wiring *parts = &daemon->parts;
    int64_t deadline = clock_steady(parts->clock) + parts->settings->server_shutdown_timeout;

    broker_drain(parts->broker);
    if (!http_server_drain(parts->server, time_left(daemon, deadline)))
        log_warning("server.shutdown_timeout has passed; some requests were cut off unanswered");
    auth_stop(parts->auth);
    for (size_t i = parts->module_count; i-- > 0;)
        if (modules[i]->stop)
            modules[i]->stop(parts->modules[i].state, time_left(daemon, deadline));
    stop_broker(daemon, time_left(daemon, deadline));
}
