#include "net/revocation.h"

#include "base/memory.h"
#include "base/textfile.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct revocations {
    STACK_OF(X509_CRL) * lists;
};

static struct {
    pthread_mutex_t lock; /* a look-up sorts its list the first time */
    struct revocations *current;
    _Atomic uint64_t generation;
} in_force = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A damaged list among sound ones must not pass for the end of the file. */
static bool read_pem(struct revocations *revocations, const struct buffer *bytes)
{
    char *text = textfile_decode(buffer_text(bytes), bytes->size, NULL);
    BIO *input = BIO_new_mem_buf(text ? text : "", -1);

    for (X509_CRL *list; (list = PEM_read_bio_X509_CRL(input, NULL, NULL, NULL));)
        sk_X509_CRL_push(revocations->lists, list);
    BIO_free(input);
    free(text);
    return sk_X509_CRL_num(revocations->lists) > 0 &&
           ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

static bool read_lists(struct revocations *revocations, const struct buffer *bytes)
{
    const unsigned char *start = (const unsigned char *)buffer_text(bytes);
    const unsigned char *at = start;
    X509_CRL *list = d2i_X509_CRL(NULL, &at, (long)bytes->size);

    if (!list)
        return read_pem(revocations, bytes);
    sk_X509_CRL_push(revocations->lists, list);
    return at == start + bytes->size;
}

struct revocations *revocations_load(const char *path, struct error *error)
{
    struct revocations *revocations = memory_new(sizeof *revocations);
    struct buffer bytes = {0};

    revocations->lists = sk_X509_CRL_new_null();
    bool loaded = textfile_read_bytes(path, &bytes, error) &&
                  (read_lists(revocations, &bytes) ||
                   error_set(error, ERROR_INVALID,
                             "%s does not hold sound revocation lists in PEM form, or one in DER", path));
    ERR_clear_error();
    buffer_fini(&bytes);
    if (loaded)
        return revocations;
    revocations_free(revocations);
    return NULL;
}

void revocations_free(struct revocations *revocations)
{
    if (revocations)
        sk_X509_CRL_pop_free(revocations->lists, X509_CRL_free);
    free(revocations);
}

void revocations_install_take(struct revocations *revocations)
{
    pthread_mutex_lock(&in_force.lock);
    struct revocations *old = in_force.current;
    in_force.current = revocations;
    in_force.generation += revocations != NULL;
    pthread_mutex_unlock(&in_force.lock);
    revocations_free(old);
}

uint64_t revocations_generation(void)
{
    return in_force.generation;
}

static int judge(const struct revocations *revocations, X509 *certificate)
{
    bool has_list = false;
    bool has_fresh_list = false;

    for (int i = 0; i < sk_X509_CRL_num(revocations->lists); i++) {
        X509_CRL *list = sk_X509_CRL_value(revocations->lists, i);
        const ASN1_TIME *next_update = X509_CRL_get0_nextUpdate(list);
        X509_REVOKED *entry;

        if (X509_NAME_cmp(X509_CRL_get_issuer(list), X509_get_issuer_name(certificate)) != 0)
            continue;
        if (X509_CRL_get0_by_cert(list, &entry, certificate) == 1)
            return X509_V_ERR_CERT_REVOKED;
        has_list = true;
        has_fresh_list = has_fresh_list || !next_update || X509_cmp_current_time(next_update) > 0;
    }
    return has_list && !has_fresh_list ? X509_V_ERR_CRL_HAS_EXPIRED : X509_V_OK;
}

int revocations_judge(const STACK_OF(X509) * chain)
{
    int verdict = X509_V_OK;

    if (!in_force.generation)
        return verdict;
    pthread_mutex_lock(&in_force.lock);
    for (int i = 0; in_force.current && verdict == X509_V_OK && i < sk_X509_num(chain); i++)
        verdict = judge(in_force.current, sk_X509_value(chain, i));
    pthread_mutex_unlock(&in_force.lock);
    return verdict;
}
