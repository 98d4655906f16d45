#include "../support/filter_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct example {
    const char *text;
    bool holds;
};

static void expect_all(const char *payload, const struct example *examples, size_t count)
{
    struct filter_bench bench = filter_bench_open();

    for (size_t i = 0; i < count; i++)
        filter_expect(&bench, examples[i].text, payload, examples[i].holds);
    filter_bench_close(&bench);
}

TEST(constraint, reads_fields_of_xml)
{
    static const struct example examples[] = {
        {"$.symbol == 'ACME' and $price > 80 and $.id == 7", true},
        {"$.price > '125.00' and $.bid < '125.00'", true},
        {"$.price == 1000 and $.price != '1000'", true},
        {"$.symbol > 'ABC' and $.symbol > '5'", true},
        {"$.symbol > 5", false},
        {"not ($.symbol > 5)", false},
        {"not ($.missing == 1)", false},
        {"$.missing == 1 or $.id == 7", false},
        {"$.id == 7 or $.missing == 1", true},
        {"not exist $.missing or $.missing == 1", true},
        {"$.tag == 'a' and $.tag[1] == 'it\\'s' and $.tag._length == 2 and not exist $.tag[2]", true},
        {"\"it's\" in $.tag and not 'c' in $.tag and 7 in $.id", true},
        {"not ('c' in $.missing)", false},
        {"'CM' ~ $.symbol and not ($.symbol ~ 'CM')", true},
        {"$.leg.size * 2 + -1 == 5 and $.leg.'first-name' == 'Jo' and $.0 == 'ACME'", true},
        {"$.price-$.bid == 901 and 1e3 / +4 == 250", true},
        {"not ($.price / 0 > 1)", false},
        {"$.open and $.open == TRUE and $.open != false", true},
        {"$.sent < $curtime and $curtime - $.sent == 400 and $.sent > $curtime - 500", true},
        {"$curtime == 1000 and $curtime < '2030-01-01T00:00:00Z'", true},
        {"$._type_id == 'Quote' and $.leg._type_id == 'Swap' and not exist $.none", true},
    };

    expect_all("<p:Quote xmlns:p='urn:p' xmlns:i='http://www.w3.org/2001/XMLSchema-instance' id='7' "
               "symbol='no'><p:symbol>ACME</p:symbol><price>1000.0</price><bid> 99 </bid>"
               "<tag>a</tag><open>1</open><tag>it's</tag><leg i:type='p:Swap' "
               "size='3'><first-name>Jo</first-name></leg><sent>1970-01-01T00:10:00Z</sent><none "
               "i:nil='true'/></p:Quote>",
               examples, COUNT_OF(examples));
}

TEST(constraint, reads_members_of_json)
{
    static const struct example examples[] = {
        {"$.symbol == 'ACME' and $.price == 110 and $.open", true},
        {"$.tags._length == 3 and $.tags[1] == 'b' and 'a' in $.tags and $.tags[2].n[0] == 1", true},
        {"$.empty._length == 0 and not ('a' in $.empty)", true},
        {"exist $.none or exist $.string or exist $.tags.key", false},
    };

    expect_all(
        "<map xmlns='http://www.w3.org/2005/xpath-functions'><string key='symbol'>ACME</string><number "
        "key='price'>1.1e2</number><boolean key='open'>true</boolean>"
        "<null key='none'/><array key='empty'/><array "
        "key='tags'><string>a</string><string>b</string><map><array "
        "key='n'><number>1</number></array></map></array></map>",
        examples, COUNT_OF(examples));
}

TEST(constraint, a_syntax_error_names_its_column)
{
    static const char *const cases[][2] = {
        {"$.a = 1", "column 5: a constraint compares with \"==\""},
        {"$.a == ACME", "column 8: \"ACME\" means nothing by itself"},
        {"$.é == 1 and", "column 13: expected a field, a string or a number, but the expression ends"},
        {"$.a == 1 && $.b", "column 10: conditions are joined by"},
        {"1 < $.a < 5", "column 9: comparisons cannot be chained"},
        {"($.a == 1", "column 10: expected \")\""},
        {"$.a == 'x", "column 8: the string"},
        {"$.a == 'x\\", "column 10: a backslash"},
        {"$.a[-1]", "column 5: expected an index"},
        {"$.m:price > 1", "column 3: a constraint names a field without a prefix"},
        {"$. == 1", "column 4: expected the name of a field"},
        {"$.a + 1", "column 5: expected a condition"},
        {"$.a + 'x' > 1", "column 7: arithmetic needs a number"},
        {"1 ~ $.a", "column 1: \"~\" needs"},
        {"'x' == 1", "of different kinds"},
        {"1 in 2", "column 6: expected a field"},
        {"$.a._d == 1", "belong to CORBA"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT_PTR_NULL(selector_compile(SELECTOR_DIALECT_CONSTRAINT, cases[i][0], NULL, &error));
        filter_expect_words(&error, cases[i][1]);
    }
}

/* The model has no parser and no XML. It makes up a record, then writes an expression and works out its value
 * in one go, with parentheses only where precedence needs them. NaN stands for failure. */
static const struct word {
    const char *text;
    double number;
} words[] = {{"0", 0},   {"2", 2},    {"10", 10}, {"10.0", 10}, {"-4", -4},
             {" 9 ", 9}, {"ab", NAN}, {"b", NAN}, {"", NAN}};

struct model {
    uint64_t seed;
    struct buffer text;
    const struct word *fields[4][3]; /* a to d; NULL after the last repeat */
};

static uint32_t roll(struct model *model, uint32_t bound)
{
    return unit_random(&model->seed, bound);
}

static void put(struct model *model, const char *text)
{
    buffer_append_text(&model->text, text);
}

static const struct word *const *model_sequence(struct model *model)
{
    uint32_t name = roll(model, 4);

    buffer_printf(&model->text, "%s%c", roll(model, 2) ? "$." : "$", 'a' + name);
    return model->fields[name];
}

static const struct word *model_field(struct model *model)
{
    const struct word *const *sequence = model_sequence(model);
    uint32_t index = roll(model, 8);

    if (index > 1)
        return sequence[0];
    buffer_printf(&model->text, "[%u]", index);
    return sequence[index];
}

static const struct word *model_quoted(struct model *model)
{
    const struct word *word = &words[roll(model, COUNT_OF(words))];

    buffer_printf(&model->text, "'%s'", word->text);
    return word;
}

static double model_sum(struct model *model, int depth);

static double model_factor(struct model *model, int depth)
{
    uint32_t choice = roll(model, depth ? 9 : 7);

    if (choice < 4) {
        buffer_printf(&model->text, "%u", choice * 2);
        return choice * 2;
    }
    if (choice < 6) {
        const struct word *word = model_field(model);
        return word ? word->number : NAN;
    }
    if (choice == 6) {
        const struct word *const *sequence = model_sequence(model);
        put(model, "._length");
        return sequence[0] ? 1.0 + (sequence[1] != NULL) : NAN;
    }
    put(model, choice == 7 ? "(" : "-(");
    double inner = model_sum(model, depth - 1);
    put(model, ")");
    return choice == 7 ? inner : -inner;
}

static double model_product(struct model *model, int depth)
{
    double value = model_factor(model, depth);

    for (uint32_t choice = roll(model, 8); choice < 2; choice = roll(model, 8)) {
        put(model, choice ? " * " : " / ");
        double factor = model_factor(model, depth);
        value = choice ? value * factor : factor == 0 ? NAN : value / factor;
    }
    return value;
}

static double model_sum(struct model *model, int depth)
{
    double value = model_product(model, depth);

    for (uint32_t choice = roll(model, 6); choice < 2; choice = roll(model, 6)) {
        put(model, choice ? "+" : "-");
        value += (choice ? 1 : -1) * model_product(model, depth);
    }
    return value;
}

static double model_comparison(struct model *model, bool quoted)
{
    static const char *const signs[] = {" == ", " != ", " < ", " <= ", " > ", " >= "};
    uint32_t sign = roll(model, COUNT_OF(signs));
    double left = 0;
    double right = 0;

    if (quoted) {
        const struct word *field = model_field(model);
        put(model, signs[sign]);
        const struct word *literal = model_quoted(model);
        if (!field)
            return NAN;
        bool numeric = sign > 1 && !isnan(field->number + literal->number);
        left = numeric ? field->number : (double)strcmp(field->text, literal->text);
        right = numeric ? literal->number : 0;
    } else {
        left = model_sum(model, 1);
        put(model, signs[sign]);
        put(model, "0 + ");
        right = model_sum(model, 1);
    }
    bool results[] = {left == right, left != right,  (left < right),
                      left <= right, (left > right), left >= right};
    return isnan(left) || isnan(right) ? NAN : (double)results[sign];
}

static double model_logic(struct model *model, int depth, bool is_or);

static double model_condition(struct model *model, int depth)
{
    uint32_t choice = roll(model, depth ? 9 : 6);

    if (choice < 3)
        return model_comparison(model, choice);
    if (choice == 3) {
        put(model, "exist ");
        return model_field(model) != NULL;
    }
    if (choice == 4) {
        const struct word *part = model_quoted(model);
        put(model, " ~ ");
        const struct word *whole = model_field(model);
        return whole ? (double)(strstr(whole->text, part->text) != NULL) : NAN;
    }
    if (choice == 5) {
        const struct word *wanted = model_quoted(model);
        put(model, " in ");
        const struct word *const *sequence = model_sequence(model);
        return sequence[0] ? (double)(sequence[0] == wanted || sequence[1] == wanted) : NAN;
    }
    if (choice == 6) {
        put(model, "not ");
        return 1 - model_condition(model, depth - 1);
    }
    put(model, "(");
    double inner = model_logic(model, depth - 1, true);
    put(model, ")");
    return inner;
}

static double model_logic(struct model *model, int depth, bool is_or)
{
    double value = is_or ? model_logic(model, depth, false) : model_condition(model, depth);

    while (!roll(model, 3)) {
        put(model, is_or ? " or " : " and ");
        double next = is_or ? model_logic(model, depth, false) : model_condition(model, depth);
        if (value == (is_or ? 0 : 1))
            value = next;
    }
    return value;
}

TEST(constraint, agrees_with_an_independent_evaluator)
{
    struct filter_bench bench = filter_bench_open();
    struct model model = {.seed = 7};
    int true_count = 0;

    for (int round = 0; round < 6000; round++) {
        struct buffer payload = {0};
        memset((void *)model.fields, 0, sizeof model.fields);
        buffer_append_text(&payload, "<e>");
        for (int name = 0; name < 4; name++) {
            for (uint32_t i = 0, count = (roll(&model, 5) + 1) / 2; i < count; i++) {
                model.fields[name][i] = &words[roll(&model, COUNT_OF(words))];
                buffer_printf(&payload, "<%c>%s</%c>", 'a' + name, model.fields[name][i]->text, 'a' + name);
            }
        }
        buffer_append_text(&payload, "</e>");
        bool holds = model_logic(&model, 2, true) == 1;
        if (strchr(model.text.data, '$'))
            filter_expect(&bench, model.text.data, payload.data, holds);
        true_count += holds;
        buffer_fini(&model.text);
        buffer_fini(&payload);
    }
    CU_ASSERT(true_count > 1000 && true_count < 5000);
    filter_bench_close(&bench);
}
