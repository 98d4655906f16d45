#include "../support/filter_support.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char odd[] = "<q><price>-</price><code>12E</code><more>3e+</more><plus>+5</plus><e>1e2</e>"
                          "<p>1.14</p><id>10000000000</id><n>1</n><n>-</n><n>9</n></q>";

TEST(numbers, text_that_is_no_number_is_nan_wherever_xpath_converts)
{
    static const char *const untrue[] = {
        "price = 0",
        "price < 5",
        "code = 12",
        "more = 3",
        "plus = 5",
        "//price = 0",
        "0 = //price",
        "5 > //price",
        "price < code",
        "price + 1 = 1",
        "-price = 0",
        "number(price) = 0",
        "price[number() = 0]",
        "floor(code) = 12",
        "round(code) = 12",
        "ceiling(code) = 12",
        "sum(n) = 10",
        "string(price) = 0",
        "'-' < true()",
        "price < '5'",
        "p > '-'",
        "substring('a', price)",
        "//n < //price",
        "//none != 1",
    };
    struct filter_bench bench = filter_bench_open();

    for (size_t i = 0; i < COUNT_OF(untrue); i++)
        filter_expect(&bench, untrue[i], odd, false);
    filter_expect(&bench, "price != 0 and //price != 0 and price = '-' and price = true()", odd, true);
    filter_expect(&bench, "//n < //n and //n > //n and 9 = //n and 1 != //n", odd, true);
    filter_bench_close(&bench);
}

TEST(numbers, exponents_decimals_and_large_integers_keep_their_values)
{
    struct filter_bench bench = filter_bench_open();

    filter_expect(&bench, "e = 100 and e = 1e2", odd, true);
    filter_expect(&bench, "//e = 100 and e + 0 = 1E+2", odd, true);
    filter_expect(&bench, "p = 1.14 and p = 114e-2 and p = 114 div 100", odd, true);
    filter_expect(&bench, "string(id + 0) = '10000000000' and concat(id * -1, '') = '-10000000000'", odd,
                  true);
    filter_expect(&bench, "string(0 * -1) = '0' and string(1 div 4) = '0.25'", odd, true);
    filter_bench_close(&bench);
}

TEST(numbers, constraints_compare_64_bit_integers_exactly)
{
    static const char ids[] = "<e><id>1234567890123456790</id><other> 1234567890123456789.0 </other>"
                              "<low>-9223372036854775807</low><top>18446744073709551615</top></e>";
    struct filter_bench bench = filter_bench_open();

    filter_expect(&bench, "$.id == 1234567890123456789", ids, false);
    filter_expect(&bench, "1234567890123456789 in $.id", ids, false);
    filter_expect(&bench, "$.id == 1234567890123456790 and $.id != 1234567890123456789", ids, true);
    filter_expect(&bench, "$.id > 1234567890123456789 and $.id < '1234567890123456791'", ids, true);
    filter_expect(&bench, "$.id > $.other and $.other == 1234567890123456789", ids, true);
    filter_expect(&bench, "$.low > -9223372036854775808 and $.low == -9223372036854775807", ids, true);
    filter_expect(&bench, "$.top > 18446744073709551614", ids, true);
    filter_expect(&bench, "$.id == 1.23456789012345679e18", ids, true);
    filter_bench_close(&bench);
}

static void count_match(void *value, enum filter_result result, void *context)
{
    (void)context;
    *(int *)value += result == FILTER_TRUE;
}

TEST(numbers, the_index_reads_numbers_as_the_evaluator_does)
{
    static const char *const values[] = {"-",
                                         "0",
                                         "12E",
                                         "12",
                                         "+12",
                                         "1e2",
                                         "100",
                                         "1.14",
                                         "114e-2",
                                         ".5",
                                         "5.",
                                         "-.5",
                                         "9007199254740993",
                                         "9007199254740992"};
    static const char *const forms[] = {"v = %s",   "v < %s",    "v >= %s",  "//v = %s", "number(v) <= %s",
                                        "v > '%s'", "$.v == %s", "$.v > %s", "$.v <= %s"};
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct selector *selectors[COUNT_OF(values) * COUNT_OF(forms)];
    int found[COUNT_OF(selectors)];
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        const char *form = forms[i % COUNT_OF(forms)];
        const char *gap = strstr(form, "%s");
        char *text = text_format("%.*s%s%s", (int)(gap - form), form, values[i / COUNT_OF(forms)], gap + 2);

        selectors[count] =
            selector_compile(*text == '$' ? SELECTOR_DIALECT_CONSTRAINT : NULL, text, NULL, NULL);
        if (selectors[count]) {
            selector_index_add(index, selectors[count], &found[count]);
            count++;
        }
        free(text);
    }
    CU_ASSERT(count > 100);
    for (size_t v = 0; v < COUNT_OF(values); v++) {
        char *payload = text_format("<e><v>%s</v></e>", values[v]);
        struct event event;

        memset(found, 0, sizeof found);
        event_init(&event, payload, strlen(payload), 0);
        selector_index_match(index, bench.evaluator, &event, count_match, NULL);
        for (size_t i = 0; i < count; i++)
            CU_ASSERT_EQUAL(found[i], selector_evaluate(selectors[i], bench.evaluator, &event, BUDGET_POOL) ==
                                          FILTER_TRUE);
        event_fini(&event);
        free(payload);
    }
    for (size_t i = 0; i < count; i++)
        selector_unref(selectors[i]);
    selector_index_free(index);
    filter_bench_close(&bench);
}
