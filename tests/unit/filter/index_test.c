#include "../support/filter_support.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct subscriber {
    char *text;
    struct selector *selector;
    bool present;
    int matched;
    int undecided;
};

static void note(void *value, enum filter_result result, void *context)
{
    struct subscriber *subscriber = value;

    (void)context;
    subscriber->matched += result == FILTER_TRUE;
    subscriber->undecided += result == FILTER_OVERRAN;
}

static size_t match(const struct filter_bench *bench, const struct selector_index *index, const char *payload)
{
    struct event event;

    event_init(&event, payload, strlen(payload), 0);
    size_t evaluated = selector_index_match(index, bench->evaluator, &event, note, NULL);
    event_fini(&event);
    return evaluated;
}

static void subscribe_take(const struct filter_bench *bench, struct selector_index *index,
                           struct subscriber *subscriber, char *text)
{
    *subscriber = (struct subscriber){.text = text, .selector = filter_compile(bench, text), .present = true};
    selector_index_add(index, subscriber->selector, subscriber);
}

static void free_all(struct selector_index *index, struct subscriber *subscribers, size_t count)
{
    selector_index_free(index);
    for (size_t i = 0; i < count; i++) {
        free(subscribers[i].text);
        selector_unref(subscribers[i].selector);
    }
    free(subscribers);
}

static void lift_budgets(const struct filter_bench *bench)
{
    bench->settings->limits_inline_filter_steps = bench->settings->limits_inline_filter_total_steps =
        1000000000;
}

struct generator {
    void (*selector)(uint64_t *seed, struct buffer *output, int depth);
    void (*payload)(uint64_t *seed, struct buffer *output);
};

/* Matches random payloads while random subscribers come and go. */
static void check_against_scan(struct generator generator, uint64_t seed)
{
    enum {
        COUNT = 500
    };
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber *subscribers = memory_array(COUNT, sizeof *subscribers);
    size_t skipped = 0;

    lift_budgets(&bench);
    for (size_t i = 0; i < COUNT; i++) {
        struct buffer text = {0};
        generator.selector(&seed, &text, (int)(i % 3));
        subscribe_take(&bench, index, &subscribers[i], buffer_take(&text));
    }
    for (int round = 0; round < 25; round++) {
        struct buffer payload = {0};
        generator.payload(&seed, &payload);
        skipped += selector_index_count(index) - match(&bench, index, payload.data);
        for (struct subscriber *each = subscribers; each < subscribers + COUNT; each++) {
            bool holds = each->present &&
                         (strchr(each->text, '$')
                              ? filter_judge(&bench, each->text, payload.data, BUDGET_POOL) == FILTER_TRUE
                              : filter_plain_xpath(each->text, payload.data));
            if (each->matched != holds)
                fprintf(stderr, "%s\n  matched %d times on %s\n", each->text, each->matched, payload.data);
            CU_ASSERT(each->matched == holds && !each->undecided);
            each->matched = 0;
            if (unit_random(&seed, each->present ? 10 : 2))
                continue;
            CU_ASSERT_EQUAL(selector_index_remove(index, each->selector, each), each->present);
            each->present = !each->present;
            if (each->present)
                selector_index_add(index, each->selector, each);
        }
        buffer_fini(&payload);
    }
    CU_ASSERT(skipped > 1000);
    free_all(index, subscribers, COUNT);
    filter_bench_close(&bench);
}

TEST(index, never_differs_from_plain_libxml2)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        check_against_scan((struct generator){filter_random_xpath, filter_random_payload}, seed);
}

static const char *const values[] = {"1", "+2", " 5 ", "-0", "1.1e2", "x", "true", ""};

static void random_constraint(uint64_t *seed, struct buffer *output, int depth)
{
    static const char *const fields[] = {"$.a",
                                         "$a",
                                         "$.b",
                                         "$.id",
                                         "$.a.b",
                                         "$.b.a",
                                         "$.a[1]",
                                         "$.a[0].b",
                                         "$.a[0][0]",
                                         "$.0",
                                         "$.0.a",
                                         "$[0]",
                                         "$.header.variable_header(a)",
                                         "$type_name"};
    static const char *const comparisons[] = {"==", "==", "!=", "<", "<=", ">", ">="};
    static const char *const literals[] = {"0", "1", "2", "5", "110", "-1", "'1'", "'5'", "'x'", "''"};
    static const char *const forms[] = {"F C L",         "F C L",     "L C F",     "L in F",   "exist F", "F",
                                        "F._length > 1", "(E and E)", "(E and E)", "(E or E)", "not (E)"};

    for (const char *form = forms[unit_random(seed, depth ? COUNT_OF(forms) : 7)]; *form; form++) {
        if (*form == 'E')
            random_constraint(seed, output, depth - 1);
        else if (strchr("FCL", *form))
            buffer_append_text(output, *form == 'F'   ? PICK(seed, fields)
                                       : *form == 'C' ? PICK(seed, comparisons)
                                                      : PICK(seed, literals));
        else
            buffer_append_byte(output, *form);
    }
}

static void random_json(uint64_t *seed, struct buffer *output, const char *attribute, int depth)
{
    static const char *const kinds[] = {"map", "array", "string", "string"};
    const char *kind = kinds[depth == 3 ? 2 : unit_random(seed, depth ? 4 : 2)];

    buffer_printf(output, "<%s %s>", kind, attribute);
    if (text_equal(kind, "string")) {
        buffer_append_text(output, PICK(seed, values));
    } else {
        random_json(seed, output, text_equal(kind, "map") ? "key='a'" : "", depth + 1);
        random_json(seed, output, text_equal(kind, "map") ? "key='b'" : "", depth + 1);
    }
    buffer_printf(output, "</%s>", kind);
}

static void random_event(uint64_t *seed, struct buffer *output)
{
    uint32_t kind = unit_random(seed, 4);
    const char *first = PICK(seed, values);
    const char *second = PICK(seed, values);

    if (kind == 0)
        filter_random_payload(seed, output);
    else if (kind == 1)
        buffer_printf(
            output,
            "<StructuredEvent "
            "xmlns='urn:wsnd:event:1'><header><fixed_header><event_type><type_name>%s</type_name></"
            "event_type></fixed_header>"
            "<variable_header><Field name='a'>%s</Field></variable_header></header><filterable_data><Field "
            "name='b'>%s</Field><Field name='b'><a>1</a></Field></filterable_data></StructuredEvent>",
            first, second, first);
    else
        random_json(seed, output, "xmlns='http://www.w3.org/2005/xpath-functions'", 0);
}

TEST(index, never_differs_from_evaluating_each_constraint)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        check_against_scan((struct generator){random_constraint, random_event}, seed);
}

/* Each N becomes the number, and each M the next one. */
static char *numbered(const char *form, size_t number)
{
    struct buffer text = {0};

    for (; *form; form++) {
        if (*form == 'N' || *form == 'M')
            buffer_printf(&text, "%zu", number + (*form == 'M'));
        else
            buffer_append_byte(&text, *form);
    }
    return buffer_take(&text);
}

TEST(index, evaluates_few_selectors_however_many_there_are)
{
    static const char payload[] =
        "<p:e xmlns:p='urn:p' "
        "id='k700'><p:symbol>ACE</p:symbol><p:price>700.5</p:price><p:size>700</p:size><f700/"
        "><old><p:price>3</p:price></old><d><p:Item name='x' value='700'/></d></p:e>";
    static const char *const forms[] = {
        "p:size = 'N'",
        "/p:e/p:size = N",
        "@id = 'kN'",
        "p:size/text() = 'N'",
        "number(p:size) = N",
        "fN",
        "boolean(//p:Item[@name='x' and @value='N'])",
        "p:price > N and p:price < M",
        "/p:e[p:price >= N][M > p:price]",
        "p:symbol = 'ACE' and p:price > N and p:price < M",
        "p:size = N or @id = 'zN'",
        "p:price > N - 0 and p:size = N",
        "$.symbol == 'ACE' and $.size == N",
        "$.price > 'N' and $.price <= 'M'",
        "N in $.size",
        "($.symbol == 'ACE' or $.symbol == 'B') and $.price > N and $.price < M",
    };
    enum {
        COUNT = 1000
    };
    struct filter_bench bench = filter_bench_open();

    lift_budgets(&bench);
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        struct selector_index *index = selector_index_new();
        struct subscriber *subscribers = memory_array(COUNT, sizeof *subscribers);
        for (size_t i = 0; i < COUNT; i++)
            subscribe_take(&bench, index, &subscribers[i], numbered(forms[form], i));
        bool right = match(&bench, index, payload) <= 6 && subscribers[700].matched == 1;
        CHECK_TEXT(right ? NULL : forms[form], NULL);
        CU_ASSERT_EQUAL(selector_index_unindexed(index), 0);
        free_all(index, subscribers, COUNT);
    }
    filter_bench_close(&bench);
}

TEST(index, an_empty_interval_holds_when_the_name_repeats)
{
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber *subscribers = memory_array(10, sizeof *subscribers);

    lift_budgets(&bench);
    for (size_t i = 0; i < 10; i++)
        subscribe_take(&bench, index, &subscribers[i], numbered("n > N and n < 2", i));
    match(&bench, index, "<e><n>1</n><n>7</n></e>");
    for (size_t i = 0; i < 10; i++)
        CU_ASSERT_EQUAL(subscribers[i].matched, i < 7);
    free_all(index, subscribers, 10);
    filter_bench_close(&bench);
}

TEST(index, equal_selectors_are_evaluated_once)
{
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber *all = memory_array(4, sizeof *all);

    subscribe_take(&bench, index, &all[0], text_duplicate("not(p:a)"));
    subscribe_take(&bench, index, &all[1], text_duplicate("not( q:a )"));
    CU_ASSERT_PTR_EQUAL(selector_index_add(index, all[1].selector, &all[2]), all[0].selector);
    selector_index_add(index, NULL, &all[3]);
    CU_ASSERT(selector_index_count(index) == 4 && selector_index_unindexed(index) == 1);
    CU_ASSERT(selector_index_remove(index, all[1].selector, &all[0]));
    CU_ASSERT_FALSE(selector_index_remove(index, NULL, &all[1]));
    lift_budgets(&bench);
    CU_ASSERT_EQUAL(match(&bench, index, "<e/>"), 1);
    CU_ASSERT(!all[0].matched && all[1].matched == 1 && all[2].matched == 1 && all[3].matched == 1);
    free_all(index, all, 4);
    filter_bench_close(&bench);
}

TEST(index, the_scan_list_is_put_off_when_the_event_has_had_its_budget)
{
    enum {
        COUNT = 200
    };
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber *subscribers = memory_array(COUNT, sizeof *subscribers);

    lift_budgets(&bench);
    bench.settings->limits_inline_filter_total_steps = 500;
    for (size_t i = 0; i < COUNT; i++)
        subscribe_take(&bench, index, &subscribers[i], numbered(i < COUNT - 1 ? "a + N > 0" : "a = 1", i));
    match(&bench, index, "<e><a>1</a></e>");
    for (size_t i = 0; i < COUNT; i++)
        CU_ASSERT_EQUAL(subscribers[i].matched + subscribers[i].undecided, 1);
    CU_ASSERT(subscribers[COUNT - 1].matched && subscribers[COUNT - 2].undecided);
    free_all(index, subscribers, COUNT);
    filter_bench_close(&bench);
}

TEST(index, a_payload_too_costly_to_walk_loses_no_match)
{
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber *subscribers = memory_array(20, sizeof *subscribers);
    struct buffer payload = {0};

    lift_budgets(&bench);
    buffer_append_text(&payload, "<e>");
    for (int i = 0; i < 5400; i++)
        buffer_append_text(&payload, i < 200 ? "<a>" : i < 5200 ? "<b/>" : "</a>");
    buffer_append_text(&payload, "<a>15</a></e>");
    for (size_t i = 0; i < 20; i++)
        subscribe_take(&bench, index, &subscribers[i], numbered("//a = N", i));
    bench.settings->limits_inline_filter_size = 0;
    CU_ASSERT_EQUAL(match(&bench, index, payload.data), 20);
    CU_ASSERT_EQUAL(subscribers[15].undecided, 1);
    buffer_fini(&payload);
    free_all(index, subscribers, 20);
    filter_bench_close(&bench);
}

TEST(index, a_header_is_found_as_evaluation_finds_it)
{
    static const char *const keys[] = {"a", "b"};
    static const char *const letters[] = {"1", "2", "x"};
    static const char *const payloads[] = {"<e/>", "<e a='1'/>", "<e><b>2</b></e>"};
    static const char *const texts[] = {"$a == 1",  "$a == 'x'", "$b > 1",   "exist $b",
                                        "2 in $a",  "$.a == 1",  "$'b' < 2", "$a == 1 and $b == 2",
                                        "$a.b == 1"};
    struct filter_bench bench = filter_bench_open();
    struct selector_index *index = selector_index_new();
    struct subscriber subscribers[COUNT_OF(texts)];
    uint64_t seed = 19;
    int matches = 0;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        subscribe_take(&bench, index, &subscribers[i], text_duplicate(texts[i]));
    for (int round = 0; round < 500; round++) {
        const char *payload = round ? PICK(&seed, payloads) : "<e/>";
        struct message_header headers[3];
        struct event event;

        for (size_t i = 0; i < COUNT_OF(headers); i++)
            headers[i] = (struct message_header){PICK(&seed, keys), PICK(&seed, letters), 1, HEADER_TEXT,
                                                 unit_random(&seed, 4) == 0};
        event_init(&event, payload, strlen(payload), 0);
        event.headers = headers;
        event.header_count = COUNT_OF(headers);
        selector_index_match(index, bench.evaluator, &event, note, NULL);
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            bool holds = selector_evaluate(subscribers[i].selector, bench.evaluator, &event, BUDGET_INLINE) ==
                         FILTER_TRUE;

            CU_ASSERT_EQUAL(subscribers[i].matched, holds);
            matches += holds && text_equal(payload, "<e/>");
            subscribers[i].matched = 0;
        }
        event_fini(&event);
    }
    CU_ASSERT(matches > 100);
    selector_index_free(index);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        selector_unref(subscribers[i].selector);
        free(subscribers[i].text);
    }
    filter_bench_close(&bench);
}
