#include "soap/security/security.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/publish.h"
#include "net/subject.h"
#include "xml/comments.h"

#include <openssl/x509.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPLAY_MARGIN = 60000,  /* a signature is remembered this much longer, since the nodes' clocks differ */
    LARGE_SIZE = 256 * 1024 /* of a message that may take long enough to count as costly */
};

/* The settings and files as read at one moment. Immutable and counted. */
struct security_policy {
    atomic_uint references;
    struct trust *trust;    /* may be NULL */
    struct signing_key own; /* its key may be NULL */
    bool require_timestamp;
    bool allow_sha1;
    bool accept_unchecked;
    int64_t clock_window;
};

struct security {
    const struct module_wiring *wiring;
    atomic_bool require_signature;
    atomic_bool verifies;
    atomic_bool signs;

    pthread_mutex_t lock; /* over `policy` */
    struct security_policy *policy;
};

static void policy_unref(struct security_policy *policy)
{
    if (!policy || atomic_fetch_sub(&policy->references, 1) > 1)
        return;
    trust_free(policy->trust);
    signing_key_fini(&policy->own);
    free(policy);
}

/* The setting that is wrong, or NULL. */
static const char *load_files(struct security_policy *policy, const struct settings *settings,
                              struct error *error)
{
    if (!settings->wss_trust && (settings->wss_signers || settings->wss_require_signature)) {
        error_set(error, ERROR_INVALID, "it needs wss.trust, without which no signature can be checked");
        return settings->wss_signers ? "wss.signers" : "wss.require_signature";
    }
    if (settings->wss_key && !settings->wss_certificate) {
        error_set(error, ERROR_INVALID, "it needs wss.certificate");
        return "wss.key";
    }
    if (settings->wss_trust &&
        !(signature_library_init(error) && (policy->trust = trust_load(settings, error))))
        return "wss.trust";
    if (settings->wss_certificate &&
        !(signature_library_init(error) &&
          signing_key_load(&policy->own, settings->wss_certificate, settings->wss_key, error)))
        return "wss.certificate";
    return NULL;
}

/* `config` is for the place of an error, and may be NULL. */
static struct security_policy *policy_load(const struct settings *settings, const struct config *config,
                                           struct error *error)
{
    struct security_policy *policy = memory_new(sizeof *policy);

    atomic_init(&policy->references, 1);
    policy->require_timestamp = settings->wss_require_timestamp;
    policy->allow_sha1 = settings->wss_allow_sha1;
    policy->accept_unchecked = settings->wss_unchecked == SECURITY_ACCEPT_UNCHECKED;
    policy->clock_window = settings->auth_clock_window;

    const char *wrong = load_files(policy, settings, error);
    if (!wrong)
        return policy;
    if (config)
        config_blame(config, wrong, error);
    policy_unref(policy);
    return NULL;
}

static struct security_policy *current_policy(struct security *security)
{
    pthread_mutex_lock(&security->lock);
    struct security_policy *policy = security->policy;
    atomic_fetch_add(&policy->references, 1);
    pthread_mutex_unlock(&security->lock);
    return policy;
}

static bool apply(struct security *security, const struct settings *settings, struct error *error)
{
    struct security_policy *policy = policy_load(settings, NULL, error);
    if (!policy)
        return false;

    pthread_mutex_lock(&security->lock);
    struct security_policy *old = security->policy;
    security->policy = policy;
    security->require_signature = settings->wss_require_signature;
    security->verifies = policy->trust != NULL;
    security->signs = policy->own.key != NULL;
    pthread_mutex_unlock(&security->lock);
    policy_unref(old);
    return true;
}

struct security *security_new(const struct module_wiring *wiring, const struct settings *settings,
                              struct error *error)
{
    struct security *security = memory_new(sizeof *security);

    security->wiring = wiring;
    pthread_mutex_init(&security->lock, NULL);
    if (apply(security, settings, error))
        return security;
    security_free(security);
    return NULL;
}

void security_free(struct security *security)
{
    if (!security)
        return;
    policy_unref(security->policy);
    pthread_mutex_destroy(&security->lock);
    free(security);
}

bool security_can_sign(struct security *security)
{
    return security->signs;
}

bool security_read_envelope(struct security *security, struct envelope *envelope, const char *data,
                            size_t size, const struct xml_scan_options *options, size_t max_size,
                            struct error *error)
{
    struct security_header header;
    struct security_refusal unheeded;
    struct buffer bare = {0};

    if (!envelope_read(envelope, data, size, options, max_size, error))
        return false;
    if (!security || !security->verifies || !security_header_read(&header, envelope, &unheeded) ||
        !header.signature || !xml_copy_without_comments(&bare, xml_tree_root(envelope->tree)->outer))
        return true;

    struct xml_scan_options again = *options;
    again.content_type = NULL;
    envelope_fini(envelope);
    bool readable = envelope_read(envelope, bare.data, bare.size, &again, max_size, error);
    envelope->unwrapped = bare;
    return readable;
}

bool security_applies(struct security *security, const struct envelope *envelope)
{
    return security->require_signature || envelope_header(envelope, WSSE_NAMESPACE, "Security");
}

static bool check_unchecked(const struct security_check *check, struct security_refusal *refusal)
{
    const struct security_header *header = &check->header;
    bool lacks_trust = header->signature && !check->policy->trust;

    if (!lacks_trust && !header->unchecked)
        return true;
    if (check->policy->accept_unchecked) {
        metrics_add(check->security->wiring->metrics, METRIC_SECURITY_UNCHECKED, 1);
        return true;
    }
    if (lacks_trust)
        return security_refuse(
            refusal, SECURITY_UNSUPPORTED_TOKEN,
            "the message is signed, and the broker has no wss.trust to check that with; set "
            "it, or wss.unchecked = accept");
    return security_refuse(
        refusal, SECURITY_UNSUPPORTED_TOKEN,
        "the Security header holds %.100s in \"%.200s\", which cannot be checked here; leave "
        "it out, or set wss.unchecked = accept",
        header->unchecked->name, header->unchecked->uri);
}

/* All that is quick. */
static bool check_header(struct security *security, struct security_check *check)
{
    struct security_refusal *refusal = &check->refusal;

    check->security = security;
    check->policy = current_policy(security);
    if (!security_header_read(&check->header, check->envelope, refusal) ||
        !security_header_check_time(check->header.timestamp, clock_wall(security->wiring->clock),
                                    check->policy->clock_window, &check->created, refusal))
        return false;
    if (!check->header.signature && security->require_signature && !check->may_be_unsigned)
        return security_refuse(refusal, SECURITY_INVALID,
                               "the message is not signed, and a signature over its Body and a Timestamp is "
                               "required (wss.require_signature)");
    return check_unchecked(check, refusal);
}

static bool has_signature_to_verify(const struct security_check *check)
{
    return check->header.signature && check->policy->trust;
}

static bool verify(struct security_check *check)
{
    const struct module_wiring *wiring = check->security->wiring;
    const struct security_policy *policy = check->policy;
    X509 *signer = trust_find_signer(policy->trust, &check->header, &check->refusal);
    if (!signer)
        return false;

    struct namespaces *prefixes = wiring->prefixes ? prefixes_get(wiring->prefixes) : NULL;
    const struct signature_rules rules = {policy->allow_sha1, policy->require_timestamp, prefixes,
                                          check->must_be_signed, check};
    bool verified =
        signature_verify(check->envelope, &check->header, signer, &rules, &check->facts, &check->refusal);
    if (verified) {
        check->signer_name = subject_common_name(X509_get_subject_name(signer));
        check->signer_subject = subject_spell(X509_get_subject_name(signer));
        metrics_add(wiring->metrics, METRIC_SIGNATURES_VERIFIED, 1);
    }
    namespaces_unref(prefixes);
    X509_free(signer);
    return verified;
}

static void conclude(struct security_check *check)
{
    const struct module_wiring *wiring = check->security->wiring;

    if (check->refusal.fault != SECURITY_NO_FAULT_CODE) {
        struct identity *stranger = identity_new(wiring->auth, NULL, check->request->peer);

        metrics_add(wiring->metrics, METRIC_SECURITY_REFUSED, 1);
        identity_audit(stranger, "WS-Security", check->signer_subject, &check->refusal.error);
        identity_unref(stranger);
    }
    check->done(check);
}

static void on_claimed(struct completion *claim)
{
    struct security_check *check = CONTAINER_OF(claim, struct security_check, claim);

    if (claim->error.code == ERROR_CONFLICT)
        security_refuse(&check->refusal, SECURITY_INVALID,
                        "this signature has been seen before, so the message is a replay; sign each request "
                        "anew, also to try one again");
    else if (completion_failed(claim))
        error_set(&check->refusal.error, ERROR_UNAVAILABLE,
                  "the signature cannot be recorded now; sign the request again, and send it shortly");
    check->is_signed = !completion_failed(claim);
    conclude(check);
}

static size_t without_final_slash(const char *text, size_t size)
{
    return size - (size && text[size - 1] == '/');
}

/* A path below a route names a resource or a topic. At the route itself other operations find their resource
 * by To, but a Notify that was meant for a pull point or a consumer would be published to all. A proxy may
 * have taken steps off the path's front. */
static bool check_address(const struct security_check *check, struct security_refusal *refusal)
{
    const struct http_request *request = check->request;
    const char *to = check->envelope->to;

    if (!check->facts.covers_to || (!without_final_slash(request->rest, strlen(request->rest)) &&
                                    !xml_is(check->envelope->operation, NULL, "Notify")))
        return true;

    size_t to_size = without_final_slash(to, strcspn(to, "?#"));
    size_t size = without_final_slash(request->path, strlen(request->path));
    return (to_size >= size && memcmp(to + to_size - size, request->path, size) == 0) ||
           security_refuse(refusal, SECURITY_FAILED_CHECK,
                           "the signed To header names another address than the one that it was sent to");
}

static void verify_on_pool(struct job *job)
{
    struct security_check *check = CONTAINER_OF(job, struct security_check, job);

    if (verify(check))
        check_address(check, &check->refusal);
}

/* A copy that waited for the pool until the first had been forgotten would pass, so the time is checked
 * again. */
static void on_verified(struct job *job)
{
    struct security_check *check = CONTAINER_OF(job, struct security_check, job);
    const struct module_wiring *wiring = check->security->wiring;
    int64_t now = clock_wall(wiring->clock);
    int64_t window = check->policy->clock_window;

    if (check->refusal.error.code != ERROR_NONE ||
        !security_header_check_time(check->header.timestamp, now, window, &check->created, &check->refusal)) {
        conclude(check);
        return;
    }
    check->claim = (struct completion){.loop = check->request->loop, .done = on_claimed};
    broker_claim(wiring->broker, check->facts.fingerprint,
                 (check->facts.covers_timestamp ? check->created : now) + window + REPLAY_MARGIN,
                 &check->claim);
}

static void submit(const struct security *security, const char *owner, size_t size, struct loop *loop,
                   struct job *job)
{
    (size > LARGE_SIZE ? pool_submit_costly : pool_submit_for)(security->wiring->pool, owner, loop, job);
}

void security_check_request(struct security *security, struct security_check *check)
{
    if (!check_header(security, check) || !has_signature_to_verify(check)) {
        conclude(check);
        return;
    }
    check->job = (struct job){.work = verify_on_pool, .done = on_verified};
    submit(security, check->request->peer, xml_tree_root(check->envelope->tree)->outer.size,
           check->request->loop, &check->job);
}

void security_check_fini(struct security_check *check)
{
    policy_unref(check->policy);
    free(check->signer_name);
    free(check->signer_subject);
}

/* Info and Delivery act on the messages in a reply as they do on those in a request. */
static bool is_own_header(const struct xml_element *header, const void *check)
{
    (void)check;
    return text_starts(header->uri, "urn:wsnd:");
}

bool security_check_reply(struct security *security, const struct envelope *envelope, const char *message_id,
                          struct error *error)
{
    struct envelope_fault fault;
    struct security_check check = {.envelope = envelope,
                                   .must_be_signed = is_own_header,
                                   .may_be_unsigned = envelope_read_fault(envelope, &fault)};
    bool sound = check_header(security, &check) && (!has_signature_to_verify(&check) || verify(&check)) &&
                 (!check.facts.covers_relates_to || text_equal(envelope->relates_to, message_id) ||
                  security_refuse(&check.refusal, SECURITY_FAILED_CHECK, "it answers another request"));

    if (!sound) {
        metrics_add(security->wiring->metrics, METRIC_SECURITY_REFUSED, 1);
        *error = check.refusal.error;
    }
    security_check_fini(&check);
    return sound;
}

static void sign_on_pool(struct job *job)
{
    struct security_signing *signing = CONTAINER_OF(job, struct security_signing, job);
    const struct module_wiring *wiring = signing->security->wiring;
    if (signing->cancelled)
        return;

    struct security_policy *policy = current_policy(signing->security);
    struct buffer text = {0};
    for (size_t i = 0; i < signing->part_count; i++)
        buffer_append(&text, signing->parts[i].iov_base, signing->parts[i].iov_len);
    if (!policy->own.key)
        error_set(&signing->error, ERROR_UNAVAILABLE,
                  "the message must be signed, and wss.certificate is not set");
    else if (signature_make(&policy->own, text.data, text.size, signing->content, clock_wall(wiring->clock),
                            &signing->start, &signing->rest, &signing->error))
        metrics_add(wiring->metrics, METRIC_SIGNATURES_MADE, 1);
    buffer_fini(&text);
    policy_unref(policy);
}

static void on_signed(struct job *job)
{
    struct security_signing *signing = CONTAINER_OF(job, struct security_signing, job);

    signing->done(signing);
}

void security_sign(struct security *security, const char *owner, struct loop *loop,
                   struct security_signing *signing)
{
    size_t size = 0;

    for (size_t i = 0; i < signing->part_count; i++)
        size += signing->parts[i].iov_len;
    buffer_fini(&signing->start);
    signing->start = (struct buffer){0};
    signing->error.code = ERROR_NONE;
    signing->security = security;
    signing->job = (struct job){.work = sign_on_pool, .done = on_signed};
    submit(security, owner, size, loop, &signing->job);
}

/* xmlsec1 is started even if nothing needs it yet: by a reload, other threads are using libxml2. */
static bool check_config(const struct config *config, const struct roles *roles, struct error *error)
{
    (void)roles;
    signature_library_init(NULL);

    struct security_policy *policy = policy_load(config->settings, config, error);
    bool sound = policy != NULL;
    policy_unref(policy);
    return sound;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    return security_new(wiring, wiring->settings, error);
}

/* It passed the check a moment ago, so only a file that it names can have gone. */
static void reload(void *module, const struct config *config)
{
    struct error error;

    if (!apply(module, config->settings, &error))
        log_error("[wss] stays as it was: %s", error.text);
}

static void destroy(void *module)
{
    security_free(module);
}

const struct module security_module = {
    .check = check_config, .create = create, .reload = reload, .destroy = destroy};
