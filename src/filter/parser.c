#include "filter/parser.h"

#include "base/memory.h"
#include "base/text.h"
#include "xml/encoding.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 100, /* bounds our recursion, and keeps what we hand to libxml2 within its own bound */
    QUOTED_SIZE = 24
};

static uint32_t column_of(struct parser *parser, const char *place)
{
    for (; parser->counted < place; parser->counted++)
        parser->counted_characters += (*parser->counted & 0xC0) != 0x80;
    while (parser->counted > place)
        parser->counted_characters -= (*--parser->counted & 0xC0) != 0x80;
    return parser->counted_characters + 1;
}

struct term *parser_fail(struct parser *parser, const char *place, const char *format, ...)
{
    struct buffer cause = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    error_set(parser->error, ERROR_SELECTOR, "column %u: %s", column_of(parser, place), buffer_text(&cause));
    buffer_fini(&cause);
    return NULL;
}

/* What a word processor or a web page puts in a pasted expression. */
static const struct {
    const char *character;
    const char *advice;
} lookalikes[] = {
    {"\u00A0", "this is a no-break space; type a plain one"},
    {"\u2018", "this quote is curly; type a straight one"},
    {"\u2019", "this quote is curly; type a straight one"},
    {"\u201C", "this quote is curly; type a straight one"},
    {"\u201D", "this quote is curly; type a straight one"},
};

struct term *parser_expected(struct parser *parser, const char *what)
{
    const char *place = parser_skip(parser);
    size_t size = strcspn(place, " \t\r\n");

    if (!size)
        return parser_fail(parser, place, "expected %s, but the expression ends", what);
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (text_starts(place, lookalikes[i].character))
            return parser_fail(parser, place, "%s", lookalikes[i].advice);
    size = utf8_span(place, size < QUOTED_SIZE ? size : QUOTED_SIZE);
    return parser_fail(parser, place, "expected %s, but found \"%.*s\"", what, (int)size, place);
}

const char *parser_skip(struct parser *parser)
{
    while (xml_is_space(*parser->cursor))
        parser->cursor++;
    return parser->cursor;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' || (byte & 0x80);
}

bool parser_accept(struct parser *parser, const char *token)
{
    const char *place = parser_skip(parser);
    size_t size = strlen(token);

    if (strncmp(place, token, size) != 0)
        return false;
    if (is_letter(*token) && (is_letter(place[size]) || is_digit(place[size])))
        return false;
    parser->cursor += size;
    return true;
}

bool parser_expect(struct parser *parser, const char *token)
{
    char quoted[] = {'"', *token, '"', '\0'};

    return parser_accept(parser, token) || parser_expected(parser, quoted);
}

const struct parser_operator *parser_accept_operator(struct parser *parser,
                                                     const struct parser_operator *operators)
{
    for (; operators->token; operators++)
        if (parser_accept(parser, operators->token))
            return operators;
    return NULL;
}

bool parser_descend(struct parser *parser)
{
    return ++parser->depth <= MAX_DEPTH ||
           parser_fail(parser, parser->cursor, "the expression is nested more than %d deep", MAX_DEPTH);
}

size_t parser_number_span(const char *text)
{
    static const char digits[] = "0123456789";
    size_t size = strspn(text, digits);

    if (text[size] == '.' && (size || is_digit(text[1])))
        size += 1 + strspn(text + size + 1, digits);
    if (size && (text[size] == 'e' || text[size] == 'E')) {
        size_t exponent = size + 1 + (text[size + 1] == '+' || text[size + 1] == '-');
        if (is_digit(text[exponent]))
            size = exponent + strspn(text + exponent, digits);
    }
    return size;
}

struct term *parser_named_term(struct parser *parser, const char *place, enum term_kind kind,
                               enum term_type type, const char *text, size_t size, const char *uri)
{
    size_t uri_size = strlen(uri) + 1;
    struct term *term = memory_new(sizeof *term + size + 1 + uri_size);

    term->kind = (uint8_t)kind;
    term->type = (uint8_t)type;
    term->column = column_of(parser, place);
    term->text = memcpy(term + 1, text, size);
    memcpy((char *)(term + 1) + size + 1, uri, uri_size);
    parser->terms =
        memory_reserve(parser->terms, &parser->term_capacity, parser->term_count + 1, sizeof(struct term *));
    parser->terms[parser->term_count++] = term;
    return term;
}

struct term *parser_term(struct parser *parser, const char *place, enum term_kind kind, enum term_type type)
{
    return parser_named_term(parser, place, kind, type, "", 0, "");
}

struct term *parser_chain(struct parser *parser, const struct parser_operator *operators,
                          parser_rule *operand)
{
    unsigned depth = parser->depth;
    struct term *result = operand(parser);
    struct term *last = NULL;

    while (result) {
        const char *place = parser_skip(parser);
        const struct parser_operator *found = parser_accept_operator(parser, operators);
        if (!found)
            break;
        if (!last || (found->kind != TERM_AND && found->kind != TERM_OR)) {
            if (!parser_descend(parser))
                return NULL;
            last = result;
            result = parser_term(parser, place, found->kind, found->type);
            result->detail = (uint8_t)found->operation;
            result->first = last;
        }
        last->next = operand(parser);
        last = last->next;
        if (!last)
            return NULL;
    }
    parser->depth = depth;
    return result;
}

struct term *parser_run(const char *text, parser_rule *rule, const void *language, struct error *error)
{
    struct parser parser = {
        .text = text, .cursor = text, .counted = text, .language = language, .error = error};
    const char *broken = text + utf8_span(text, strlen(text));

    /* An expression that was read from a file may come with the file's byte order mark. */
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        parser.cursor = parser.counted = text + 3;
    struct term *tree = *broken ? parser_fail(&parser, broken, "the text is not UTF-8") : rule(&parser);
    if (tree && *parser_skip(&parser))
        tree = parser_expected(&parser, "an operator or the end of the expression");
    for (size_t i = 0; !tree && i < parser.term_count; i++)
        free(parser.terms[i]);
    free(parser.terms);
    return tree;
}
