#include "auth/login.h"

#include "auth/audit.h"
#include "auth/auth_private.h"
#include "auth/credentials.h"
#include "auth/throttle.h"
#include "auth/verifier.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/times.h"

#include <stdlib.h>

/* A nonce is remembered this much longer than it is valid, since the nodes' clocks differ. */
#define NONCE_MARGIN 60000

#define BASIC_CHALLENGE "Basic realm=\"" AUTH_REALM "\", charset=\"UTF-8\""

/* Every path through this file ends in conclude(), which frees the attempt. */
struct attempt {
    struct auth *auth;
    struct roles *roles;
    struct loop *loop;
    void (*done)(const struct login_outcome *outcome, void *context);
    void *context;
    char *peer;
    struct credentials credentials;
    const struct account *account; /* NULL for an unknown user */
    char *camera_caller;           /* set if the credentials are those of a camera_account */
    struct throttle_subject subject;
    struct verdict verdict;
    bool charged;
    bool by_subject; /* its certificate is one that a user is tied to */
    struct login_outcome outcome;
};

static void record_failure(const struct attempt *attempt)
{
    const struct error *error = &attempt->outcome.error;

    /* An unknown name may be a password that was typed in the wrong place. */
    struct audit_entry entry = {.user = attempt->account ? attempt->credentials.user : NULL,
                                .peer = attempt->peer,
                                .action = "login",
                                .failure = error};

    metrics_add(attempt->auth->wiring.metrics,
                error->code == ERROR_UNAUTHENTICATED ? METRIC_LOGINS_FAILED : METRIC_LOGINS_THROTTLED, 1);
    audit_write(attempt->auth->audit, &entry);
}

static void conclude(struct attempt *attempt)
{
    struct login_outcome *outcome = &attempt->outcome;

    if (outcome->error.code == ERROR_NONE)
        outcome->identity = identity_new(
            attempt->auth, attempt->camera_caller ? attempt->camera_caller : attempt->credentials.user,
            attempt->peer);
    else if (!outcome->stale)
        record_failure(attempt);
    attempt->done(outcome, attempt->context);
    identity_unref(outcome->identity);
    credentials_fini(&attempt->credentials);
    roles_free(attempt->roles);
    free(attempt->camera_caller);
    free(attempt->peer);
    free(attempt);
}

static void fail(struct attempt *attempt, enum error_code code, const char *sentence)
{
    error_set(&attempt->outcome.error, code, "%s", sentence);
    conclude(attempt);
}

static void succeed(struct attempt *attempt)
{
    throttle_note_success(attempt->auth->throttle, &attempt->subject);
    conclude(attempt);
}

static void fail_throttled(struct attempt *attempt)
{
    fail(attempt, ERROR_QUOTA, "too many logins from this address have failed; try again in a minute");
}

/* The sentence is the same for a wrong password and an unknown user. */
static void fail_wrong(struct attempt *attempt)
{
    attempt->outcome.wrong_digest = attempt->credentials.kind == CREDENTIALS_HTTP_DIGEST;
    fail(attempt, ERROR_UNAUTHENTICATED,
         attempt->credentials.kind == CREDENTIALS_PASSWORD
             ? "the user name or the password is wrong"
             : "the user name or the password is wrong, or the user was "
               "not set up with wsnctl passwd --digest");
}

static void fail_and_charge(struct attempt *attempt, enum throttle_verdict allowance)
{
    throttle_charge(attempt->auth->throttle, &attempt->subject, allowance);
    if (allowance == THROTTLE_OPEN)
        fail_wrong(attempt);
    else
        fail_throttled(attempt);
}

static void on_verdict(struct task *task)
{
    struct attempt *attempt = CONTAINER_OF(task, struct attempt, verdict.task);

    if (attempt->verdict.skipped) {
        fail(attempt, ERROR_UNAVAILABLE, "the broker is stopping");
        return;
    }
    if (!attempt->verdict.right) {
        fail_wrong(attempt);
        return;
    }
    if (attempt->charged)
        throttle_refund(attempt->auth->throttle, &attempt->subject);
    succeed(attempt);
}

static void check_password(struct attempt *attempt, enum throttle_verdict allowance)
{
    struct auth *auth = attempt->auth;
    bool real = attempt->account && attempt->account->hash;
    struct guess guess = {.user = attempt->credentials.user,
                          .password = attempt->credentials.password,
                          .hash = real ? attempt->account->hash : attempt->roles->decoy_hash,
                          .decoy = !real};

    if (attempt->camera_caller || (guess.hash && verifier_remembers(auth->verifier, &guess))) {
        succeed(attempt);
        return;
    }
    if (!guess.hash || allowance != THROTTLE_OPEN) {
        fail_and_charge(attempt, allowance);
        return;
    }
    attempt->verdict = (struct verdict){.loop = attempt->loop, .task.run = on_verdict};

    enum verifier_answer answer = verifier_submit(auth->verifier, &guess, &attempt->verdict);

    attempt->charged = answer != VERIFIER_JOINED;
    if (attempt->charged)
        throttle_charge(auth->throttle, &attempt->subject, allowance);
    if (answer == VERIFIER_FULL)
        fail(attempt, ERROR_UNAVAILABLE, "too many logins are waiting; try again shortly");
}

static void on_claimed(void *argument, const struct error *error)
{
    struct attempt *attempt = argument;

    if (!error)
        succeed(attempt);
    else if (error->code == ERROR_CONFLICT)
        fail(attempt, ERROR_UNAUTHENTICATED,
             "this digest's nonce was used before; make a new one for each request");
    else
        fail(attempt, ERROR_UNAVAILABLE, "the digest's nonce cannot be recorded now; try again shortly");
}

static void claim_nonce(struct attempt *attempt, int64_t made)
{
    const struct auth_nonces *nonces = &attempt->auth->wiring.nonces;
    const struct credentials *credentials = &attempt->credentials;
    char key[SECRET_HEX_SIZE];

    secret_fingerprint(key, (const char *[]){credentials->user, credentials->nonce, credentials->count,
                                             credentials->client_nonce, NULL});
    nonces->claim(nonces->context, attempt->loop, key, made + attempt->roles->clock_window + NONCE_MARGIN,
                  on_claimed, attempt);
}

static bool is_timely(const struct attempt *attempt, int64_t time)
{
    return llabs(clock_wall(attempt->auth->wiring.clock) - time) <= attempt->roles->clock_window;
}

static void fail_untimely(struct attempt *attempt)
{
    char created[XSD_TIME_SIZE];
    char now[XSD_TIME_SIZE];

    error_set(&attempt->outcome.error, ERROR_UNAUTHENTICATED,
              "the token was created at %s, and the broker's clock says %s; they may differ by %lld s",
              xsd_format_time(created, attempt->credentials.created_time),
              xsd_format_time(now, clock_wall(attempt->auth->wiring.clock)),
              (long long)(attempt->roles->clock_window / 1000));
    conclude(attempt);
}

static void check_digest(struct attempt *attempt, enum throttle_verdict allowance)
{
    const struct credentials *credentials = &attempt->credentials;
    const char *secret = attempt->account ? attempt->account->secret : NULL;
    int64_t made = credentials->created_time;

    if (credentials->kind == CREDENTIALS_TOKEN_DIGEST && !is_timely(attempt, made)) {
        fail_untimely(attempt);
    } else if (!attempt->camera_caller &&
               (!credentials_digest_matches(credentials, secret ? secret : "") || !secret)) {
        fail_and_charge(attempt, allowance);
    } else if (credentials->kind == CREDENTIALS_HTTP_DIGEST &&
               !(credentials_read_nonce(credentials->nonce, attempt->roles->nonce_key, &made) &&
                 is_timely(attempt, made))) {
        attempt->outcome.stale = true;
        fail(attempt, ERROR_UNAUTHENTICATED, "the Digest's nonce has expired; answer the new challenge");
    } else {
        claim_nonce(attempt, made);
    }
}

static void check_absence(struct attempt *attempt)
{
    if (attempt->roles->has_users && !attempt->roles->allows_anonymous) {
        attempt->outcome.missing = true;
        error_set(
            &attempt->outcome.error, ERROR_UNAUTHENTICATED,
            "this broker needs a login: HTTP Basic or Digest, a UsernameToken, or a client certificate");
    }
    conclude(attempt);
}

static void check_certificate(struct attempt *attempt)
{
    if (!attempt->account)
        error_set(&attempt->outcome.error, ERROR_UNAUTHENTICATED,
                  "the client certificate names \"%s\", who is not a user; add one with wsnctl passwd",
                  attempt->credentials.user);
    else if (attempt->account->has_subject && !attempt->by_subject)
        error_set(&attempt->outcome.error, ERROR_UNAUTHENTICATED,
                  "the certificate names \"%s\", and does not have the subject that this user is tied to",
                  attempt->credentials.user);
    conclude(attempt);
}

/* A user who has the same login, and may read the camera, stays that user. */
static bool is_camera_login(const struct attempt *attempt, const struct camera_account *own)
{
    const struct credentials *credentials = &attempt->credentials;
    const char *secret = attempt->account ? attempt->account->secret : NULL;

    if (!own || !text_equal(own->user, credentials->user) ||
        (secret && secret_equal(secret, own->password) &&
         auth_may_read(attempt->auth, own->user, NULL, own->camera)))
        return false;
    return credentials->kind == CREDENTIALS_PASSWORD ? secret_equal(credentials->password, own->password)
                                                     : credentials_digest_matches(credentials, own->password);
}

static void check_credentials(struct attempt *attempt, const struct camera_account *own)
{
    attempt->account = roles_account(attempt->roles, attempt->credentials.user);
    if (attempt->credentials.kind == CREDENTIALS_CERTIFICATE) {
        check_certificate(attempt);
        return;
    }
    if (is_camera_login(attempt, own))
        attempt->camera_caller = text_format(CAMERA_CALLER "%s", own->camera);
    attempt->subject =
        (struct throttle_subject){.peer = attempt->peer,
                                  .user = attempt->credentials.user,
                                  .limit = attempt->roles->max_failures,
                                  .cannot_succeed = attempt->credentials.kind == CREDENTIALS_HTTP_DIGEST &&
                                                    attempt->account && !attempt->account->secret && !own};

    enum throttle_verdict allowance = throttle_ask(attempt->auth->throttle, &attempt->subject);

    if (allowance == THROTTLE_CLOSED)
        fail_throttled(attempt);
    else if (attempt->credentials.kind == CREDENTIALS_PASSWORD)
        check_password(attempt, allowance);
    else
        check_digest(attempt, allowance);
}

void auth_login(struct auth *auth, struct loop *loop, const struct login_request *given,
                void (*done)(const struct login_outcome *outcome, void *context), void *context)
{
    struct attempt *attempt = memory_new(sizeof *attempt);

    attempt->auth = auth;
    attempt->roles = auth_current_roles(auth);
    attempt->loop = loop;
    attempt->done = done;
    attempt->context = context;
    attempt->peer = text_duplicate(given->peer);

    struct login_request offered = *given;
    const char *tied = given->certificate_subject
                           ? map_get_text(&attempt->roles->names_by_subject, given->certificate_subject)
                           : NULL;

    attempt->by_subject = tied != NULL;
    if (tied)
        offered.certificate_name = tied;
    if (attempt->roles->has_users &&
        !credentials_read(&attempt->credentials, &offered, &attempt->outcome.error))
        conclude(attempt);
    else if (attempt->credentials.kind == CREDENTIALS_NONE)
        check_absence(attempt);
    else
        check_credentials(attempt, given->camera_account);
}

void auth_challenge(struct auth *auth, unsigned schemes, bool stale,
                    void (*add)(void *context, const char *value), void *context)
{
    /* MD5 comes first for clients that know nothing else and read only the first challenge. */
    static const char *const algorithms[] = {"MD5", "SHA-256"};
    struct roles *roles = auth_current_roles(auth);
    bool basic_first = (schemes & CHALLENGE_BASIC) && roles->digest_offer != DIGEST_FIRST;
    bool withheld = (schemes & CHALLENGE_BASIC) && roles->digest_offer == DIGEST_NEVER;
    bool digest = (schemes & CHALLENGE_DIGEST) && roles->has_secrets && !withheld;

    if (basic_first)
        add(context, BASIC_CHALLENGE);
    if (digest || (schemes & CHALLENGE_CAMERA)) {
        char *nonce = credentials_make_nonce(roles->nonce_key, clock_wall(auth->wiring.clock));

        for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
            char *value =
                text_format("Digest realm=\"" AUTH_REALM "\", qop=\"auth\", nonce=\"%s\", algorithm=%s%s",
                            nonce, algorithms[i], stale ? ", stale=true" : "");

            add(context, value);
            free(value);
        }
        free(nonce);
    }
    if (!basic_first && ((schemes & CHALLENGE_BASIC) || !digest))
        add(context, BASIC_CHALLENGE);
    roles_free(roles);
}
