#include "wsnctl/session.h"

#include "auth/secret.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/prefixes.h"
#include "soap/security/security.h"
#include "wsn/paths.h"
#include "wsnctl/input.h"
#include "wsnctl/output.h"
#include "xml/document.h"
#include "xml/times.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#define DEFAULT_URL "http://127.0.0.1:8420"

enum {
    DEFAULT_TIMEOUT = 30000,
    MAX_REPLY_SIZE = 1024 * 1024 * 1024,
    MAX_REPLY_NODES = 20 * 1000 * 1000,
    MAX_REPLY_DEPTH = 512,
    MAX_QUOTED_SIZE = 300
};

const struct flag common_flags[] = {
    {"--url", "URL", "The broker, without /wsn (WSND_URL; default " DEFAULT_URL ")", false},
    {"--json", NULL, "Print JSON, one value on each line", false},
    {"--ns", "PREFIX=URI", "Declare a prefix that the broker's topics do not", true},
    {"--config", "FILE", "Take [namespaces], and the default URL, from a wsnd.ini (WSND_CONFIG)", false},
    {"--user", "NAME", "Log in (WSND_USER); the password is WSND_PASSWORD, or is asked for", false},
    {"--password-file", "FILE", "Read the password from this file (WSND_PASSWORD_FILE)", false},
    {"--ca", "FILE", "Trust these authorities for https, not the system's (WSND_CA)", false},
    {"--cert", "FILE", "Show this client certificate (WSND_CERT)", false},
    {"--key", "FILE", "Its key, if that is in another file (WSND_KEY)", false},
    {"--sign", "FILE", "Sign SOAP requests with this certificate (WSND_SIGN)", false},
    {"--sign-key", "FILE", "Its key, if that is in another file (WSND_SIGN_KEY)", false},
    {"--trust", "FILE", "Take only SOAP replies that are signed under these authorities (WSND_TRUST)", false},
    {"--request-timeout", "DURATION", "How long to wait for each reply (default 30s)", false},
    {"--soap", "VERSION", "Speak SOAP 1.1 (the default) or 1.2", false},
    {"--standard", "NAME", "Speak WS-Notification 1.3 (the default), 2004 or ibm", false},
    {"--help", NULL, "Print help", false},
    {"--version", NULL, "Print the version", false},
    {0},
};

static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct session_signals {
    uv_signal_t handles[COUNT_OF(caught_signals)];
};

static const char *option(const struct session *session, const char *flag, const char *variable)
{
    const char *value = arguments_value(session->arguments, flag);
    if (!value)
        value = getenv(variable);
    return value && *value ? value : NULL;
}

static char *url_of_config(const struct settings *settings)
{
    if (settings->server_public_url)
        return text_duplicate(settings->server_public_url);
    const char *address = settings->server_listen;
    const char *port = strrchr(address, ':');
    bool is_everywhere =
        port && (port == address || text_starts(address, "0.0.0.0:") || text_starts(address, "[::]:"));
    return text_format("%s://%s%s", settings->tls_certificate ? "https" : "http",
                       is_everywhere ? "localhost" : "", is_everywhere ? port : address);
}

static bool read_config(struct session *session, struct error *error)
{
    const char *path = option(session, "--config", "WSND_CONFIG");
    if (!path)
        return true;
    struct config *config = config_new();
    bool loaded = config_load(config, path, error) && config_read_environment(config, environ, error);
    if (loaded) {
        session->namespaces = prefixes_configured(config);
        session->url = url_of_config(config->settings);
    }
    config_free(config);
    return loaded;
}

static bool read_namespaces(struct session *session, struct error *error)
{
    const char *binding;
    for (size_t cursor = 0; (binding = arguments_next(session->arguments, "--ns", &cursor));) {
        const char *equals = strchr(binding, '=');
        if (!equals)
            return error_set(error, ERROR_INVALID, "--ns needs PREFIX=URI, such as m=urn:example:market");
        char *prefix = text_trimmed(binding, (size_t)(equals - binding));
        char *uri = text_trimmed(equals + 1, strlen(equals + 1));
        bool sound = namespaces_check_binding(prefix, uri, error);
        if (sound) {
            struct namespaces *more = namespaces_with(session->namespaces, prefix, uri);
            namespaces_unref(session->namespaces);
            session->namespaces = more;
        }
        free(prefix);
        free(uri);
        if (!sound)
            return error_prefix(error, "--ns: ");
    }
    return true;
}

static void cut_suffix(char *text, const char *suffix)
{
    while (text_ends(text, suffix))
        text[strlen(text) - strlen(suffix)] = '\0';
}

static bool read_url(struct session *session, struct error *error)
{
    const char *given = option(session, "--url", "WSND_URL");
    if (!given)
        given = session->url ? session->url : DEFAULT_URL;
    char *trimmed = text_trimmed(given, strlen(given));
    free(session->url);
    session->url = text_format("%s%s", strstr(trimmed, "://") ? "" : "http://", trimmed);
    free(trimmed);
    cut_suffix(session->url, "/");
    cut_suffix(session->url, WSN_PATH);
    session->endpoint = text_format("%s" WSN_PATH, session->url);

    struct url *url = url_parse(session->endpoint, error);
    if (!url)
        return error_prefix(error, "the broker's URL: ");
    bool has_credentials = url->user != NULL;
    url_free(url);
    return !has_credentials || error_set(error, ERROR_INVALID,
                                         "the broker's URL may not hold credentials; use --user, with "
                                         "--password-file or WSND_PASSWORD");
}

static bool read_credentials(struct session *session, struct error *error)
{
    const char *user = option(session, "--user", "WSND_USER");
    const char *path = option(session, "--password-file", "WSND_PASSWORD_FILE");
    if (!user)
        return !arguments_have(session->arguments, "--password-file") ||
               error_set(error, ERROR_INVALID, "--password-file needs --user too");
    if (strchr(user, ':'))
        return error_set(error, ERROR_INVALID,
                         "--user takes only a name; give the password by --password-file or WSND_PASSWORD");

    if (path)
        session->password = input_password_file(path, error);
    else if (getenv("WSND_PASSWORD"))
        session->password = text_duplicate(getenv("WSND_PASSWORD"));
    else if (input_is_terminal())
        session->password = input_ask_password("Password: ", error);
    else
        error_set(error, ERROR_UNAUTHENTICATED, "--user needs --password-file or WSND_PASSWORD");
    session->request.user = user;
    session->request.password = session->password;
    return session->password != NULL;
}

static bool read_versions(struct session *session, struct error *error)
{
    const char *soap = arguments_value(session->arguments, "--soap");
    const char *standard = arguments_value(session->arguments, "--standard");
    if (soap && !envelope_version_find(soap, &session->request.envelope))
        return error_set(error, ERROR_INVALID, "--soap is 1.1 or 1.2");
    session->request.version = standard ? wsn_version_named(standard) : WSN_1_3;
    if (!session->request.version)
        return error_set(error, ERROR_INVALID, "--standard is 1.3, 2004 or ibm");
    session->target.version = session->request.version->addressing;
    return true;
}

static bool open_network(struct session *session, struct error *error)
{
    const struct tls_files files = {.certificate = option(session, "--cert", "WSND_CERT"),
                                    .key = option(session, "--key", "WSND_KEY"),
                                    .ca = option(session, "--ca", "WSND_CA")};
    struct client_request *request = &session->request;
    if (!(request->tls = tls_client_new(&files, error)) || !(session->reactor = reactor_new(1, error)))
        return false;
    session->action_memo = ACTION_FORM_USUAL; /* so only a fault about the action repeats a call */
    request->action_memo = &session->action_memo;
    request->loop = reactor_loop(session->reactor, 0);
    request->http = http_client_new(session->reactor, session->settings, NULL, request->tls, error);
    return request->http != NULL;
}

static bool set_up_signatures(struct session *session, struct error *error)
{
    struct settings settings = *session->settings;
    settings.wss_certificate = (char *)option(session, "--sign", "WSND_SIGN");
    settings.wss_key = (char *)option(session, "--sign-key", "WSND_SIGN_KEY");
    settings.wss_trust = (char *)option(session, "--trust", "WSND_TRUST");
    settings.wss_require_signature = settings.wss_trust != NULL;
    settings.wss_unchecked = settings.wss_trust ? SECURITY_REFUSE_UNCHECKED : SECURITY_ACCEPT_UNCHECKED;
    if (settings.wss_key && !settings.wss_certificate)
        return error_set(error, ERROR_INVALID, "--sign-key needs --sign");
    if (!settings.wss_certificate && !settings.wss_trust)
        return true;

    xml_library_init();
    session->signing_wiring = (struct module_wiring){
        .clock = &system_clock, .metrics = &session->signing_metrics, .pool = pool_new(0)};
    session->request.sign = settings.wss_certificate != NULL;
    session->request.security = security_new(&session->signing_wiring, &settings, error);
    return session->request.security != NULL;
}

/* A refusal that is not SOAP, as from the wrong path or port, gives its cause as a line of text. */
static void quote_plain_refusal(struct client_reply *reply)
{
    const struct http_response *http = reply->http;
    if (reply->outcome != CLIENT_BAD_REPLY || http->status < 400)
        return;
    const char *type = http_header_find(http->headers, http->header_count, "Content-Type");
    if (!type || !text_starts(type, "text/plain") || http->body_size == 0 ||
        http->body_size > MAX_QUOTED_SIZE)
        return;
    char *cause = text_trimmed(http->body, http->body_size);
    const struct error plain = reply->error;
    error_set(&reply->error, plain.code, "%s: %s", plain.text, cause);
    free(cause);
}

static void on_reply(struct client_reply *reply, void *context)
{
    struct session *session = context;
    quote_plain_refusal(reply);
    session->reply = client_reply_keep(reply);
    session->awake = true;
}

bool session_init(struct session *session, const struct arguments *arguments, struct error *error)
{
    *session = (struct session){
        .arguments = arguments,
        .json = arguments_have(arguments, "--json"),
        .settings = settings_new(),
        .request = {.to = &session->target,
                    .done = on_reply,
                    .context = session,
                    .trusted = true,
                    .timeout = DEFAULT_TIMEOUT,
                    .max_reply_size = MAX_REPLY_SIZE,
                    .scan = {.max_nodes = MAX_REPLY_NODES, .max_depth = MAX_REPLY_DEPTH}},
    };
    if (arguments->command->offline)
        return true;
    return read_config(session, error) && read_namespaces(session, error) && read_url(session, error) &&
           read_versions(session, error) &&
           arguments_duration(arguments, "--request-timeout", &session->request.timeout, error) &&
           read_credentials(session, error) && set_up_signatures(session, error) &&
           open_network(session, error);
}

void session_fini(struct session *session)
{
    for (size_t i = 0; session->signals && i < COUNT_OF(caught_signals); i++)
        uv_close((uv_handle_t *)&session->signals->handles[i], NULL);
    http_client_free(session->request.http);
    if (session->reactor)
        reactor_free(session->reactor);
    free(session->signals);
    security_free(session->request.security);
    pool_free(session->signing_wiring.pool);
    tls_free(session->request.tls);
    settings_free(session->settings);
    secret_free(session->password);
    namespaces_unref(session->namespaces);
    reference_fini(&session->target);
    free(session->endpoint);
    free(session->url);
}

const struct client_request *session_request(struct session *session, const char *address)
{
    free(session->target.address);
    session->target.address = text_duplicate(address ? address : session->endpoint);
    return &session->request;
}

bool session_advise(const struct session *session, bool unreachable, struct error *error)
{
    const struct error cause = *error;
    bool is_elsewhere = session->target.address && !text_starts(session->target.address, session->url);
    if (unreachable && cause.code == ERROR_UNAVAILABLE && is_elsewhere)
        return error_set(error, cause.code, "%s (to reach a resource through --url, give only its ID)",
                         cause.text);
    if (unreachable && cause.code == ERROR_UNAVAILABLE)
        return error_set(error, cause.code, "%s (--url or WSND_URL says where the broker is%s)", cause.text,
                         text_starts(session->url, "https:") ? ", and --ca whom to trust" : "");
    if (cause.code == ERROR_UNAUTHENTICATED && !session->request.user)
        return error_set(error, cause.code, "%s (give --user, with --password-file or WSND_PASSWORD)",
                         cause.text);
    return false;
}

/* Both times are by the broker's clock. */
static int64_t longest_lease_of(const struct xml_element *fault)
{
    const char *from = xml_child_text(fault, NULL, "Timestamp");
    const char *until = xml_child_text(fault, NULL, "MaximumTime");
    int64_t start;
    int64_t end;
    struct error unheeded;
    return from && until && xsd_parse_time(from, &start, &unheeded) && xsd_parse_time(until, &end, &unheeded)
               ? end - start
               : 0;
}

struct client_reply *session_wait(struct session *session, struct client_call *call, struct error *error)
{
    session->reply = NULL;
    session->awake = false;
    session->longest_lease = 0;
    reactor_run(session->reactor, &session->awake, TIME_NEVER);
    struct client_reply *reply = session->reply;
    if (!reply) {
        client_cancel(call);
        error_set(error, ERROR_UNAVAILABLE, "interrupted");
        return NULL;
    }
    if (reply->outcome == CLIENT_SUCCESS)
        return reply;

    *error = reply->error;
    session->longest_lease = longest_lease_of(reply->fault.detail);
    if (text_equal(reply->fault_name, "NoCurrentMessageOnTopicFault") ||
        text_equal(reply->fault_name, "InvalidResourcePropertyQNameFault"))
        error->code = ERROR_NOT_FOUND;
    session_advise(session, reply->outcome == CLIENT_UNREACHABLE, error);
    client_reply_free(reply);
    return NULL;
}

bool session_confirm(struct session *session, struct client_call *call, struct error *error)
{
    struct client_reply *reply = session_wait(session, call, error);
    bool done = reply != NULL;
    client_reply_free(reply);
    return done;
}

char *session_create(struct session *session, struct client_call *call, char **termination,
                     struct error *error)
{
    struct client_reply *reply = session_wait(session, call, error);
    struct reference reference;
    char *address = NULL;
    if (reply && client_read_reference(reply, &reference, error)) {
        address = text_duplicate(reference.address);
        if (termination)
            *termination = text_duplicate(client_read_termination(reply));
        reference_fini(&reference);
    }
    client_reply_free(reply);
    return address;
}

char *session_address(const struct session *session, const char *word, const char *path)
{
    char *trimmed = text_trimmed(word, strlen(word));
    if (strstr(trimmed, "://"))
        return trimmed;
    char *address = text_format("%s%s%s", session->url, strchr(trimmed, '/') ? WSN_PATH "/" : path, trimmed);
    free(trimmed);
    return address;
}

bool session_apply(struct session *session, const char *path,
                   struct client_call *(*operation)(const struct client_request *request),
                   struct error *error)
{
    bool all_done = true;
    for (const char *const *word = session->arguments->words; *word; word++) {
        char *address = session_address(session, *word, path);
        struct error failure;
        if (!session_confirm(session, operation(session_request(session, address)), &failure)) {
            if (!all_done)
                output_notice("%s", error->text);
            *error = failure;
            if (session->arguments->word_count > 1)
                error_prefix(error, "%s: ", *word);
            all_done = false;
        }
        free(address);
    }
    return all_done;
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    struct session *session = handle->data;
    session->interrupted = session->awake = true;
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        uv_signal_stop(&session->signals->handles[i]);
}

void session_catch_signals(struct session *session)
{
    session->signals = memory_new(sizeof *session->signals);
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        uv_signal_t *handle = &session->signals->handles[i];
        uv_signal_init(reactor_uv_loop(session->request.loop), handle);
        handle->data = session;

        struct sigaction inherited;
        sigaction(caught_signals[i], NULL, &inherited);
        if (caught_signals[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(handle, on_signal, caught_signals[i]);
    }
}

void session_sleep(struct session *session, int64_t duration)
{
    if (!session->interrupted)
        reactor_run(session->reactor, &session->interrupted, duration);
}
