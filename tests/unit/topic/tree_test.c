#include "base/memory.h"
#include "base/text.h"

#include "../support/topic_support.h"

#include <stdlib.h>
#include <string.h>

#define BINDINGS " xmlns:a='urn:a' xmlns:b='urn:b' xmlns:qos='urn:wsnd:qos:1' "
#define NAMESPACE(attributes, topics)                                                                        \
    "<TopicNamespace xmlns='" TOPIC_SET_NAMESPACE "'" BINDINGS attributes ">\n" topics "</TopicNamespace>"
#define IN_A(topics) NAMESPACE("targetNamespace='urn:a'", topics)
#define IN_B(topics) NAMESPACE("targetNamespace='urn:b'", topics)

static struct topic_tree *try_load(const char *first, const char *second, bool fixed, struct error *error)
{
    struct topic_document documents[] = {{"one.xml", first, strlen(first)},
                                         {"two.xml", second, second ? strlen(second) : 0}};
    return topic_tree_new(documents, second ? 2 : 1, fixed, error);
}

static struct topic_tree *load(const char *first, const char *second, bool fixed)
{
    struct error error;
    struct topic_tree *tree = try_load(first, second, fixed, &error);
    if (!tree)
        unit_fail(error.text, __FILE__, __LINE__);
    return tree;
}

static struct topic_target publish(const struct topic_tree *tree, const char *key)
{
    struct topic_target target;
    struct error error;
    if (!topic_tree_check_publish(tree, key, &target, &error))
        unit_fail(error.text, __FILE__, __LINE__);
    return target;
}

static void check_no_publish(const struct topic_tree *tree, const char *key, enum error_code code,
                             const char *words)
{
    struct topic_target target;
    struct error error = {0};
    CU_ASSERT(!topic_tree_check_publish(tree, key, &target, &error));
    CHECK_REFUSAL(&error, code, words);
}

static enum error_code subscribe(const struct topic_tree *tree, const char *dialect, const char *text)
{
    struct topic_expression *expression = test_topic_parse(dialect, text);
    struct error error;
    bool accepted = topic_tree_check_subscribe(tree, expression, &error);
    topic_expression_unref(expression);
    return accepted ? ERROR_NONE : error.code;
}

static void list_topic(const char *key, enum topic_kind kind, const struct topic_rules *rules, void *context)
{
    (void)rules;
    if (kind != TOPIC_SYSTEM)
        buffer_printf(context, "%s ", key);
}

static void check_topics(const struct topic_tree *tree, const char *below, const char *expected)
{
    struct buffer keys = {0};
    topic_tree_each(tree, below, list_topic, &keys);
    CHECK_TEXT(buffer_text(&keys), expected);
    buffer_fini(&keys);
}

TEST(topic, final_forbids_what_is_not_declared)
{
    struct topic_tree *tree =
        load(NAMESPACE("targetNamespace='urn:a' final='1'",
                       "<Topic name='open'/><Topic name='shut' final='true'><Topic name='inner'/></Topic>"),
             NULL, false);
    CU_ASSERT(!publish(tree, "{urn:a}shut/inner").is_new);
    CU_ASSERT(publish(tree, "{urn:a}shut/inner/more").is_new && publish(tree, "{urn:a}open/x/y").is_new);
    CU_ASSERT(publish(tree, "{urn:b}x").is_new && !publish(tree, TOPIC_SYSTEM_KEY("CameraDown")).is_new);
    check_no_publish(tree, "{urn:a}Opem", ERROR_TOPIC_NOT_SUPPORTED,
                     "namespace is final; did you mean \"open\"?");
    check_no_publish(tree, "{urn:a}shut/x/y", ERROR_TOPIC_NOT_SUPPORTED, "the topic above it is final");
    check_no_publish(tree, "x/{urn:a}extension", ERROR_TOPIC_NOT_SUPPORTED, "namespace is final");
    check_no_publish(tree, TOPIC_SYSTEM_KEY("Mine"), ERROR_TOPIC_NOT_SUPPORTED, "namespace is final");
    CU_ASSERT(!topic_tree_add(tree, "{urn:a}third", NULL) && !topic_tree_can_add(tree, "{urn:a}third", NULL));

    CU_ASSERT_EQUAL(subscribe(tree, FULL, "a:shut/*|a://later|a:open/later"), ERROR_NONE);
    CU_ASSERT_EQUAL(subscribe(tree, FULL, "a:open|a:third//."), ERROR_TOPIC_NOT_SUPPORTED);
    topic_tree_free(tree);
}

TEST(topic, a_fixed_set_grows_only_by_adding)
{
    struct topic_tree *tree = load(IN_A("<Topic name='x'><Topic name='y'/></Topic>"), NULL, true);
    check_no_publish(tree, "{urn:a}x/z", ERROR_TOPIC_NOT_SUPPORTED, "the topic set is fixed");
    CU_ASSERT_EQUAL(subscribe(tree, FULL, "a:x/z|//y"), ERROR_NONE);
    CU_ASSERT_EQUAL(subscribe(tree, FULL, "a:x/*/*"), ERROR_TOPIC_NOT_SUPPORTED);
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "a:x/*[2]"), ERROR_TOPIC_NOT_SUPPORTED);
    REQUIRE(topic_tree_add(tree, "{urn:a}x/z", NULL));
    CU_ASSERT(!publish(tree, "{urn:a}x/z").is_new);
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "a:x/*[2]"), ERROR_NONE);
    topic_tree_free(tree);
}

TEST(topic, topics_are_added_and_removed_at_run_time)
{
    struct topic_tree *tree = load(IN_A("<Topic name='x'/>"), NULL, false);
    size_t count = topic_tree_count(tree);
    size_t size = topic_tree_size(tree);
    static const char *const keys[] = {"p/q/r", "p/q/r/s", "p/t", "p/t"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        REQUIRE(topic_tree_add(tree, keys[i], NULL));
    CU_ASSERT(topic_tree_count(tree) == count + 3 && topic_tree_size(tree) == size + 5);
    CU_ASSERT(topic_tree_kind(tree, "p/q") == TOPIC_ABSENT && publish(tree, "p/q").is_new);
    check_topics(tree, "p/q", "p/q/r p/q/r/s ");

    REQUIRE(topic_tree_remove(tree, "p/q/r", NULL));
    check_topics(tree, NULL, "{urn:a}x p/t ");
    REQUIRE(topic_tree_remove(tree, "p/t", NULL));
    CU_ASSERT(topic_tree_count(tree) == count && topic_tree_size(tree) == size);

    struct error error;
    CU_ASSERT(!topic_tree_remove(tree, "p", &error));
    CHECK_REFUSAL(&error, ERROR_NOT_FOUND, "no topic p");
    CU_ASSERT(!topic_tree_remove(tree, "{urn:a}x", &error));
    CHECK_REFUSAL(&error, ERROR_CONFLICT, "one.xml:2");
    topic_tree_free(tree);
}

TEST(topic, qualities_and_validity_are_inherited_and_types_are_not)
{
    struct topic_tree *tree = load(
        IN_A("<Topic name='x' messageTypes=' a:One\tb:Two ' qos:requireValid='true'>\n"
             "<MessagePattern> b:n > 1 </MessagePattern>"
             "<Topic name='y' "
             "qos:requireValid='false'><qos:Delivery><qos:Priority>9</qos:Priority></qos:Delivery></Topic>"
             "<qos:Delivery><qos:Priority>1</qos:Priority><qos:Timeout>PT5S</qos:Timeout></qos:Delivery></"
             "Topic>"),
        NULL, false);
    const struct topic_rules *own = publish(tree, "{urn:a}x").rules;
    REQUIRE(own->message_type_count == 2 && own->pattern && own->quality_count == 2 && own->require_valid);
    CHECK_TEXT(own->message_types[1].uri, "urn:b");
    CHECK_TEXT(own->message_types[1].name, "Two");
    CHECK_TEXT(own->pattern->text, "b:n > 1");
    CHECK_TEXT(own->pattern->dialect, XPATH);
    CHECK_TEXT(own->pattern->place, "one.xml:3");
    CHECK_TEXT(namespaces_lookup(own->pattern->namespaces, "b"), "urn:b");
    CU_ASSERT(topic_tree_pattern_count(tree) == 1 && topic_tree_pattern(tree, 0) == own->pattern);
    CHECK_TEXT(own->qualities[0].value, "1");

    const struct topic_rules *newcomer = publish(tree, "{urn:a}x/new").rules;
    CU_ASSERT(!newcomer->message_type_count && !newcomer->pattern && newcomer->require_valid);
    const struct topic_rules *deeper = publish(tree, "{urn:a}x/y/new").rules;
    REQUIRE(deeper->quality_count == 2 && !deeper->require_valid);
    CHECK_TEXT(deeper->qualities[0].value, "9");
    CHECK_TEXT(deeper->qualities[1].name, "Timeout");
    topic_tree_free(tree);
}

TEST(topic, an_extension_topic_is_reached_only_through_its_parent)
{
    struct topic_tree *tree =
        load(IN_B("<Topic name='f' parent='a:x/b:e'/><Topic name='e' parent='a:x'><Topic name='y'/></Topic>"),
             IN_A("<Topic name='x'/>"), false);
    check_topics(tree, NULL, "{urn:a}x {urn:a}x/{urn:b}e {urn:a}x/{urn:b}e/y {urn:a}x/{urn:b}e/{urn:b}f ");
    check_no_publish(tree, "{urn:b}e", ERROR_TOPIC_NOT_SUPPORTED, "its only path is {urn:a}x/{urn:b}e");
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "//b:e/y"), ERROR_NONE);
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "b:e/y"), ERROR_TOPIC_NOT_SUPPORTED);
    topic_tree_free(tree);
}

static void check_expansion(const struct topic_tree *tree, const char *text, const char *expected)
{
    struct topic_expression *expression = test_topic_parse(FULL, text);
    struct topic_expression *expanded = topic_tree_expand(tree, expression);
    CHECK_TEXT(topic_expression_canonical(expanded), expected);
    topic_expression_unref(expanded);
    topic_expression_unref(expression);
}

TEST(topic, aliases_expand_and_a_cycle_adds_nothing)
{
    struct topic_tree *tree = load(
        "<TopicSpace xmlns='http://docs.oasis-open.org/wsn/2004/06/wsn-WS-Topics-1.2-draft-01.xsd'" BINDINGS
        "xmlns:xsd='http://www.w3.org/2001/XMLSchema' targetNamespace='urn:a'>"
        "<Topic name='real' messageTypes='xsd:any'/>"
        "<Topic name='far'><AliasRef>a:near</AliasRef></Topic>"
        "<Topic name='near'><AliasRef Dialect='" SIMPLE "'>a:real</AliasRef></Topic>"
        "<Topic name='ping'><AliasRef>a:pong|b:x//.</AliasRef></Topic>"
        "<Topic name='pong'><AliasRef>a:ping|a:far</AliasRef></Topic>"
        "<Topic name='self'><AliasRef>a:self</AliasRef></Topic></TopicSpace>",
        NULL, false);
    check_expansion(tree, "a:far", "{urn:a}real");
    check_expansion(tree, "a:ping|z", "z|{urn:a}real|{urn:b}x/**");
    check_expansion(tree, "a:*", "{urn:a}*|{urn:a}real|{urn:b}x/**");
    check_expansion(tree, "a:self", "");
    CHECK_TEXT(publish(tree, "{urn:a}far").key, "{urn:a}real");
    CU_ASSERT_EQUAL(publish(tree, "{urn:a}far").rules->message_type_count, 0);
    check_no_publish(tree, "{urn:a}pong", ERROR_TOPIC_MULTIPLE, "alias of several");
    check_no_publish(tree, "{urn:a}self", ERROR_TOPIC_NOT_SUPPORTED, "leads to no topic");
    check_no_publish(tree, "{urn:a}far/x", ERROR_TOPIC_NOT_SUPPORTED, "an alias has no children");
    topic_tree_free(tree);
}

TEST(topic, a_bad_document_is_refused_with_file_and_line)
{
    static const char *const rows[][3] = {
        {IN_A("<Topic name='x'>\n</topic>"), NULL, "one.xml:3: "},
        {"<Topics/>", NULL, "one.xml:1: the root element is {}Topics"},
        {NAMESPACE("", ""), NULL, "one.xml:1: TopicNamespace needs a targetNamespace"},
        {IN_A("<Topic/>"), NULL, "one.xml:2: Topic needs a name"},
        {IN_A("<Topic name='x/y'/>"), NULL, "one.xml:2: \"x/y\" is not a topic name"},
        {IN_A("<Topic name='x' Final='true'/>"), NULL, "one.xml:2: Topic has no attribute \"Final\""},
        {IN_A("<Topic name='x' final='yes'/>"), NULL, "one.xml:2: final: "},
        {IN_A("<Topic name='x' messageTypes='a:x no:y'/>"), NULL, "one.xml:2: messageTypes: "},
        {IN_A("<topic name='x'/>"), NULL, "one.xml:2: unexpected element"},
        {IN_A("<Topic xmlns='' name='x'/>"), NULL, "one.xml:2: Topic is in no namespace"},
        {IN_A("<Topic name='x'><qos:Priority>1</qos:Priority></Topic>"), NULL, "qos:Delivery"},
        {IN_A("<Topic name='x'><qos:Delivery><Priority/></qos:Delivery></Topic>"), NULL,
         "a quality of service is in"},
        {IN_A("<Topic name='x'><AliasRef>x/</AliasRef></Topic>"), NULL, "one.xml:2: \"x/\" is not a Full"},
        {IN_A("<Topic name='x'><Topic name='y'/>\n<Topic name='y'/></Topic>"), NULL,
         "one.xml:3: topic {urn:a}x/y is declared already, at one.xml:2"},
        {IN_A(""), IN_A(""), "two.xml:1: namespace urn:a has a document already, at one.xml:1"},
        {NAMESPACE("targetNamespace='" TOPIC_SYSTEM_NAMESPACE "'", ""), NULL, "has a document already"},
        {IN_A("<Topic name='x' final='true'/>"), IN_B("<Topic name='e' parent='a:x'/>"),
         "two.xml:2: the parent"},
        {IN_A("<Topic name='x'/><Topic name='x' parent='p'/>"), NULL, "two top-level topics"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error error = {0};
        CU_ASSERT_PTR_NULL(try_load(rows[i][0], rows[i][1], false, &error));
        CHECK_TEXT(strstr(error.text, rows[i][2]) ? rows[i][2] : error.text, rows[i][2]);
    }
}

TEST(topic, documents_work_as_windows_saves_them)
{
#define CAFE(letter) IN_A("\r\n\t<Topic name=' caf" letter " ' final=' true '/>\r\n") "\r\n"
    static const char marked[] = "\xef\xbb\xbf<?xml version='1.0'?>\r\n" CAFE("\xc3\xa9");
    static const char ansi[] = "<?xml version='1.0' encoding='windows-1252'?>\r\n" CAFE("\xe9");
    struct buffer wide = {0};
    buffer_append_text(&wide, "\xff\xfe");
    for (const char *byte = "<?xml version='1.0' encoding='UTF-8'?>\r\n" CAFE("\xe9"); *byte; byte++)
        buffer_append(&wide, (char[]){*byte, 0}, 2);

    const struct topic_document documents[] = {{"marked.xml", marked, sizeof marked - 1},
                                               {"ansi.xml", ansi, sizeof ansi - 1},
                                               {"wide.xml", wide.data, wide.size}};
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        struct topic_tree *tree = topic_tree_new(&documents[i], 1, false, NULL);
        REQUIRE(tree);
        check_topics(tree, NULL, "{urn:a}caf\xc3\xa9 ");
        check_no_publish(tree, "{urn:a}caf\xc3\xa9/x", ERROR_TOPIC_NOT_SUPPORTED, "final");
        topic_tree_free(tree);
    }
    buffer_fini(&wide);
}

TEST(topic, the_shipped_documents_load)
{
    struct topic_tree *tree = topic_tree_load("topics", false, NULL);
    REQUIRE(tree);
    CHECK_TEXT(namespaces_lookup(topic_tree_prefixes(tree), "m"), "urn:example:market");
    struct topic_target quote = publish(tree, "{urn:example:market}Quotes/ACME");
    CU_ASSERT(!quote.is_new && !quote.rules->message_type_count && !quote.rules->pattern);
    CU_ASSERT_PTR_NOT_NULL(publish(tree, "{urn:example:sensors}Readings/Humidity").rules->pattern);
    topic_tree_free(tree);

    struct error error;
    CU_ASSERT_PTR_NULL(topic_tree_load("topics/missing", false, &error));
    CHECK_REFUSAL(&error, ERROR_SYSTEM, "topics/missing: No such file");
}

static bool hides_some(const char *key, void *context)
{
    (void)context;
    return !topic_key_is_system(key) && !text_equal(key, "{urn:a}x") && !text_ends(key, "secret");
}

TEST(topic, the_topic_set_shows_only_what_is_visible)
{
    struct topic_tree *tree =
        load(IN_A("<Topic name='x'><Topic name='y'/><Topic name='secret'/></Topic>"), NULL, false);
    static const char *const keys[] = {"{urn:a}x/y/{urn:c&d}e", "p/secret", "news", "<urn:x:y>", "who:x"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        REQUIRE(topic_tree_add(tree, keys[i], NULL));
    struct buffer written = {0};
    topic_tree_write(tree, &written, NULL, hides_some, NULL);
    CHECK_TEXT(written.data, "<wstop:TopicSet xmlns:wstop=\"" TOPIC_SET_NAMESPACE "\" xmlns=\"\">"
                             "<a:x xmlns:a=\"urn:a\"><y wstop:topic=\"true\">"
                             "<tns:e xmlns:tns=\"urn:c&amp;d\" wstop:topic=\"true\"/></y></a:x>"
                             "<news wstop:topic=\"true\"/></wstop:TopicSet>");
    buffer_fini(&written);
    topic_tree_free(tree);
}

TEST(topic, a_runaway_query_is_refused_and_selects_nothing)
{
    static const char runaway[] =
        "//*[//*[//*[//*[//*[count(//*) > 0]]]]]|//*[count(//*[count(//*[count(//*) > 0]) > 0]) > 0]";
    struct topic_tree *tree = topic_tree_new(NULL, 0, false, NULL);
    for (int i = 0; i < 300; i++) {
        char *key = text_format("x/t%d", i);
        REQUIRE(topic_tree_add(tree, key, NULL));
        free(key);
    }
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, runaway), ERROR_TOPIC_EXPRESSION);
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "//*[not(*)]"), ERROR_NONE);
    struct topic_expression *expression = test_topic_parse(XPATH, runaway);
    CU_ASSERT(!topic_tree_selects(tree, expression, "x/t1"));
    topic_expression_unref(expression);
    topic_tree_free(tree);
}

TEST(topic, a_large_set_takes_only_queries_on_a_topics_own_path)
{
    struct topic_tree *tree = topic_tree_new(NULL, 0, false, NULL);
    for (int i = 0; i < 10001; i++) {
        char *key = text_format("x/t%d", i);
        REQUIRE(topic_tree_add(tree, key, NULL));
        free(key);
    }
    CU_ASSERT_EQUAL(subscribe(tree, XPATH, "x/*[1]"), ERROR_TOPIC_EXPRESSION);
    struct topic_expression *expression = test_topic_parse(XPATH, "//*[parent::x]");
    CU_ASSERT(topic_tree_check_subscribe(tree, expression, NULL) &&
              topic_tree_selects(tree, expression, "x/t7"));
    topic_expression_unref(expression);
    topic_tree_free(tree);
}
