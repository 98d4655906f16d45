#include "../support/unit.h"

#include "base/config.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/textfile.h"

#include <stdlib.h>
#include <string.h>

static struct config *parsed(const char *text)
{
    struct config *config = config_new();
    struct error error = {0};

    config_parse(config, "etc/wsnd.ini", text, &error);
    CHECK_TEXT(error.text, "");
    return config;
}

TEST(config, sizes_and_durations)
{
    static const struct {
        bool (*parse)(const char *, int64_t *, struct error *);
        const char *text;
        int64_t expected; /* -1 when refused */
    } cases[] = {
        {quantity_size, "4096", 4096},
        {quantity_size, "16MiB", 16 << 20},
        {quantity_size, "1.5 kib", 1536},
        {quantity_size, "10MB", 10000000},
        {quantity_size, "2G", 2147483648},
        {quantity_size, "1,5M", -1},
        {quantity_size, "-1", -1},
        {quantity_size, "", -1},
        {quantity_size, "99999999TiB", -1},
        {quantity_size, "5 apples", -1},
        {quantity_duration, "0", 0},
        {quantity_duration, "5", -1},
        {quantity_duration, "250ms", 250},
        {quantity_duration, "1h 30m", 5400000},
        {quantity_duration, "PT0.5S", 500},
        {quantity_duration, "P1DT1M", 86460000},
        {quantity_duration, "p1w", 604800000},
        {quantity_duration, "PT1.5h", 5400000},
        {quantity_duration, "PT5S1M", 65000},
        {quantity_duration, "PT0.0001S", 1},
        {quantity_duration, "P99999999999999999999999D", -1},
        {quantity_duration, "-PT5S", -1},
        {quantity_duration, "P0Y1D", -1},
        {quantity_duration, "P1M", -1},
        {quantity_duration, "PT", -1},
        {quantity_duration, "0.1ms", 1},
        {quantity_duration, "5 minutes", 300000},
        {quantity_number, "12", 12},
        {quantity_number, "10,000", -1},
        {quantity_number, "99999999999999999999", -1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value = -1;

        if (cases[i].parse(cases[i].text, &value, NULL) != (cases[i].expected >= 0) ||
            value != cases[i].expected)
            CHECK_TEXT(cases[i].text, "another result");
        CU_ASSERT_EQUAL(value, cases[i].expected);
    }
}

TEST(config, every_row_has_a_valid_default_and_range)
{
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++) {
        struct setting_value value;
        const char *dots = strstr(row->range, "..");

        REQUIRE(setting_parse(row, row->fallback, &value, NULL));
        free(value.text);
        CU_ASSERT_PTR_EQUAL(setting_find(row->section, row->key, NULL), row);
        if (!dots)
            continue;
        char *lowest = memory_copy(row->range, (size_t)(dots - row->range));
        CU_ASSERT(!*lowest || setting_parse(row, lowest, &value, NULL));
        CU_ASSERT(!dots[2] || setting_parse(row, dots + 2, &value, NULL));
        free(lowest);
    }
}

TEST(config, reads_a_file_as_people_type_it)
{
    struct config *config = parsed("# a comment\n"
                                   "[ Server ] ; here\n"
                                   "name = bob's west   ; it's shown in logs\n"
                                   "    Strict: On # indented\n"
                                   "public-url = \"http://h/a ; b\"\n"
                                   "[store]\ndata = var\n"
                                   "[topics]\nfolder = /srv/topics\n"
                                   "\t[log]\nlevel\xC2\xA0= DEBUG\n"
                                   "[namespaces]\nm = urn:example:market#v1");

    CHECK_TEXT(config->settings->server_name, "bob's west");
    CU_ASSERT(config->settings->server_strict);
    CHECK_TEXT(config->settings->server_public_url, "http://h/a ; b");
    CHECK_TEXT(config->settings->store_data, "etc/var");
    CHECK_TEXT(config->settings->topics_folder, "/srv/topics");
    CU_ASSERT_EQUAL(config->settings->log_level, 3);
    REQUIRE(config->namespace_count == 1);
    CHECK_TEXT(config->namespaces[0].uri, "urn:example:market#v1");
    config_free(config);
}

TEST(config, a_value_that_starts_like_a_comment_is_kept)
{
    struct config *config = parsed("[server]\nname=#1 ; the first\npublic_url = # none\n");

    CHECK_TEXT(config->settings->server_name, "#1");
    CU_ASSERT_PTR_NULL(config->settings->server_public_url);
    config_free(config);
}

TEST(config, named_sections_keep_long_names_long_lines_and_places)
{
    char *text = text_format("[role %060d]\nsubscribe = m:%0500d\nsubscribe = m:B\nadmin = yes\n"
                             "[link east]\nurl = a == 'x ; y' ; why\n[role idle]\n",
                             1, 2);
    struct config *config = parsed(text);
    const struct section *role = config_next(config, "role", NULL);
    const struct section *link = config_next(config, "link", NULL);
    struct error error;

    REQUIRE(role && link);
    CU_ASSERT_EQUAL(strlen(section_name(role)), 60);
    CU_ASSERT_EQUAL(strlen(section_text(role, "subscribe")), 506);
    CU_ASSERT(text_ends(section_text(role, "subscribe"), "2|m:B"));
    CU_ASSERT(section_flag(role, "admin") && !section_text(role, "publish"));
    CHECK_TEXT(section_text(link, "url"), "a == 'x ; y'");
    error_set(&error, ERROR_INVALID, "bad");
    section_blame(link, "url", &error);
    CHECK_TEXT(error.text, "etc/wsnd.ini:6: url in [link east]: bad");
    role = config_next(config, "role", role);
    REQUIRE(role);
    CHECK_TEXT(section_name(role), "idle");
    CU_ASSERT_PTR_NULL(config_next(config, "role", role));
    config_free(config);
    free(text);
}

TEST(config, flags_win_over_the_file)
{
    struct config *config = parsed("[store]\ndata = a\n[link e.1]\ntopics = A\n[namespaces]\nm = urn:a\n");
    struct error error;

    CU_ASSERT(config_set(config, "store.data=b", "--data", &error));
    CU_ASSERT(config_set(config, "link.e.1.topics = B=C", "--set", &error));
    CU_ASSERT(config_set(config, "namespaces.m=urn:b", "--set", &error));
    CHECK_TEXT(config->settings->store_data, "b");
    CHECK_TEXT(section_text(config_next(config, "link", NULL), "topics"), "B=C");
    CHECK_TEXT(config->namespaces[0].uri, "urn:b");
    error_set(&error, ERROR_INVALID, "bad");
    config_blame(config, "store.data", &error);
    CHECK_TEXT(error.text, "--data: store.data: bad");
    CU_ASSERT(!config_set(config, "level=debug", "--set", &error));
    CU_ASSERT(!config_set(config, "link.url=x", "--set", &error));
    config_free(config);
}

TEST(config, errors_give_the_line_and_the_fix)
{
    static const char *const cases[][2] = {
        {"[limits]\n\nmax_bodysize = 1M",
         "f:3: unknown key \"max_bodysize\" in [limits]; did you mean \"max_body_size\"?"},
        {"[limit]", "f:1: unknown section [limit]; did you mean [limits]?"},
        {"[log]\nmax_depth = 9", "f:2: unknown key \"max_depth\" in [log]; did you mean it for [limits]?"},
        {"[limits]\nmax_depth = 2", "f:2: limits.max_depth: 2 is too small; the least is 8"},
        {"[log]\nformat = xml", "f:2: log.format: \"xml\" is not one of text|json"},
        {"[server]\nname = a\nname = b", "f:3: \"name\" is already set on line 2; remove one of the two"},
        {"name = a", "f:1: \"name\" needs a heading above it, such as [server]"},
        {"[server]\nstrict\nname = a", "f:2: expected \"key = value\", a [heading] or a ; comment"},
        {"[server] name = a", "f:1: a heading stands alone on its line, as in [server]"},
        {"[role]", "f:1: a role needs a name, as in [role main]"},
        {"[namespaces]\nm = urn:a\nm = urn:b", "f:3: prefix \"m\" is declared twice"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config = config_new();
        struct error error = {0};

        CU_ASSERT(!config_parse(config, "f", cases[i][0], &error));
        CHECK_TEXT(error.text, cases[i][1]);
        config_free(config);
    }
}

TEST(config, an_overlong_line_is_refused_not_cut)
{
    struct config *config = config_new();
    char *text = text_format("[server]\nname = %070000d\n", 1);
    struct error error = {0};

    CU_ASSERT(!config_parse(config, "f", text, &error));
    CU_ASSERT(text_starts(error.text, "f:2: the line is longer"));
    free(text);
    config_free(config);
}

TEST(config, every_encoding_gives_the_same_text)
{
#define BYTES(literal)                                                                                       \
    {                                                                                                        \
        literal, sizeof(literal) - 1                                                                         \
    }
    static const struct {
        const char *data;
        size_t size;
    } files[] = {
        BYTES("x\xC3\xA9\ny"),     BYTES("\xEF\xBB\xBFx\xC3\xA9\r\ny"),
        BYTES("x\xE9\ry"),         BYTES("\xFF\xFEx\0\xE9\0\r\0\n\0y\0"),
        BYTES("x\0\xE9\0\n\0y\0"), BYTES("\xFE\xFF\0x\0\xE9\0\n\0y"),
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *text = textfile_decode(files[i].data, files[i].size, NULL);

        CHECK_TEXT(text, "x\xC3\xA9\ny");
        free(text);
    }
    CU_ASSERT_PTR_NULL(textfile_decode("ab\0c", 4, NULL));
}
