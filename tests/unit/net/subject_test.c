#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/subject.h"

#include <openssl/x509.h>
#include <stdlib.h>

static bool parses_to(const char *text, const char *expected)
{
    char *spellings[2] = {0};
    bool found = subject_parse(text, spellings, NULL) &&
                 (text_equal(spellings[0], expected) || text_equal(spellings[1], expected));

    free(spellings[0]);
    free(spellings[1]);
    return found;
}

TEST(subject, is_read_as_each_tool_prints_it)
{
    static const char *const same[] = {
        "emailAddress=a@b,CN=Zürich,O=A\\, B",
        "subject=O = \"A, B\", CN = Z\\C3\\BCrich, emailAddress = a@b\n",
        "/O=A, B/CN=Zürich/emailAddress=a@b",
        "1.2.840.113549.1.9.1=#1603614062,CN=Zürich,O=A\\, B",
        "E=a@b, cn=Zürich, OID.2.5.4.10=\"A, B\"",
    };
    static const char *const others[] = {
        "",
        "Zürich",
        "CN=Zürich",
        "E=a@b,CN=Zürich,O=A, B",
        "E=a@b,CN=Zürich,O=\"A, B",
        "E=a@b,O=A\\, B,CN=Zürich",
        "E=a@b\\,CN=Zürich,O=A\\, B",
    };

    for (size_t i = 0; i < COUNT_OF(same); i++)
        CU_ASSERT(parses_to(same[i], same[0]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CU_ASSERT(!parses_to(others[i], same[0]));
}

TEST(subject, reads_back_any_name_from_openssls_text_and_from_its_own)
{
    static const int types[] = {NID_commonName, NID_organizationName, NID_organizationalUnitName};
    static const char characters[] = "aF0 ,+=\"\\#/;<\n"; /* and its NUL */
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        X509_NAME *name = X509_NAME_new();
        BIO *printed = BIO_new(BIO_s_mem());
        char *text;

        for (uint32_t parts = 1 + unit_random(&seed, 3); parts > 0; parts--) {
            unsigned char value[6];

            for (size_t i = 0; i < sizeof value; i++)
                value[i] = (unsigned char)characters[unit_random(&seed, sizeof characters)];
            X509_NAME_add_entry_by_NID(name, types[unit_random(&seed, COUNT_OF(types))], V_ASN1_UTF8STRING,
                                       value, 2 + (int)unit_random(&seed, sizeof value - 1), -1, 0);
        }
        X509_NAME_print_ex(printed, name, 0, round % 2 ? XN_FLAG_RFC2253 : XN_FLAG_ONELINE);
        BIO_write(printed, "", 1);
        BIO_get_mem_data(printed, &text);

        char *spelling = subject_spell(name);
        CU_ASSERT(parses_to(spelling, spelling));
        CU_ASSERT(parses_to(text, spelling));
        free(spelling);
        BIO_free(printed);
        X509_NAME_free(name);
    }
}
