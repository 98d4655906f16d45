/* Names of certificates, Security headers and signatures. The input is read as each, and is also signed as a
 * payload: what we sign must verify. */
#include "base/memory.h"
#include "base/text.h"
#include "net/subject.h"
#include "soap/security/signature.h"
#include "xml/comments.h"
#include "xml/document.h"

#include <assert.h>
#include <openssl/ec.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

static struct signing_key own = {.token = "AAAA", .type = WSS_X509_PROFILE "#X509v3"};
static X509 *certificate;

static void read_name(const char *text)
{
    char *spellings[2];
    char *again[2];

    if (!subject_parse(text, spellings, NULL))
        return;
    if (subject_parse(spellings[0], again, NULL)) {
        assert(text_equal(spellings[0], again[0]) && text_equal(spellings[1], again[1]));
        free(again[0]);
        free(again[1]);
    }
    free(spellings[0]);
    free(spellings[1]);
}

static bool verify(const char *text, size_t size, struct security_refusal *refusal)
{
    const struct signature_rules rules = {.allow_sha1 = true, .require_timestamp = true};
    struct envelope envelope;
    struct security_header header;
    struct signature_facts facts;
    int64_t created;
    bool verified = envelope_read(&envelope, text, size, &(struct xml_scan_options){0}, 0, &refusal->error) &&
                    security_header_read(&header, &envelope, refusal) &&
                    security_header_check_time(header.timestamp, 0, TIME_NEVER, &created, refusal) &&
                    header.signature &&
                    signature_verify(&envelope, &header, certificate, &rules, &facts, refusal);

    envelope_fini(&envelope);
    return verified;
}

static void sign_as_payload(const char *payload)
{
    char *text =
        text_format("<s:Envelope xmlns:s='%s' xmlns:t='urn:test'><s:Header><t:Key>t:A</t:Key></s:Header>"
                    "<s:Body>%s</s:Body></s:Envelope>",
                    envelope_versions[ENVELOPE_1_1].uri, payload);
    struct buffer whole = {0};
    struct buffer bare = {0};
    struct security_refusal refusal = {0};
    size_t rest;

    if (signature_make(&own, text, strlen(text), SIGNED_REQUEST, 0, &whole, &rest, &refusal.error)) {
        buffer_append_text(&whole, text + rest);
        xml_copy_without_comments(&bare, (struct xml_range){whole.data, whole.size});

        bool verified = verify(whole.data, whole.size, &refusal) &&
                        (!bare.size || verify(bare.data, bare.size, &refusal));
        assert(verified || refusal.error.code == ERROR_TOO_LARGE);
    }
    buffer_fini(&bare);
    buffer_fini(&whole);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!certificate) {
        xml_library_init();
        signature_library_init(NULL);
        own.key = EVP_EC_gen("P-256");
        certificate = X509_new();
        X509_set_pubkey(certificate, own.key);
    }

    char *text = memory_copy(data, size);
    read_name(text);
    bool forged = verify(text, size, &(struct security_refusal){0});
    assert(!forged);
    sign_as_payload(text);
    free(text);
    return 0;
}
