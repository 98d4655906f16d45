/* Writes a tree back as XPath. The functions named meter-… are those of xpath_evaluate.c, and
 * those named exact-… of xpath_number.c. Every conversion of text to a number goes through the latter, which
 * the types of the operands tell. */
#include "filter/xpath.h"

#include "base/memory.h"
#include "base/text.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static void write_term(struct xpath_source *source, const struct term *term);

static void write_text(struct xpath_source *source, const char *text)
{
    buffer_append_text(&source->text, text);
}

static void write_between(struct xpath_source *source, const char *before, const struct term *term,
                          const char *after)
{
    write_text(source, before);
    write_term(source, term);
    write_text(source, after);
}

static void write_literal(struct xpath_source *source, const char *text)
{
    char quote = strchr(text, '\'') ? '"' : '\'';

    buffer_printf(&source->text, "%c%s%c", quote, text, quote);
}

static void write_prefix(struct xpath_source *source, const char *uri)
{
    size_t index = 0;

    while (index < source->uri_count && !text_equal(source->uris[index], uri))
        index++;
    if (index == source->uri_count) {
        source->uris = memory_reserve(source->uris, &source->uri_capacity, index + 1, sizeof(char *));
        source->uris[source->uri_count++] = uri;
    }
    buffer_printf(&source->text, "n%zu:", index);
}

static void write_step(struct xpath_source *source, const struct term *step)
{
    write_text(source, xpath_axis_names[step->detail]);
    write_text(source, "::");
    if (*term_uri(step))
        write_prefix(source, term_uri(step));
    if (step->test == TEST_NAMED_INSTRUCTION) {
        write_text(source, "processing-instruction(");
        write_literal(source, step->text);
        write_text(source, ")");
    } else if (xpath_test_names[step->test]) {
        write_text(source, xpath_test_names[step->test]);
        write_text(source, "()");
    } else {
        write_text(source, step->test == TEST_NAME ? step->text : "*");
    }
    TERM_EACH (predicate, step)
        write_between(source, "[", predicate, "]");
}

static void write_path(struct xpath_source *source, const struct term *path)
{
    bool several = false; /* whether the step may start from more than one node */

    write_text(source, path->detail == PATH_FROM_DOCUMENT ? "meter-time(/" : "meter-time(");
    TERM_EACH (step, path) {
        if (step != path->first)
            write_text(source, "/");
        if (step->kind != TERM_STEP) {
            write_between(source, "(", step, ")");
            several = true;
            continue;
        }
        write_step(source, step);
        if (several && step->detail > AXIS_NAMESPACE)
            write_text(source, "[meter-merge()]");
        bool to_root = path->detail == PATH_FROM_DOCUMENT && step == path->first &&
                       step->detail == AXIS_CHILD && step->test <= TEST_ANY_NAME;
        several |= !to_root && step->detail != AXIS_SELF && step->detail != AXIS_PARENT;
    }
    write_text(source, ")");
}

static bool is_text(const struct term *term)
{
    return term->type == TYPE_STRING || term->type == TYPE_NODES;
}

static void write_as_number(struct xpath_source *source, const struct term *term)
{
    write_between(source, is_text(term) ? "exact-number(" : "(", term, ")");
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && !text_equal(name, *names))
        names++;
    return *names != NULL;
}

static void write_argument(struct xpath_source *source, const struct term *call, const struct term *argument)
{
    static const char *const of_numbers[] = {"ceiling", "floor", "number", "round", NULL};
    bool is_translate = text_equal(call->text, "translate");

    if (is_among(call->text, of_numbers) ||
        (text_equal(call->text, "substring") && argument != call->first)) {
        write_as_number(source, argument);
        return;
    }
    if (text_equal(call->text, "id"))
        write_text(source, "meter-ids");
    else if (is_translate && argument == call->first->next)
        write_text(source, "meter-pairs");
    if (argument->type == TYPE_NUMBER && !text_equal(call->text, "boolean"))
        write_between(source, "(exact-string(", argument, "))");
    else
        write_between(source, is_translate ? "(string(" : "((", argument, "))");
}

static void write_call(struct xpath_source *source, const struct term *call)
{
    static const char *const metered[] = {"concat", "contains", "substring-after", "substring-before", NULL};

    /* A string can be long without a path in it, and a predicate repeats it for every node. */
    write_text(source, "meter-time(");
    if (is_among(call->text, metered))
        write_text(source, "meter-");
    else if (text_equal(call->text, "sum"))
        write_text(source, "exact-");
    write_text(source, call->text);
    write_text(source, text_equal(call->text, "number") && !call->first ? "(exact-number(.)" : "(");
    TERM_EACH (argument, call) {
        write_argument(source, call, argument);
        write_text(source, argument->next ? "," : "");
    }
    write_text(source, "))");
}

/* Whether a comparison reads text as a number. Beside a boolean, a node-set is read as a boolean. */
static bool compares_text_as_number(const struct term *comparison)
{
    const struct term *left = comparison->first;
    const struct term *right = left->next;

    if (!is_text(left) && !is_text(right))
        return false;
    if (comparison->detail <= OPERATION_UNEQUAL)
        return left->type == TYPE_NUMBER || right->type == TYPE_NUMBER;
    return !(left->type == TYPE_BOOLEAN && right->type == TYPE_NODES) &&
           !(left->type == TYPE_NODES && right->type == TYPE_BOOLEAN);
}

static void write_numeric_comparison(struct xpath_source *source, const struct term *comparison)
{
    buffer_printf(&source->text, "meter-time(exact-compare(%d,", comparison->detail);
    write_between(source, "", comparison->first, ",");
    write_between(source, "", comparison->first->next, "))");
}

static void write_number(struct xpath_source *source, const char *text)
{
    bool is_short_integer = !text[strspn(text, "0123456789")] && strlen(text) <= DBL_DIG;

    buffer_printf(&source->text, is_short_integer ? "%s" : "exact-number('%s')", text);
}

static void write_operands(struct xpath_source *source, const struct term *term, const char *separator)
{
    const char *opening = "(";

    if (term->first->type == TYPE_NODES && term->first->next->type == TYPE_NODES) {
        if (term->kind == TERM_COMPARE)
            opening = "meter-comparison(";
        if (term->kind == TERM_UNION)
            opening = "meter-pairs(";
    }
    TERM_EACH (operand, term) {
        write_between(source, operand == term->first ? "(" : opening, operand, ")");
        write_text(source, operand->next ? separator : "");
    }
}

static void write_term(struct xpath_source *source, const struct term *term)
{
    static const char *const operations[] = {
        "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", " div ", " mod "};

    switch (term->kind) {
    case TERM_OR:
    case TERM_AND:
        write_operands(source, term, term->kind == TERM_OR ? " or " : " and ");
        break;
    case TERM_UNION:
        write_operands(source, term, "|");
        break;
    case TERM_COMPARE:
        if (compares_text_as_number(term))
            write_numeric_comparison(source, term);
        else
            write_operands(source, term, operations[term->detail]);
        break;
    case TERM_ARITHMETIC:
        write_as_number(source, term->first);
        write_text(source, operations[term->detail]);
        write_as_number(source, term->first->next);
        break;
    case TERM_NOT:
        write_between(source, "not(", term->first, ")");
        break;
    case TERM_NEGATE:
        write_text(source, "-");
        write_as_number(source, term->first);
        break;
    case TERM_STRING:
        write_literal(source, term->text);
        break;
    case TERM_NUMBER:
        write_number(source, term->text);
        break;
    case TERM_PATH:
        write_path(source, term);
        break;
    case TERM_FILTER:
        TERM_EACH (part, term)
            write_between(source, part == term->first ? "(" : "[", part, part == term->first ? ")" : "]");
        break;
    default:
        write_call(source, term);
    }
}

void xpath_source_init(struct xpath_source *source, const struct term *tree)
{
    *source = (struct xpath_source){0};
    write_term(source, tree);
}

void xpath_source_fini(struct xpath_source *source)
{
    buffer_fini(&source->text);
    free(source->uris);
}
