#include "filter_support.h"

#include "xml/document.h"

#include <libxml/xpathInternals.h>
#include <stdio.h>
#include <string.h>

struct filter_bench filter_bench_open(void)
{
    static const struct namespace_binding bindings[] = {
        {"p", "urn:p"}, {"q", "urn:p"}, {"r", "urn:r"}, {"m", "urn:example:market"}, {"", "urn:p"}};
    struct settings *settings = settings_new();

    xml_library_init();
    return (struct filter_bench){settings, evaluator_new(settings),
                                 namespaces_new(bindings, COUNT_OF(bindings))};
}

void filter_bench_close(struct filter_bench *bench)
{
    evaluator_free(bench->evaluator);
    namespaces_unref(bench->namespaces);
    settings_free(bench->settings);
}

struct selector *filter_compile(const struct filter_bench *bench, const char *text)
{
    struct error error;
    struct selector *selector = selector_compile(strchr(text, '$') ? SELECTOR_DIALECT_CONSTRAINT : NULL, text,
                                                 bench->namespaces, &error);

    if (!selector)
        fprintf(stderr, "%s\n  %s\n", text, error.text);
    REQUIRE(selector);
    return selector;
}

enum filter_result filter_judge(const struct filter_bench *bench, const char *text, const char *payload,
                                enum budget budget)
{
    struct selector *selector = filter_compile(bench, text);
    struct event event;

    event_init(&event, payload, strlen(payload), FILTER_TEST_NOW);
    enum filter_result result = selector_evaluate(selector, bench->evaluator, &event, budget);
    event_fini(&event);
    selector_unref(selector);
    return result;
}

void filter_expect(const struct filter_bench *bench, const char *text, const char *payload, bool holds)
{
    bool right = filter_judge(bench, text, payload, BUDGET_POOL) == (holds ? FILTER_TRUE : FILTER_FALSE);

    if (!right)
        fprintf(stderr, "%s\n  should be %s of %s\n", text, holds ? "true" : "false", payload);
    CU_ASSERT(right);
}

void filter_expect_words(const struct error *error, const char *words)
{
    CHECK_TEXT(strstr(error->text, words) ? words : error->text, words);
}

bool filter_plain_xpath(const char *text, const char *payload)
{
    xmlDoc *document = xmlReadMemory(payload, (int)strlen(payload), NULL, NULL, XML_PARSE_NOCDATA);
    xmlXPathContext *context = xmlXPathNewContext(document);

    REQUIRE(document && context);
    xmlXPathRegisterNs(context, BAD_CAST "p", BAD_CAST "urn:p");
    xmlXPathRegisterNs(context, BAD_CAST "q", BAD_CAST "urn:p");
    xmlXPathRegisterNs(context, BAD_CAST "r", BAD_CAST "urn:r");
    context->node = xmlDocGetRootElement(document);
    context->contextSize = context->proximityPosition = 1;
    xmlXPathObject *value = xmlXPathEval(BAD_CAST text, context);
    REQUIRE(value);
    bool holds = xmlXPathCastToBoolean(value);
    xmlXPathFreeObject(value);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
    return holds;
}

static const char *const names[] = {"a", "b", "p:a", "p:b", "p:e"};
static const char *const values[] = {"1",   "2", "5", "-0", "-3", "125.50", " 125.50 ",
                                     "1e1", "x", "y", "",   "-x", "0.0625"};

static void random_element(uint64_t *seed, struct buffer *output, int depth)
{
    const char *name = PICK(seed, names);

    buffer_printf(output, "<%s%s", name, depth ? "" : " xmlns:p='urn:p'");
    if (unit_random(seed, 2))
        buffer_printf(output, " a='%s'", PICK(seed, values));
    if (!unit_random(seed, 3))
        buffer_printf(output, " id='%s'", PICK(seed, values));
    buffer_append_byte(output, '>');
    if (depth && (depth == 3 || unit_random(seed, 3))) {
        buffer_append_text(output, PICK(seed, values));
        if (!unit_random(seed, 6))
            buffer_printf(output, unit_random(seed, 2) ? "<!--c-->%s" : "<![CDATA[%s]]>5",
                          PICK(seed, values));
    } else {
        for (uint32_t count = 1 + unit_random(seed, 5); count; count--)
            random_element(seed, output, depth + 1);
    }
    buffer_printf(output, "</%s>", name);
}

void filter_random_payload(uint64_t *seed, struct buffer *output)
{
    random_element(seed, output, 0);
}

static void random_path(uint64_t *seed, struct buffer *output, int depth)
{
    static const char *const starts[] = {"", "", "", "", "//", "/*/", "/p:e/", ".//", "./", "/", "../"};
    static const char *const rare_steps[] = {"*",
                                             "q:*",
                                             "@*",
                                             "node()",
                                             "parent::*",
                                             "ancestor::a",
                                             "self::a",
                                             "descendant::b",
                                             "following-sibling::b",
                                             "preceding::a",
                                             "following::p:a",
                                             "descendant-or-self::a",
                                             "comment()"};
    static const char *const ends[] = {"@a", "@id", "text()"};

    if (!unit_random(seed, 15)) {
        buffer_append_byte(output, '.');
        return;
    }
    buffer_append_text(output, PICK(seed, starts));
    for (uint32_t count = 1 + !unit_random(seed, 3); count; count--) {
        if (count == 1 && !unit_random(seed, 3))
            buffer_append_text(output, PICK(seed, ends));
        else
            buffer_append_text(output, unit_random(seed, 7) ? PICK(seed, names) : PICK(seed, rare_steps));
        if (depth && !unit_random(seed, 4)) {
            buffer_append_byte(output, '[');
            filter_random_xpath(seed, output, depth - 1);
            buffer_append_byte(output, ']');
        }
        if (count > 1)
            buffer_append_text(output, unit_random(seed, 4) ? "/" : "//");
    }
}

void filter_random_xpath(uint64_t *seed, struct buffer *output, int depth)
{
    /* P is a path, C a comparison, L a literal and E an expression. The first twelve have no E. */
    static const char *const forms[] = {
        "P C L",
        "P C L",
        "P C L",
        "P = L",
        "P = L",
        "L C P",
        "P",
        "P C P",
        "number(P) C L",
        "string(P) C L",
        "2",
        "last()",
        "E and E",
        "E and E",
        "(E) and (E)",
        "(E) and (E) and (E)",
        "E or E",
        "(E or E) and (E or E)",
        "not(E)",
        "boolean(E)",
        "(E) = (E)",
        "P | P",
        "(P | P)[1] C L",
        "(P)[last()]/a C L",
        "count(P) C L",
        "sum(P) - 1 * 2 div 4 C -L",
        "contains(P, L)",
        "substring-before(P, '.') C L",
        "substring-after(P, L) C L",
        "concat(P, L, P) C L",
        "translate(P, '12', 'x') = L",
        "P = false()",
        "string-length() mod 2 C position()",
        "local-name(P) = 'a'",
        "starts-with(normalize-space(P), L)",
    };
    static const char *const comparisons[] = {"=", "=", "!=", "<", "<=", ">", ">="};
    static const char *const numbers[] = {"0", "1", "2", "5", "-3", "10", "125.5", "0.0625"};

    for (const char *form = forms[unit_random(seed, depth ? COUNT_OF(forms) : 12)]; *form; form++) {
        if (*form == 'P')
            random_path(seed, output, depth);
        else if (*form == 'E')
            filter_random_xpath(seed, output, depth - 1);
        else if (*form == 'C')
            buffer_append_text(output, PICK(seed, comparisons));
        else if (*form == 'L' && unit_random(seed, 2))
            buffer_append_text(output, PICK(seed, numbers));
        else if (*form == 'L')
            buffer_printf(output, "'%s'", PICK(seed, values));
        else
            buffer_append_byte(output, *form);
    }
}
