#include "base/memory.h"
#include "base/text.h"
#include "topic/channel.h"

#include "../support/topic_support.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *key;
} topic_set[] = {
    {"t1", "{urn:a}t1"},
    {"t1/t2", "{urn:a}t1/t2"},
    {"t1/t2/t3", "{urn:a}t1/t2/t3"},
    {"t1/t3", "{urn:a}t1/t3"},
    {"t1/t3/t6", "{urn:a}t1/t3/t6"},
    {"t1/b:x", "{urn:a}t1/{urn:b}x"},
    {"t1/b:x/y", "{urn:a}t1/{urn:b}x/y"},
    {"t4", "{urn:a}t4"},
    {"t4/t3", "{urn:a}t4/t3"},
    {"b:r", "{urn:b}r"},
    {"news", "news"},
    {"LinkUp", TOPIC_SYSTEM_KEY("LinkUp")},
};

static void check_selection(const char *dialect, const char *text, const char *expected)
{
    struct topic_tree *tree = topic_tree_new(NULL, 0, false, NULL);
    for (size_t i = 0; i < COUNT_OF(topic_set); i++)
        REQUIRE(topic_tree_add(tree, topic_set[i].key, NULL));
    struct topic_expression *expression = test_topic_parse(dialect, text);
    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(topic_set); i++)
        if (topic_tree_selects(tree, expression, topic_set[i].key))
            buffer_printf(&names, "%s%s", names.size ? " " : "", topic_set[i].name);
    CHECK_TEXT(buffer_text(&names), expected);
    buffer_fini(&names);
    topic_expression_unref(expression);
    topic_tree_free(tree);
}

TEST(topic, each_dialect_takes_its_own_forms_and_selects_the_same)
{
    static const char *const dialects[] = {SIMPLE, CONCRETE, CONCRETE_SET, FULL};
    static const struct {
        const char *text;
        size_t plainest; /* in dialects[] */
        const char *selects;
    } rows[] = {
        {"a:t1", 0, "t1"},
        {"\r\n news\t", 0, "news"},
        {"a:T1", 0, ""},
        {"a:t1/t3", 1, "t1/t3"},
        {"a:t1/b:x/y", 1, "t1/b:x/y"},
        {"a:t1/x", 1, ""},
        {"a:t1/t3//.", 2, "t1/t3 t1/t3/t6"},
        {"a:t1/t2|a:t4", 2, "t1/t2 t4"},
        {"a:*", 3, "t1 t4"},
        {"a:t1/*", 3, "t1/t2 t1/t3 t1/b:x"},
        {"a:t1/*/t3", 3, "t1/t2/t3"},
        {"a:t1/.", 3, "t1"},
        {"a:t1/t3//*", 3, "t1/t3/t6"},
        {"a:t1//t3", 3, "t1/t2/t3 t1/t3"},
        {"a://t3", 3, "t1/t2/t3 t1/t3 t4/t3"},
        {"a://t4", 3, "t4"},
        {"a://*", 3, "t1 t1/t2 t1/t2/t3 t1/t3 t1/t3/t6 t1/b:x t1/b:x/y t4 t4/t3"},
        {"*", 3, "t1 t4 b:r news"},
        {"//*", 3, "t1 t1/t2 t1/t2/t3 t1/t3 t1/t3/t6 t1/b:x t1/b:x/y t4 t4/t3 b:r news"},
        {"sys:*", 3, "LinkUp"},
        {"a:t1/", 4, NULL},
        {"/a:t1", 4, NULL},
        {"a:t1/b:*", 4, NULL},
        {"*:t1", 4, NULL},
        {"a://.", 4, NULL},
        {"a:t1/..", 4, NULL},
        {"a:t1[1]", 4, NULL},
        {"a:t1///t2", 4, NULL},
        {"a:t1|", 4, NULL},
        {"a:t1 /t2", 4, NULL},
        {"1st", 4, NULL},
        {" ", 4, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (size_t d = 0; d < COUNT_OF(dialects); d++) {
            struct error error = {0};
            if (d >= rows[i].plainest) {
                check_selection(dialects[d], rows[i].text, rows[i].selects);
                continue;
            }
            CU_ASSERT_PTR_NULL(test_topic_try(dialects[d], rows[i].text, &error));
            CHECK_REFUSAL(&error, ERROR_TOPIC_EXPRESSION, "topic");
        }
    }
}

TEST(topic, xpath_selects_elements_of_the_topic_set)
{
    check_selection(XPATH, "a:t1/t2 | //b:x", "t1/t2 t1/b:x");
    check_selection(XPATH, "/wstop:TopicSet/b:*", "b:r");
    check_selection(XPATH, "//*/news", "news");
    check_selection(XPATH, "//*[starts-with(local-name(), 't3')][@wstop:topic='true']",
                    "t1/t2/t3 t1/t3 t4/t3");
    check_selection(XPATH, "//*[parent::a:t4 or ancestor::b:x]", "t1/b:x/y t4/t3");
    check_selection(XPATH, "a:t1/*[2]", "t1/t3");
    check_selection(XPATH, "//*[t3]", "t1 t1/t2 t4");
    check_selection(XPATH, "//t6/..", "t1/t3");
    check_selection(XPATH, "(a:t1/*)[position() = 2]", "t1/t3");
    check_selection(XPATH, "a:t4//*[count(ancestor::*) = 2]", "t4/t3");
    check_selection(XPATH, "*[not(*)]", "b:r news");
    check_selection(XPATH, "sys:*[contains(local-name(), 'Up')]", "LinkUp");
    check_selection(XPATH, "count(*) * 2 div 1", "");
    check_selection(XPATH, "//@wstop:topic", "");
}

TEST(topic, an_xpath_union_may_have_many_members)
{
    struct buffer text = {0};
    for (int i = 0; i < 300; i++)
        buffer_printf(&text, "%s | ", i == 200 ? "news" : "a:none");
    buffer_append_text(&text, "a:t1/*[2]");
    check_selection(XPATH, text.data, "t1/t3 news");
    buffer_fini(&text);
}

TEST(topic, a_refusal_says_what_to_fix)
{
    static const char *const rows[][3] = {
        {SIMPLE, "a:t1/t2", "at column 6, a child topic needs the Concrete or Full dialect"},
        {CONCRETE, "a:t1/*", "\"*\" needs the Full dialect"},
        {CONCRETE, "m:Quotes", "add xmlns:m="},
        {FULL, "hot news", "white space"},
        {XPATH, "//*[m:x]", "add xmlns:m="},
        {XPATH, "a:none[matches(., 'x')]", "no function \"matches\""},
        {XPATH, "a:none[b:contains(., 'x')]", "\"b:contains\" cannot be called"},
        {XPATH, "a:none[contains(.)]", "contains() takes 2 arguments, not 1"},
        {XPATH, "a:none[$x]", "no variables"},
        {XPATH, "a:t1[", "column 6: expected a path"},
        {XPATH, "a:t1)|(a:t4", "column 5: expected an operator"},
        {XPATH, "a:t1/", "column 6: expected a name"},
        {XPATH, "a:none[count(1)]", "must be a path"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error = {0};
        CU_ASSERT_PTR_NULL(test_topic_try(rows[i][0], rows[i][1], &error));
        CHECK_REFUSAL(&error, ERROR_TOPIC_EXPRESSION, rows[i][2]);
    }
}

TEST(topic, equal_expressions_have_one_canonical_text)
{
    static const char *const rows[][3] = {
        {FULL, "other:x/./y|b:z|a:x/y", "{urn:a}x/y|{urn:b}z"},
        {XPATH, "b:z | a:x/y", "{urn:a}x/y|{urn:b}z"},
        {FULL, "x//*//*//.", "x/*/*/**"},
        {FULL, "x/*/*//.", "x/*/*/**"},
        {FULL, "a://x", "{urn:a}*/**/x|{urn:a}x"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct topic_expression *expression = test_topic_parse(rows[i][0], rows[i][1]);
        CHECK_TEXT(topic_expression_canonical(expression), rows[i][2]);
        CU_ASSERT_PTR_NULL(topic_expression_key(expression));
        topic_expression_unref(expression);
    }
}

TEST(topic, a_union_gives_up_its_members)
{
    struct topic_expression *expression = test_topic_parse(FULL, "y//.|x");
    REQUIRE(topic_expression_path_count(expression) == 2);
    struct topic_expression *first = topic_expression_path(expression, 0);
    struct topic_expression *second = topic_expression_path(expression, 1);
    CHECK_TEXT(topic_expression_key(first), "x");
    CHECK_TEXT(topic_expression_canonical(second), "y/**");
    topic_expression_unref(first);
    topic_expression_unref(second);
    topic_expression_unref(expression);
}

TEST(topic, every_dialect_uri_is_read_back)
{
    for (enum topic_dialect dialect = TOPIC_SIMPLE; dialect < TOPIC_DIALECT_COUNT; dialect++) {
        for (enum topic_generation generation = 0; generation <= TOPIC_GENERATION_IBM; generation++) {
            struct topic_source source = {.dialect = topic_dialect_uri(dialect, generation), .strict = true};
            enum topic_dialect read;
            CU_ASSERT(topic_dialect_of(&source, &read, NULL, NULL) && read == dialect);
        }
    }
    CHECK_TEXT(topic_dialect_uri(TOPIC_FULL, TOPIC_GENERATION_2004),
               "http://docs.oasis-open.org/wsn/2004/06/TopicExpression/Full");
    struct error error;
    CU_ASSERT_PTR_NULL(test_topic_try("urn:regex", "x", &error));
    CHECK_REFUSAL(&error, ERROR_TOPIC_DIALECT, "urn:regex");
}

static void check_spelling(struct topic_spelling *spelling, const char *expected)
{
    struct buffer written = {0};
    buffer_append_text(&written, spelling->text);
    namespaces_write(spelling->namespaces, &written);
    CHECK_TEXT(written.data, expected);
    buffer_fini(&written);
    topic_spelling_fini(spelling);
}

TEST(topic, published_forms_are_read_leniently_and_refused_strictly)
{
    static const struct {
        const char *dialect;
        const char *text;
        const char *key;
        const char *delivered;
        bool is_standard;
    } rows[] = {
        {FULL, " other:x/b:y\n", "{urn:a}x/{urn:b}y", "other:x/b:y xmlns:b=\"urn:b\" xmlns:other=\"urn:a\"",
         true},
        {NULL, "x/y", "x/y", "x/y", false},
        {"http://docs.oasis-open.org/wsn/t1/TopicExpression/Simple", "x", "x", "x", false},
        {"http://doc.oasis-open.org/wsn/t-1/TopicExpression/Full", "x/.", "x", "x", false},
        {CONCRETE_SET, "a:x/y//.", "{urn:a}x/y", "a:x/y xmlns:a=\"urn:a\"", false},
        {CONCRETE, "x/y//. ", "x/y", "x/y", false},
        {CONCRETE, "x/y/", "x/y", "x/y", false},
        {CONCRETE, "tns1:Device", "{" TOPIC_ONVIF_NAMESPACE "}Device",
         "tns1:Device xmlns:tns1=\"" TOPIC_ONVIF_NAMESPACE "\"", false},
        {SIMPLE, "ihe:Entry", "{urn:ihe:iti:dsub:2009}Entry", "ihe:Entry xmlns:ihe=\"urn:ihe:iti:dsub:2009\"",
         false},
        {CONCRETE, "who:x/what:y", "who:x/what:y", "who:x/what:y", false},
        {SIMPLE, "http://h/2030/01:Changed", "<http://h/2030/01:Changed>", "http://h/2030/01:Changed", false},
        {FULL, "http://h/a/", "<http://h/a/>", "http://h/a/", false},
        {SIMPLE, "urn:oid:1.2", "<urn:oid:1.2>", "urn:oid:1.2", false},
    };
    struct namespaces *bindings = test_topic_bindings();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct topic_source source = {
            .dialect = rows[i].dialect, .text = rows[i].text, .namespaces = bindings};
        struct topic_spelling spelling;
        const char *leniency = NULL;
        char *key = topic_key_parse(&source, &spelling, &leniency, NULL);
        CHECK_TEXT(key, rows[i].key);
        REQUIRE(key && topic_key_is_valid(key));
        check_spelling(&spelling, rows[i].delivered);
        CU_ASSERT_EQUAL(!leniency, rows[i].is_standard);
        free(key);

        source.strict = true;
        key = topic_key_parse(&source, NULL, NULL, NULL);
        CHECK_TEXT(key, rows[i].is_standard ? rows[i].key : NULL);
        free(key);
    }
    struct error error;
    CU_ASSERT_PTR_NULL(
        topic_key_parse(&(struct topic_source){.dialect = FULL, .text = "x/*"}, NULL, NULL, &error));
    CHECK_REFUSAL(&error, ERROR_TOPIC_MULTIPLE, "x/*");
    namespaces_unref(bindings);
}

TEST(topic, leniency_never_widens_a_filter)
{
    static const char *const rows[][4] = {
        /* the dialect, the text, a topic that it selects, one that it does not */
        {FULL, "who:*", "who:x", "x"},
        {FULL, "who://*", "who:x/y", "{who}x"},
        {FULL, "x/*/y | z//.", "z", "x/y"},
        {FULL, "http://h/a", "<http://h/a>", "http:h/a"},
        {CONCRETE_SET, "tns1://.", "{" TOPIC_ONVIF_NAMESPACE "}x/y", "x/y"},
        {XPATH, "tns1:*[1]", "{" TOPIC_ONVIF_NAMESPACE "}x", "x"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct topic_source source = {.dialect = rows[i][0], .text = rows[i][1]};
        const char *leniency = NULL;
        struct topic_expression *expression = topic_expression_parse(&source, &leniency, NULL);
        REQUIRE(expression && leniency);
        CU_ASSERT(topic_expression_matches(expression, rows[i][2]));
        CU_ASSERT(!topic_expression_matches(expression, rows[i][3]));
        topic_expression_unref(expression);
        source.strict = true;
        CU_ASSERT_PTR_NULL(topic_expression_parse(&source, NULL, NULL));
    }
    CU_ASSERT_PTR_NULL(
        topic_expression_parse(&(struct topic_source){.dialect = FULL, .text = "x/"}, NULL, NULL));
    CU_ASSERT_PTR_NULL(topic_expression_parse(&(struct topic_source){.text = "x//."}, NULL, NULL));
}

TEST(topic, a_default_namespace_takes_the_root_unless_it_is_the_protocols)
{
    static const char *const rows[][3] = {
        {"urn:d", "{urn:d}x/y", "t1:x/y xmlns:t1=\"urn:d\""},
        {"http://docs.oasis-open.org/wsn/b-2", "x/y", "x/y"},
        {"http://www.w3.org/2003/05/soap-envelope", "x/y", "x/y"},
        {"http://docs.oasis-open.org/wsn/2004/06/TopicSpaces/adHoc", "x/y", "x/y"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct namespaces *bindings = namespaces_with(NULL, "", rows[i][0]);
        struct topic_source source = {
            .dialect = CONCRETE, .text = "x/y", .namespaces = bindings, .strict = true};
        struct topic_spelling spelling;
        char *key = topic_key_parse(&source, &spelling, NULL, NULL);
        REQUIRE(key);
        CHECK_TEXT(key, rows[i][1]);
        check_spelling(&spelling, rows[i][2]);
        free(key);
        namespaces_unref(bindings);
    }
}

TEST(topic, spelling_never_declares_a_literal_prefix)
{
    struct namespaces *bindings = test_topic_bindings();
    struct topic_spelling spelling;
    topic_key_spell("{urn:a}x/a:y/t1:z", bindings, &spelling);
    check_spelling(&spelling, "t2:x/a:y/t1:z xmlns:t2=\"urn:a\"");
    namespaces_unref(bindings);
}

TEST(topic, only_sound_keys_are_valid)
{
    static const char *const unsound[] = {"",    "/",     "x/",    "x//y", "{}x",  "{u",
                                          "{u}", "{u}*",  "x|y",   "<x>",  "<u:x", "x/<u:x>",
                                          ":x",  "p:q:r", "{u{}x", "1",    "\xff"};
    for (size_t i = 0; i < COUNT_OF(unsound); i++)
        CHECK_TEXT(topic_key_is_valid(unsound[i]) ? unsound[i] : NULL, NULL);
    CU_ASSERT(topic_key_is_valid("{http://h/a|b}x/p:y/\xc3\xa9"));
    CU_ASSERT(topic_key_is_simple("{http://h/a}x") && !topic_key_is_simple("x/y"));
}

TEST(topic, depth_is_limited_and_gaps_do_not_multiply_the_work)
{
    struct buffer text = {0};
    struct buffer key = {0};
    for (int i = 0; i < TOPIC_MAX_DEPTH; i++) {
        buffer_append_text(&key, i ? "/x" : "x");
        buffer_append_text(&text, i == 0 ? "x" : i < TOPIC_MAX_DEPTH / 2 ? "//x" : "");
    }
    struct topic_expression *hit = test_topic_parse(FULL, text.data);
    buffer_append_text(&text, "//y");
    struct topic_expression *miss = test_topic_parse(FULL, text.data);
    CU_ASSERT(topic_expression_matches(hit, key.data) && !topic_expression_matches(miss, key.data));
    CU_ASSERT(!topic_expression_overlaps(hit, miss));

    struct error error;
    buffer_append_text(&key, "/x");
    CU_ASSERT_PTR_NULL(test_topic_try(CONCRETE, key.data, &error));
    CHECK_REFUSAL(&error, ERROR_TOPIC_EXPRESSION, "at most 48 levels");
    topic_expression_unref(hit);
    topic_expression_unref(miss);
    buffer_fini(&text);
    buffer_fini(&key);
}

TEST(topic, channels_and_keys_map_both_ways)
{
    static const char *const rows[][2] = {
        {"a/Quotes/ACME", "{urn:a}Quotes/ACME"},
        {"a/x/b@y/z", "{urn:a}x/{urn:b}y/z"},
        {"chat/room-1", "chat/room-1"},
        {"chat/42/me@home", "chat/_x0034_2/me_x0040_home"},
        {"a/42", "{urn:a}_x0034_2"},
        {"x/~me", "x/_x007E_me"},
        {"a", "a"},
        {"~61/x", "a/x"},
        {"~6Deta/x", "meta/x"},
        {"a/BRK~2EB", "{urn:a}BRK.B"},
        {"caf~C3~A9", "caf\xc3\xa9"},
        {"x/b_x0040_y", "x/b_x0040_y"},
        {"~7Burn~3Ac~7Dx/p~3Ay", "{urn:c}x/p:y"},
        {"~3Chttp~3A~2F~2Fh~3E", "<http://h>"},
    };
    struct namespaces *prefixes = test_topic_bindings();
    struct buffer channel = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *key = topic_channel_to_key(rows[i][0], prefixes, NULL);
        CHECK_TEXT(key, rows[i][1]);
        free(key);
        topic_channel_write(&channel, rows[i][1], prefixes, TOPIC_CHANNEL_PORTABLE);
        CHECK_TEXT(channel.data, rows[i][0]);
        buffer_truncate(&channel, 0);
    }
    char *key = topic_channel_to_key("/a:BRK.B/1 2", prefixes, NULL);
    REQUIRE(key);
    topic_channel_write(&channel, key, prefixes, TOPIC_CHANNEL_COMETD);
    CHECK_TEXT(channel.data, "a/BRK.B/1 2");
    free(key);
    buffer_fini(&channel);
    namespaces_unref(prefixes);
}

TEST(topic, channel_wildcards_become_expressions)
{
    static const char *const rows[][2] = {
        {"/a/x/*", "{urn:a}x/*"},
        {"/a/x/**", "{urn:a}x/*/**"},
        {"/a/*", "{urn:a}*"},
        {"/a/**", "{urn:a}*/**"},
        {"/*", "{}*"},
        {"/**", "*/**"},
        {"/", NULL},
        {"/x//y", NULL},
        {"/x/", NULL},
        {"/x/**/y", NULL},
        {"/x/y*", NULL},
        {"/no:x", NULL},
    };
    struct namespaces *prefixes = test_topic_bindings();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct topic_expression *expression = topic_channel_to_expression(rows[i][0], prefixes, NULL);
        CHECK_TEXT(expression ? topic_expression_canonical(expression) : NULL, rows[i][1]);
        topic_expression_unref(expression);
    }
    struct error error;
    CU_ASSERT_PTR_NULL(topic_channel_to_key("/x/*", prefixes, &error));
    CHECK_REFUSAL(&error, ERROR_TOPIC_MULTIPLE, "wildcard");
    namespaces_unref(prefixes);
}
