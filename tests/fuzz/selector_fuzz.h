/* The body of the XPath and constraint targets. The input is a selector, and after a line end perhaps a
 * payload. What compiles is evaluated, and an index must come to the same verdict. */
#pragma once

#include "base/memory.h"
#include "filter/index.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <stdlib.h>
#include <string.h>

static void note_verdict(void *value, enum filter_result verdict, void *context)
{
    if (value == context)
        *(enum filter_result *)value = verdict;
}

static void judge_both_ways(const struct selector *selector, const char *payload)
{
    struct settings *settings = settings_new();
    struct evaluator *evaluator = evaluator_new(settings);
    struct selector_index *index = selector_index_new();
    enum filter_result indexed = FILTER_FALSE;
    struct event event;

    /* The first few of an index are not looked up by their clauses, so others come first. */
    for (char name[] = "z1"; name[1] <= '4'; name[1]++) {
        struct selector *other = selector_compile(NULL, name, NULL, NULL);
        selector_index_add(index, other, index);
        selector_unref(other);
    }
    selector_index_add(index, selector, &indexed);
    event_init(&event, payload, strlen(payload), 0);
    enum filter_result direct = selector_evaluate(selector, evaluator, &event, BUDGET_INLINE);
    selector_index_match(index, evaluator, &event, note_verdict, &indexed);
    if (direct != indexed && direct != FILTER_OVERRAN && indexed != FILTER_OVERRAN)
        abort();
    event_fini(&event);
    selector_index_free(index);
    evaluator_free(evaluator);
    settings_free(settings);
}

static void fuzz_selector(const char *dialect, const uint8_t *data, size_t size)
{
    char *text = memory_copy(data, size);
    char *line_end = strchr(text, '\n');
    const char *payload = "<e xmlns:p='urn:p' id='1'><a>1</a><a>x<b>2</b></a><p:b a='5'> 5 </p:b></e>";
    struct namespaces *namespaces = namespaces_with(NULL, "p", "urn:p");
    struct error error;

    xml_library_init();
    if (line_end) {
        struct xml_tree *tree = xml_scan(line_end + 1, strlen(line_end + 1), NULL, &error);
        *line_end = '\0';
        payload = tree ? line_end + 1 : payload;
        xml_tree_free(tree);
    }
    struct selector *selector = selector_compile(dialect, text, namespaces, &error);
    if (selector)
        judge_both_ways(selector, payload);
    selector_unref(selector);
    namespaces_unref(namespaces);
    free(text);
}
