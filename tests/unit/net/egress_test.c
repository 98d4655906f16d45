/* The gate as a pure function: nothing here opens a socket. */
#include "net/egress.h"

#include "../support/unit.h"
#include "base/memory.h"

#include <string.h>

static bool passes(const char *allow, bool listens_on_loopback, const char *text)
{
    struct egress *egress = egress_new(allow, listens_on_loopback, NULL);
    struct error error = {0};
    struct address address;

    REQUIRE(egress && address_parse(&address, text));
    bool passed = egress_check(egress, &address, &error);
    CU_ASSERT_EQUAL(error.code, passed ? ERROR_NONE : ERROR_FORBIDDEN);
    egress_free(egress);
    return passed;
}

TEST(egress, judges_each_kind_of_address)
{
    static const struct {
        const char *allow;
        const char *address;
        bool passes_on_loopback;
        bool passes_elsewhere;
    } cases[] = {
        {NULL, "192.0.2.1", true, true},
        {NULL, "10.1.2.3", true, true},
        {NULL, "2001:db8::1", true, true},
        {NULL, "127.0.0.1", true, false},
        {NULL, "127.9", true, false},
        {NULL, "2130706433", true, false},
        {NULL, "::1", true, false},
        {NULL, "::ffff:127.0.0.1", true, false},
        {NULL, "169.254.1.1", false, false},
        {NULL, "::ffff:a9fe:101", false, false},
        {NULL, "64:ff9b::169.254.1.1", false, false},
        {NULL, "::169.254.1.1", false, false},
        {NULL, "febf::1", false, false},
        {NULL, "fd00:ec2::1", false, false},
        {NULL, "224.0.0.1", false, false},
        {NULL, "255.255.255.255", false, false},
        {NULL, "ff02::1", false, false},
        {"0.0.0.0/8", "0.0.0.0", false, false},
        {"::", "::", false, false},
        {"127.0.0.0/8", "127.0.0.1", true, true},
        {"127.0.0.0/8", "::1", false, false},
        {"127.0.0.0/8", "192.0.2.1", false, false},
        {"10.0.0.0/8", "127.0.0.1", false, false},
        {"0.0.0.0/0", "192.0.2.1", true, true},
        {"0.0.0.0/0", "127.0.0.1", true, false},
        {"0.0.0.0/0", "169.254.1.1", false, false},
        {"::/0", "192.0.2.1", false, false},
        {"169.254.1.0/24", "169.254.1.1", true, true},
        {" 192.0.2.128/25,\t2001:db8::/33 ", "::ffff:192.0.2.128", true, true},
        {" 192.0.2.128/25,\t2001:db8::/33 ", "192.0.2.127", false, false},
        {" 192.0.2.128/25,\t2001:db8::/33 ", "2001:db8:7fff::", true, true},
        {" 192.0.2.128/25,\t2001:db8::/33 ", "2001:db8:8000::", false, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool right = passes(cases[i].allow, true, cases[i].address) == cases[i].passes_on_loopback &&
                     passes(cases[i].allow, false, cases[i].address) == cases[i].passes_elsewhere;

        CHECK_TEXT(right ? NULL : cases[i].address, NULL);
    }
}

TEST(egress, names_the_entry_that_is_wrong)
{
    const char *lists[] = {"example.org", "10.0.0.0/33", "::/129", "10.0.0.0/", "10/8", "10.0.0.0/-1"};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct error error;

        CU_ASSERT_PTR_NULL(egress_new(lists[i], true, &error));
        CU_ASSERT_PTR_NOT_NULL(strstr(error.text, lists[i]));
    }
}

TEST(egress, judges_a_literal_url_early_and_leaves_a_name_for_later)
{
    struct egress *egress = egress_new("10.0.0.0/8", true, NULL);
    const char *texts[] = {"http://10.0.0.1/", "http://name.example/", "http://0x7f000001/",
                           "https://[::1]:1"};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct url *url = url_parse(texts[i], NULL);

        CU_ASSERT_EQUAL(egress_check_url(egress, url, NULL), i < 2);
        url_free(url);
    }
    egress_free(egress);
}
