#include "../support/filter_support.h"

#include "base/text.h"
#include "xml/document.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char quote[] =
    "<p:e xmlns:p='urn:p' id='7'><p:symbol>ACME</p:symbol><p:price> 125.50 </p:price><n>1</n><n>9</n></p:e>";

static char *repeated(const char *before, const char *part, size_t count, const char *after)
{
    struct buffer text = {0};

    buffer_append_text(&text, before);
    while (count--)
        buffer_append_text(&text, part);
    buffer_append_text(&text, after);
    return buffer_take(&text);
}

TEST(selector, the_root_element_is_the_context_node)
{
    struct filter_bench bench = filter_bench_open();

    filter_expect(&bench, "p:price > 5", quote, true);
    filter_expect(&bench, "/p:e/p:price > 5", quote, true);
    filter_expect(&bench, "//q:price > 5 and @id = 7", quote, true);
    filter_expect(&bench, "price > 5", quote, false);
    filter_expect(&bench, "r:price > 5", quote, false);
    filter_expect(&bench, "p:price = 125.5", quote, true);
    filter_expect(&bench, "p:price = '125.50'", quote, false);
    filter_expect(&bench, "n > 5 and n < 2", quote, true);
    filter_expect(&bench, "div div div = 1 and and", "<e><div>3</div><and/></e>", true);
    filter_expect(&bench, "@xml:lang = 'en' and lang('en')", "<e xml:lang='en'/>", true);
    filter_expect(&bench, "id('k') = 1 and processing-instruction('t')", "<e><a xml:id='k'>1</a><?t x?></e>",
                  true);
    filter_expect(&bench, "\xEF\xBB\xBF n = 1\r\n", quote, true);
    filter_expect(&bench, "true()", "<broken", false);
    filter_bench_close(&bench);
}

TEST(selector, bad_xpath_is_refused_with_its_column)
{
    static const char *const cases[][2] = {
        {"", "column 1: expected a path"},
        {"é = 1 and z:b", "column 11: prefix \"z\" is not declared"},
        {"contain(a, 'x')", "no function \"contain\"; the nearest is \"contains\""},
        {"p:f(1)", "\"p:f\" cannot be called"},
        {"contains(a)", "contains() takes 2 arguments, not 1"},
        {"string(a, b)", "at most 1 argument, not 2"},
        {"count(1)", "must be a path"},
        {"$.a == 1", "no variables"},
        {"a == 1", "column 4: expected a value; XPath compares with a single"},
        {"a[1", "column 4: expected \"]\", but the expression ends"},
        {"a = 'x", "column 5: the string"},
        {"a b", "column 3: expected an operator"},
        {"1 | a", "joins paths only"},
        {"(1)/a", "can only follow a path"},
        {"up::a", "not an axis"},
        {"a = '\xFF'", "not UTF-8"},
        {"a = '\x01'", "a character that cannot be used"},
    };
    struct filter_bench bench = filter_bench_open();
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT_PTR_NULL(selector_compile(NULL, cases[i][0], bench.namespaces, &error));
        CU_ASSERT_EQUAL(error.code, ERROR_SELECTOR);
        filter_expect_words(&error, cases[i][1]);
    }
    CU_ASSERT_PTR_NULL(selector_compile("urn:sql", "a", NULL, &error));
    filter_expect_words(&error, "\"urn:sql\" is not known");
    char *deep = repeated("", "(", 4000, "a");
    CU_ASSERT_PTR_NULL(selector_compile(NULL, deep, NULL, &error));
    filter_expect_words(&error, "nested more than 100 deep");
    free(deep);
    char *wide = repeated("n = 0", " or n=2", 1100, " or n = 9");
    filter_expect(&bench, wide, quote, true);
    free(wide);
    filter_bench_close(&bench);
}

TEST(selector, agrees_with_plain_libxml2)
{
    struct filter_bench bench = filter_bench_open();
    uint64_t seed = 1;
    int true_count = 0;

    for (int i = 0; i < 4000; i++) {
        struct buffer payload = {0};
        struct buffer text = {0};
        filter_random_payload(&seed, &payload);
        filter_random_xpath(&seed, &text, 2);
        bool holds = filter_plain_xpath(text.data, payload.data);
        filter_expect(&bench, text.data, payload.data, holds);
        true_count += holds;
        buffer_fini(&payload);
        buffer_fini(&text);
    }
    CU_ASSERT(true_count > 500 && true_count < 3500);
    filter_bench_close(&bench);
}

TEST(selector, item_filters_need_no_prefix)
{
    static const char payload[] = "<Message xmlns='http://www.onvif.org/ver10/schema'><Data><SimpleItem "
                                  "Name='IsMotion' Value='true'/></Data></Message>";
    static const char *const texts[] = {"boolean(//tt:SimpleItem[@Name='IsMotion'])",
                                        "boolean(//SimpleItem[@Value=\"true\"])"};
    struct filter_bench bench = filter_bench_open();
    struct event event;

    event_init(&event, payload, strlen(payload), 0);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct selector *selector = selector_compile(SELECTOR_DIALECT_ITEM_FILTER, texts[i], NULL, NULL);
        REQUIRE(selector);
        CU_ASSERT_EQUAL(selector_evaluate(selector, bench.evaluator, &event, BUDGET_POOL), FILTER_TRUE);
        selector_unref(selector);
    }
    event_fini(&event);
    filter_bench_close(&bench);
}

static bool same_key(const struct filter_bench *bench, const char *left_text, const char *right_text)
{
    struct selector *left = filter_compile(bench, left_text);
    struct selector *right = filter_compile(bench, right_text);
    bool same = text_equal(selector_canonical(left), selector_canonical(right));

    selector_unref(left);
    selector_unref(right);
    return same;
}

TEST(selector, the_canonical_text_follows_the_meaning)
{
    struct filter_bench bench = filter_bench_open();

    CU_ASSERT(same_key(&bench, "p:a/@b='x'", " ( child::q:a/attribute::b = \"x\" )"));
    CU_ASSERT(same_key(&bench, "$.a>1", "($.a > 1)"));
    CU_ASSERT_FALSE(same_key(&bench, "$a > 1", "$.a > 1")); /* only the first may be a header */
    CU_ASSERT_FALSE(same_key(&bench, "p:a = 1", "r:a = 1"));
    CU_ASSERT_FALSE(same_key(&bench, "a = 1", "a = '1'"));
    CU_ASSERT_FALSE(same_key(&bench, "$a == TRUE", "$a == FALSE"));
    filter_bench_close(&bench);
}

TEST(selector, tells_what_it_depends_on)
{
    static const struct {
        const char *text;
        bool reads;
        bool uses_time;
    } cases[] = {
        {"p:Open = 'true' and @x", false, false},
        {"/*/p:Open[. = 1]//b", false, false},
        {"$.Open", false, false},
        {"$.Open > $curtime", false, true},
        {"p:Time", true, false},
        {"$Time > 1", true, false},
        {"//b", true, false},
        {"p:Open[../p:Time]", true, false},
        {"p:Open[/*/*]", true, false},
        {"count(*) > 1", true, false},
        {"string-length() > 1", true, false},
        {"/*[p:Time]/b", true, false},
        {"$.3 == 1", true, false},
        {"(.)[p:Time]", true, false},
    };
    struct filter_bench bench = filter_bench_open();

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector *selector = filter_compile(&bench, cases[i].text);
        bool right = selector_may_read(selector, "Time") == cases[i].reads &&
                     selector_uses_time(selector) == cases[i].uses_time;
        CHECK_TEXT(right ? NULL : cases[i].text, NULL);
        selector_unref(selector);
    }
    filter_bench_close(&bench);
}

/* Unmetered, each of these runs for many seconds or for hours. */
TEST(selector, runaways_are_cut_off)
{
    static const char *const runaways[] = {
        "count(//*[count(//*[count(//*) > 1]) > 1])",
        "count(//*[/ > 1])",
        "count(//*[string-length(/) = 1])",
        "//a != //a or //a < //b",
        "count(//a | //b)",
        "count(/e/g//*)",
        "count(//a/following-sibling::b[1])",
    };
    struct filter_bench bench = filter_bench_open();
    char *half = repeated("<g>", "<a>1111111111</a><b>1111111111</b>", 20000, "</g>");
    char *payload = repeated("<e>", half, 2, "</e>");

    bench.settings->limits_max_filter_time = 40;
    for (size_t i = 0; i < COUNT_OF(runaways); i++) {
        CU_ASSERT_EQUAL(filter_judge(&bench, runaways[i], payload, BUDGET_INLINE), FILTER_OVERRAN);
        CHECK_TEXT(filter_judge(&bench, runaways[i], payload, BUDGET_POOL) == FILTER_OVERRAN ? NULL
                                                                                             : runaways[i],
                   NULL);
    }
    bench.settings->limits_max_filter_time = 60000;
    CU_ASSERT_EQUAL(filter_judge(&bench, "//b = 1111111111", payload, BUDGET_INLINE), FILTER_OVERRAN);
    filter_expect(&bench, "//b = 1111111111", payload, true);
    CU_ASSERT_EQUAL(filter_judge(&bench, "$.g.a._length == 20000", payload, BUDGET_INLINE), FILTER_OVERRAN);
    filter_expect(&bench, "$.g.a._length == 20000", payload, true);
    CU_ASSERT_EQUAL(filter_judge(&bench, "$.g.a == 1111111111", payload, BUDGET_INLINE), FILTER_TRUE);
    bench.settings->limits_max_filter_steps = 1000;
    CU_ASSERT_EQUAL(filter_judge(&bench, "//b = 1", payload, BUDGET_POOL), FILTER_OVERRAN);
    free(half);
    free(payload);
    filter_bench_close(&bench);
}

TEST(selector, queries_return_xml)
{
    static const char *const cases[][2] = {
        {"p:symbol", "<p:symbol xmlns:p=\"urn:p\">ACME</p:symbol>"},
        {"sum(n)", "10"},
        {"concat('<', @id)", "&lt;7"},
        {"namespace::p", "urn:p"},
        {"nothing", ""},
    };
    struct filter_bench bench = filter_bench_open();
    xmlDoc *document = xml_document_parse(quote, strlen(quote), XML_DOCUMENT_PORTABLE, NULL);
    struct buffer output = {0};
    struct error error;
    struct event event;

    event_init_document(&event, document, strlen(quote), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector *selector = filter_compile(&bench, cases[i][0]);
        CU_ASSERT(selector_query(selector, bench.evaluator, &event, BUDGET_POOL, &output, &error));
        CHECK_TEXT(buffer_text(&output), cases[i][1]);
        buffer_fini(&output);
        selector_unref(selector);
    }
    struct selector *all = filter_compile(&bench, "//*");
    bench.settings->limits_max_body_size = 100;
    CU_ASSERT_FALSE(selector_query(all, bench.evaluator, &event, BUDGET_POOL, &output, &error));
    CU_ASSERT(error.code == ERROR_TOO_LARGE && output.size == 0);
    selector_unref(all);
    buffer_fini(&output);
    event_fini(&event);
    xmlFreeDoc(document);
    filter_bench_close(&bench);
}

struct shared_work {
    const struct settings *settings;
    const struct selector *selector;
    const xmlDoc *document;
    int true_count;
};

static void *evaluate_often(void *argument)
{
    struct shared_work *work = argument;
    struct evaluator *evaluator = evaluator_new(work->settings);
    struct event event;

    event_init_document(&event, work->document, strlen(quote), 0);
    for (int i = 0; i < 1000; i++)
        work->true_count += selector_evaluate(work->selector, evaluator, &event, BUDGET_POOL) == FILTER_TRUE;
    event_fini(&event);
    evaluator_free(evaluator);
    return NULL;
}

TEST(selector, threads_share_a_selector_and_a_document)
{
    struct filter_bench bench = filter_bench_open();
    xmlDoc *document = xml_document_parse(quote, strlen(quote), XML_DOCUMENT_PORTABLE, NULL);
    struct selector *xpath = filter_compile(&bench, "contains(p:symbol, 'CM') and count(//n) = 2");
    struct selector *constraint = filter_compile(&bench, "$.price > 100");
    struct selector *both = selector_both(xpath, constraint);
    struct shared_work work[4];
    pthread_t threads[4];

    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        work[i] = (struct shared_work){bench.settings, both, document, 0};
        REQUIRE(pthread_create(&threads[i], NULL, evaluate_often, &work[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        CU_ASSERT_EQUAL(work[i].true_count, 1000);
    }
    selector_unref(xpath);
    selector_unref(constraint);
    selector_unref(both);
    xmlFreeDoc(document);
    filter_bench_close(&bench);
}

TEST(selector, a_string_function_reads_the_first_node_of_its_path)
{
    struct filter_bench bench = filter_bench_open();

    filter_expect(&bench, "contains(p:symbol, 'CM') and starts-with(/p:e/@id, '7')", quote, true);
    filter_expect(&bench, "contains(n, '9') or starts-with(p:symbol, 'CM')", quote, false);
    filter_expect(&bench, "contains(none, '') and not(contains(none, 'x'))", quote, true);
    filter_bench_close(&bench);
}

TEST(selector, a_conjunction_of_long_selectors_has_a_short_key)
{
    struct filter_bench bench = filter_bench_open();
    char *texts[] = {repeated("a != '", "x", 8000, "'"), repeated("a != '", "x", 8000, "y'")};
    struct selector *parts[] = {filter_compile(&bench, texts[0]), filter_compile(&bench, texts[1])};
    struct selector *all = NULL;

    CU_ASSERT(!text_equal(selector_canonical(parts[0]), selector_canonical(parts[1])));
    for (size_t i = 0; i < 255; i++) {
        struct selector *more = selector_both(all, parts[i % 2]);

        selector_unref(all);
        all = more;
        CU_ASSERT(strlen(selector_canonical(all)) <= 256);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        selector_unref(parts[i]);
        free(texts[i]);
    }
    selector_unref(all);
    filter_bench_close(&bench);
}

TEST(selector, no_document_is_built_while_that_is_forbidden)
{
    struct filter_bench bench = filter_bench_open();
    struct selector *selector = filter_compile(&bench, "n = 9");
    struct event event;

    event_init(&event, quote, strlen(quote), 0);
    event.document_forbidden = true;
    CU_ASSERT_EQUAL(selector_evaluate(selector, bench.evaluator, &event, BUDGET_INLINE), FILTER_OVERRAN);
    CU_ASSERT(event_lacks_document(&event));
    event.document_forbidden = false;
    CU_ASSERT_EQUAL(selector_evaluate(selector, bench.evaluator, &event, BUDGET_INLINE), FILTER_TRUE);
    event_fini(&event);
    selector_unref(selector);
    filter_bench_close(&bench);
}
