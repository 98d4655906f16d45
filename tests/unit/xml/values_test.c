#include "../support/unit.h"
#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/escape.h"
#include "xml/scan.h"
#include "xml/times.h"
#include "xml/values.h"

#include <stdlib.h>
#include <string.h>

static struct namespaces *sample_namespaces(void)
{
    static const struct namespace_binding bindings[] = {{"m", "urn:old"},    {"mm", "urn:mm"},
                                                        {"", "urn:default"}, {"m", "urn:\"m\""},
                                                        {"gone", "urn:x"},   {"gone", ""}};

    return namespaces_new(bindings, COUNT_OF(bindings));
}

static void check_declarations_take(struct namespaces *namespaces, const char *expected)
{
    struct buffer text = {0};

    namespaces_write(namespaces, &text);
    CHECK_TEXT(buffer_text(&text), expected);
    buffer_fini(&text);
    namespaces_unref(namespaces);
}

TEST(xml_values, the_later_binding_holds)
{
    struct namespaces *set = sample_namespaces();
    struct namespaces *other = namespaces_with(NULL, "mm", "urn:new");

    CHECK_TEXT(namespaces_lookup(set, "gone"), NULL);
    CHECK_TEXT(namespaces_lookup(NULL, "xml"), XML_PREFIX_NAMESPACE);
    CHECK_TEXT(namespaces_lookup_sized(set, "mm", 1), "urn:\"m\"");
    CHECK_TEXT(namespaces_prefix_of(set, "urn:mm"), "mm");
    CHECK_TEXT(namespaces_prefix_of(set, "urn:default"), NULL);
    check_declarations_take(namespaces_merge(set, other),
                            " xmlns=\"urn:default\" xmlns:m=\"urn:&quot;m&quot;\" xmlns:mm=\"urn:new\"");
    namespaces_unref(other);
    namespaces_unref(set);
}

TEST(xml_values, an_expression_keeps_the_prefixes_that_it_mentions)
{
    static const char *const mentions[] = {"mm:a", "5-mm:a", "child::mm:*", "$.a.mm:b == 'm'", "x/mm:a|mm:b"};
    struct namespaces *set = sample_namespaces();

    for (size_t i = 0; i < COUNT_OF(mentions); i++)
        check_declarations_take(namespaces_used_by(set, mentions[i]),
                                " xmlns=\"urn:default\" xmlns:mm=\"urn:mm\"");
    check_declarations_take(namespaces_used_by(set, "mmm:a m mm"), " xmlns=\"urn:default\"");
    namespaces_unref(set);
}

TEST(xml_values, bindings_pass_through_json)
{
    static const char *const bad[] = {"[]",           "{\"a\":1}",       "{\"a b\":\"u\"}",
                                      "{\"a\":\"\"}", "{\"xml\":\"u\"}", "{\"xmlns\":\"u\"}"};
    struct namespaces *set = sample_namespaces();
    json_t *object = namespaces_to_json(set);

    check_declarations_take(namespaces_from_json(object, NULL),
                            " xmlns=\"urn:default\" xmlns:m=\"urn:&quot;m&quot;\" xmlns:mm=\"urn:mm\"");
    json_decref(object);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        object = json_loads(bad[i], 0, NULL);
        REQUIRE(object);
        CU_ASSERT_PTR_NULL(namespaces_from_json(object, NULL));
        json_decref(object);
    }
    namespaces_unref(set);
}

TEST(xml_values, resolves_qnames)
{
    static const char *const bad[] = {"", ":a", "m:", "m:a:b", "1a", "a b", "m:\xC3", "\xC3\x97"};
    struct namespaces *set = sample_namespaces();
    struct qname name;
    struct error error;

    REQUIRE(qname_resolve(&name, " mm:\xC3\xA9-1.x\n", set, NULL));
    CHECK_TEXT(name.uri, "urn:mm");
    CHECK_TEXT(name.name, "\xC3\xA9-1.x");
    qname_fini(&name);
    REQUIRE(qname_resolve(&name, "a", set, NULL));
    CHECK_TEXT(name.uri, "urn:default");
    qname_fini(&name);
    CU_ASSERT_FALSE(qname_resolve(&name, "q:a", set, &error));
    CHECK_TEXT(error.text, "prefix \"q\" in \"q:a\" is not declared");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CU_ASSERT_FALSE(qname_resolve(&name, bad[i], set, NULL));
    namespaces_unref(set);
}

TEST(xml_values, escaped_text_reads_back_as_it_was)
{
    static const char *const pieces[][2] = {{"<", "<"},
                                            {"&", "&"},
                                            {"]]>", "]]>"},
                                            {"\"", "\""},
                                            {"'", "'"},
                                            {"\r", "\r"},
                                            {"\n", "\n"},
                                            {"\t", "\t"},
                                            {" ", " "},
                                            {"&lt;", "&lt;"},
                                            {"\xF0\x9F\x98\x80", "\xF0\x9F\x98\x80"},
                                            {"\x01", "\xEF\xBF\xBD"},
                                            {"\xFF", "\xEF\xBF\xBD"},
                                            {"\xC3", "\xEF\xBF\xBD"},
                                            {"\xEF\xBF\xBF", "\xEF\xBF\xBD"}};
    uint64_t seed = 2;

    for (int round = 0; round < 500; round++) {
        struct buffer text = {0};
        struct buffer expected = {0};
        struct buffer document = {0};

        for (uint32_t count = unit_random(&seed, 12); count; count--) {
            uint32_t choice = unit_random(&seed, COUNT_OF(pieces));

            buffer_append_text(&text, pieces[choice][0]);
            buffer_append_text(&expected, pieces[choice][1]);
        }
        buffer_append_text(&document, round % 2 ? "<a b='" : "<a b=\"");
        xml_escape_attribute(&document, buffer_text(&text));
        buffer_append_text(&document, round % 2 ? "'>" : "\">");
        xml_escape_text(&document, buffer_text(&text));
        buffer_append_text(&document, "</a>");

        struct xml_tree *tree = xml_scan(document.data, document.size, NULL, NULL);

        REQUIRE(tree);
        CHECK_TEXT(xml_tree_root(tree)->raw_text, buffer_text(&expected));
        CHECK_TEXT(xml_attribute(xml_tree_root(tree), "", "b"), buffer_text(&expected));
        xml_tree_free(tree);
        buffer_fini(&text);
        buffer_fini(&expected);
        buffer_fini(&document);
    }
}

TEST(xml_values, reads_times_and_durations)
{
    static const char *const cases[][2] = {
        {" 2030-01-31T12:00:00Z\n", "2030-01-31T12:00:00Z"},
        {"2030-01-31T12:00:00", "2030-01-31T12:00:00Z"},
        {"2030-01-31T12:00:00.00000Z", "2030-01-31T12:00:00Z"},
        {"2030-01-31T12:00:00.2509999999999999999999+00:00", "2030-01-31T12:00:00.250Z"},
        {"2030-01-01T01:00:00+05:30", "2029-12-31T19:30:00Z"},
        {"2028-02-29T24:00:00-14:00", "2028-03-01T14:00:00Z"},
        {"1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500Z"},
        {"99999999999999999999-01-01T00:00:00Z", "9999-12-31T23:59:59.999Z"},
        {"-0044-03-15T12:00:00Z", "0001-01-01T00:00:00Z"},
        {"PT02S", "2024-01-31T10:00:02Z"},
        {" PT0.25S ", "2024-01-31T10:00:00.250Z"},
        {"PT.5S", "2024-01-31T10:00:00.500Z"},
        {"PT5.S", "2024-01-31T10:00:05Z"},
        {"PT1.0019999999999999999999S", "2024-01-31T10:00:01.001Z"},
        {"P1M", "2024-02-29T10:00:00Z"},
        {"P1Y1M1DT1H1M1S", "2025-03-01T11:01:01Z"},
        {"-P2MT600M", "2023-11-30T00:00:00Z"},
        {"PT99999999999999999999999H", "9999-12-31T23:59:59.999Z"},
        {"-P99999999999Y", "0001-01-01T00:00:00Z"},
    };
    static const char *const bad[] = {"",
                                      "soon",
                                      "600",
                                      "2030-01-31",
                                      "2030-02-29T00:00:00Z",
                                      "2030-01-31T12:61:00Z",
                                      "0000-01-01T00:00:00Z",
                                      "02030-01-01T00:00:00Z",
                                      "2030-01-31T24:00:01Z",
                                      "2030-01-31T-07:10",
                                      "2030-01-31T12:00:00.Z",
                                      "2030-01-31T12:00:00+14:01",
                                      "2030-01-31T12:00:00Zx",
                                      "P",
                                      "PT",
                                      "P1DT",
                                      "P1S",
                                      "PT1S1M",
                                      "PT1.5M",
                                      "PT.S",
                                      "PT1S1S",
                                      "P1W",
                                      "pt5s",
                                      "PT5s",
                                      "PT1HT1S",
                                      "P-1D",
                                      "PT5"};
    const int64_t now = INT64_C(1706695200000);
    char text[XSD_TIME_SIZE];
    int64_t time = 0;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_TEXT(xsd_parse_time_or_duration(cases[i][0], now, &time, NULL) ? xsd_format_time(text, time)
                                                                             : cases[i][0],
                   cases[i][1]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_TEXT(xsd_parse_time_or_duration(bad[i], now, &time, NULL) ? bad[i] : NULL, NULL);
    CU_ASSERT(xsd_parse_duration("-P1Y1MT0.001S", &time, NULL) && time == -(INT64_C(395) * 86400000 + 1));
    CHECK_TEXT(xsd_format_duration(text, -90250), "-PT90.250S");
    CHECK_TEXT(xsd_format_duration(text, 0), "PT0S");
    CHECK_TEXT(xsd_format_time(text, INT64_MAX), "9999-12-31T23:59:59.999Z");
}

TEST(xml_values, reads_booleans_and_integers)
{
    bool flag = false;
    int64_t number = 0;

    CU_ASSERT(xsd_parse_boolean(" true\n", &flag, NULL) && flag);
    CU_ASSERT(xsd_parse_boolean("0", &flag, NULL) && !flag);
    CU_ASSERT_FALSE(xsd_parse_boolean("yes", &flag, NULL));
    CU_ASSERT(xsd_parse_integer(" +007 ", 0, 7, &number, NULL) && number == 7);
    CU_ASSERT_FALSE(xsd_parse_integer("8", 0, 7, &number, NULL));
    CU_ASSERT_FALSE(xsd_parse_integer("1.0", 0, 7, &number, NULL));
    CU_ASSERT_FALSE(xsd_parse_integer("", 0, 7, &number, NULL));
    CU_ASSERT_FALSE(xsd_parse_integer("9223372036854775808", 0, INT64_MAX, &number, NULL));
}

TEST(xml_values, base64_goes_both_ways)
{
    static const char *const pairs[][2] = {{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}};
    static const char *const bad[] = {"Zg", "Z===", "Zg==Zg==", "Z=g=", "Zm9-"};
    struct buffer output = {0};

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        base64_encode(&output, pairs[i][0], strlen(pairs[i][0]));
        CHECK_TEXT(buffer_text(&output), pairs[i][1]);
        buffer_truncate(&output, 0);
        CU_ASSERT(base64_decode(&output, pairs[i][1], strlen(pairs[i][1])) &&
                  output.size == strlen(pairs[i][0]));
        CHECK_TEXT(buffer_text(&output), pairs[i][0]);
        buffer_truncate(&output, 0);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CU_ASSERT(!base64_decode(&output, bad[i], strlen(bad[i])) && output.size == 0);
    CU_ASSERT(base64_decode(&output, " Zm\r\n8 =", 8) && text_equal(output.data, "fo"));
    buffer_fini(&output);
}
