/* In place of the signature_*.c files that need xmlsec1. */
#include "soap/security/signature.h"

#define ABSENT "this program was built without signatures; configure it --with-xmlsec"

bool signature_library_init(struct error *error)
{
    return error_set(error, ERROR_UNSUPPORTED, ABSENT);
}

bool signature_verify(const struct envelope *envelope, const struct security_header *header, X509 *signer,
                      const struct signature_rules *rules, struct signature_facts *facts,
                      struct security_refusal *refusal)
{
    (void)envelope, (void)header, (void)signer, (void)rules, (void)facts;
    return security_refuse(refusal, SECURITY_UNSUPPORTED_TOKEN, ABSENT);
}

bool signature_make(const struct signing_key *own, const char *text, size_t size, enum signed_content content,
                    int64_t now, struct buffer *start, size_t *rest, // NOLINT(*-non-const-parameter)
                    struct error *error)
{
    (void)own, (void)text, (void)size, (void)content, (void)now, (void)start, (void)rest;
    return error_set(error, ERROR_UNSUPPORTED, ABSENT);
}
