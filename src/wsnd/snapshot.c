#include "wsnd/snapshot.h"

#include "auth/origin.h"
#include "net/admission.h"
#include "wsnd/modules.h"

static bool check_namespaces(const struct config *config, struct error *error)
{
    for (size_t i = 0; i < config->namespace_count; i++)
        if (!namespaces_check_binding(config->namespaces[i].prefix, config->namespaces[i].uri, error))
            return error_prefix(error, "[namespaces]: ");
    return true;
}

static bool check_networks(const struct config *config, struct error *error)
{
    const struct settings *settings = config->settings;
    struct egress *egress = egress_new(settings->egress_allow, true, error);

    if (!egress)
        return config_blame(config, "egress.allow", error);
    egress_free(egress);
    if (!admission_check_settings(settings, error))
        return config_blame(config, "limits.proxies", error);
    if (!settings->egress_proxy)
        return true;
    struct url *proxy = http_client_parse_proxy(settings->egress_proxy, error);
    if (!proxy)
        return config_blame(config, "egress.proxy", error);
    url_free(proxy);
    return true;
}

static bool load_server_tls(struct snapshot *snapshot, const struct settings *settings,
                            const struct settings *running, struct error *error)
{
    struct tls_files files = tls_server_files(settings);

    if (!files.certificate != !running->tls_certificate)
        return error_set(error, ERROR_INVALID, "switching the port between HTTP and HTTPS needs a restart");
    if (!files.certificate && (files.key || files.ca || files.require_peer_certificate))
        return error_set(error, ERROR_INVALID, "it is not set, yet other keys of [tls] ask for HTTPS");
    snapshot->server_tls = files.certificate ? tls_server_new(&files, error) : NULL;
    return snapshot->server_tls || !files.certificate;
}

static bool load_tls(struct snapshot *snapshot, const struct config *config, const struct settings *running,
                     struct error *error)
{
    struct tls_files client_files = tls_client_files(config->settings);

    if (!load_server_tls(snapshot, config->settings, running, error))
        return config_blame(config, "tls.certificate", error);
    if (config->settings->tls_crl &&
        !(snapshot->revocations = revocations_load(config->settings->tls_crl, error)))
        return config_blame(config, "tls.crl", error);
    snapshot->client_tls = tls_client_new(&client_files, error);
    return snapshot->client_tls != NULL;
}

bool snapshot_load(struct snapshot *snapshot, const struct config *config, const struct settings *running,
                   struct error *error)
{
    *snapshot = (struct snapshot){0};
    if (!check_namespaces(config, error) || !check_networks(config, error) ||
        !load_tls(snapshot, config, running, error))
        return false;
    if (!origin_check_list(config->settings->auth_origins, error))
        return config_blame(config, "auth.origins", error);
    snapshot->roles = roles_load(config, error);
    if (!snapshot->roles)
        return false;
    if (!module_check_listener(running->server_listen, snapshot->roles, error))
        return config_blame(config, "server.listen", error);
    for (size_t i = 0; modules[i]; i++)
        if (modules[i]->check && !modules[i]->check(config, snapshot->roles, error))
            return false;
    snapshot->definitions = topic_definitions_load(running, error);
    if (!snapshot->definitions)
        return false;
    snapshot->declarations = declarations_new(config, running, snapshot->definitions);
    for (size_t i = 0; modules[i]; i++)
        if (modules[i]->declare && !modules[i]->declare(config, snapshot->declarations, error))
            return false;
    return true;
}

void snapshot_fini(struct snapshot *snapshot)
{
    tls_free(snapshot->server_tls);
    tls_free(snapshot->client_tls);
    revocations_free(snapshot->revocations);
    roles_free(snapshot->roles);
    declarations_free(snapshot->declarations);
    topic_definitions_free(snapshot->definitions);
}
