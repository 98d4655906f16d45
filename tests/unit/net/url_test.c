#include "net/url.h"

#include "../support/unit.h"
#include "base/authority.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

TEST(url, splits_and_normalises)
{
    static const char *const cases[][6] = {
        {"http://example.org", "example.org", "http://example.org:80", "/"},
        {"\r\n HTTPS://Example.ORG:443?a=b#c ", "example.org", "https://example.org:443", "/?a=b"},
        {"http://[::1]:8420/wsn", "[::1]:8420", "http://[::1]:8420", "/wsn"},
        {"http://my_host:/caf\xc3\xa9 \"%2F", "my_host", "http://my_host:80", "/caf%C3%A9%20%22%2F"},
        {"http://a%20b:c@d:e@host:81/@", "host:81", "http://host:81", "/@", "a b", "c@d:e"},
        {"http://user@host#@other", "host", "http://host:80", "/", "user", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url *url = url_parse(cases[i][0], NULL);

        REQUIRE(url);
        CHECK_TEXT(url->authority, cases[i][1]);
        CHECK_TEXT(url->origin, cases[i][2]);
        CHECK_TEXT(url->target, cases[i][3]);
        CHECK_TEXT(url->user, cases[i][4]);
        CHECK_TEXT(url->password, cases[i][5]);
        url_free(url);
    }
}

TEST(url, a_mask_hides_the_password_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"https://ann:se:c@ret@host:81/a:b@c", "https://ann:***@host:81/a:b@c"},
        {"http://ann@host:81/", "http://ann@host:81/"},
        {"http://host:81/@", "http://host:81/@"},
        {"urn:a:b@c", "urn:a:b@c"},
        {NULL, NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *masked = url_mask(cases[i][0]);

        CHECK_TEXT(masked, cases[i][1]);
        free(masked);
    }
}

TEST(url, refuses_with_the_cause_and_without_the_secret)
{
    static const char *const cases[][2] = {
        {"", "must start"},
        {"ftp://u:secret@host/", "must start"},
        {"host:80", "must start"},
        {"http://", "host"},
        {"http://u:secret@/", "host"},
        {"http://a b/", "host"},
        {"http://[::1/", "host"},
        {"http://[1.2.3.4]/", "host"},
        {"http://[::1]x/", "port"},
        {"http://host:0/", "port"},
        {"http://host:65536/", "port"},
        {"http://u:secret/@host", "port"},
        {"http://u:secret%@host/", "escape"},
        {"http://host/a\r\nB: c", "control"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};

        CU_ASSERT_PTR_NULL(url_parse(cases[i][0], &error));
        CHECK_TEXT(strstr(error.text, cases[i][1]) ? NULL : cases[i][0], NULL);
        CU_ASSERT_PTR_NULL(strstr(error.text, "secret"));
    }
}

TEST(url, finds_query_values)
{
    static const char *const cases[][2] = {
        {"a=1&b=x+y%2B&b=2", "x y+"},
        {"ab=1&&%62", ""},
        {"a=b", NULL},
        {"b=%4", NULL},
        {"b=%00", NULL},
        {NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *value = url_query_value(cases[i][0], "b");

        CHECK_TEXT(value, cases[i][1]);
        free(value);
    }
}

TEST(url, decoding_undoes_encoding)
{
    struct buffer encoded = {0};
    char every_byte[256] = {0};

    for (int i = 1; i < 256; i++)
        every_byte[i - 1] = (char)i;
    url_encode(&encoded, every_byte, "/");
    CU_ASSERT_PTR_NULL(strpbrk(encoded.data, " ?&#+="));
    CU_ASSERT_PTR_NOT_NULL(strchr(encoded.data, '/'));
    char *decoded = url_decode(encoded.data, encoded.size);
    CHECK_TEXT(decoded, every_byte);
    free(decoded);
    buffer_fini(&encoded);
}

TEST(url, the_authority_of_any_scheme_is_found)
{
    static const char *const rows[][3] = {
        /* the text; its login; from the host on */
        {"rtsp://a:b@c@host:554/x@y", "a:b@c@", "host:554/x@y"},
        {"HTTP://[::1]?to=a@b", "", "[::1]?to=a@b"},
        {"http://", "", ""},
        {"/relay?to=http://a@b/", NULL, NULL},
        {"//host/path", NULL, NULL},
        {"urn:a:b", NULL, NULL},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct authority found;
        bool has_one = authority_find(&found, rows[i][0]);
        char *login = has_one ? memory_copy(found.login, (size_t)(found.host - found.login)) : NULL;

        CHECK_TEXT(login, rows[i][1]);
        CHECK_TEXT(has_one ? found.host : NULL, rows[i][2]);
        free(login);
    }
}
