/* Writes a tree back as XPath. The functions named meter-… are those of xpath_machine.c. */
#include "filter/xpath.h"

#include "base/memory.h"
#include "base/text.h"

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

static void write_call(struct xpath_source *source, const struct term *call)
{
    static const char *const replaced[] = {"concat", "contains", "substring-after", "substring-before"};

    /* A string can be long without a path in it, and a predicate repeats it for every node. */
    write_text(source, "meter-time(");
    for (size_t i = 0; i < COUNT_OF(replaced); i++)
        if (text_equal(call->text, replaced[i]))
            write_text(source, "meter-");
    write_text(source, call->text);
    write_text(source, "(");
    TERM_EACH (argument, call) {
        if (text_equal(call->text, "translate"))
            write_between(source, argument == call->first->next ? "meter-pairs(string(" : "(string(",
                          argument, "))");
        else
            write_between(source, text_equal(call->text, "id") ? "meter-ids(" : "(", argument, ")");
        write_text(source, argument->next ? "," : "");
    }
    write_text(source, "))");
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
    case TERM_ARITHMETIC:
        write_operands(source, term, operations[term->detail]);
        break;
    case TERM_NOT:
    case TERM_NEGATE:
        write_between(source, term->kind == TERM_NOT ? "not(" : "-(", term->first, ")");
        break;
    case TERM_STRING:
        write_literal(source, term->text);
        break;
    case TERM_NUMBER:
        write_text(source, term->text);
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
