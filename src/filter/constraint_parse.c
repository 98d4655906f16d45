/* Recursive descent, with a function for each level of precedence, the tightest first. Operands that can
 * never fit their operator are refused; a field's type is left for the event to tell. */
#include "filter/constraint.h"

#include "base/text.h"
#include "filter/parser.h"
#include "xml/namespaces.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_INDEX_DIGITS = 9
};

static struct term *parse_or(struct parser *parser);

double constraint_number(const char *text)
{
    text += strspn(text, " \t\r\n");
    const char *digits = text + (*text == '-' || *text == '+');
    const char *end = digits + parser_number_span(digits);

    return end != digits && !end[strspn(end, " \t\r\n")] ? strtod(text, NULL) : NAN;
}

static size_t identifier_span(const char *text)
{
    size_t size = 0;

    while ((text[size] >= 'a' && text[size] <= 'z') || (text[size] >= 'A' && text[size] <= 'Z') ||
           text[size] == '_' || (text[size] & 0x80) || (size && text[size] >= '0' && text[size] <= '9'))
        size++;
    /* Else a pasted no-break space would become part of a name that no event has. */
    return xml_ncname_span(text, size);
}

static bool is_quote(char byte)
{
    return byte == '\'' || byte == '"';
}

static struct term *parse_string(struct parser *parser, enum term_kind kind)
{
    const char *place = parser->cursor;
    const char *cursor = place + 1;
    struct buffer text = {0};
    struct term *term = NULL;

    for (; *cursor && *cursor != *place; cursor++) {
        if (*cursor == '\\' && cursor[1] != '\\' && !is_quote(cursor[1]))
            break;
        cursor += *cursor == '\\';
        buffer_append_byte(&text, *cursor);
    }
    if (*cursor == '\\') {
        parser_fail(parser, cursor, "a backslash can only stand before a quote or another backslash");
    } else if (!*cursor) {
        parser_fail(parser, place, "the string that starts here has no closing %c", *place);
    } else {
        term = parser_named_term(parser, place, kind, TYPE_STRING, buffer_text(&text), text.size, "");
        term->number = constraint_number(term->text);
        parser->cursor = cursor + 1;
    }
    buffer_fini(&text);
    return term;
}

static struct term *take_text(struct parser *parser, enum term_kind kind, enum term_type type, size_t size)
{
    struct term *term = parser_named_term(parser, parser->cursor, kind, type, parser->cursor, size, "");

    parser->cursor += size;
    if (type == TYPE_NUMBER)
        term->number = constraint_number(term->text);
    return term;
}

static struct term *parse_index(struct parser *parser, enum term_kind kind)
{
    size_t size = strspn(parser_skip(parser), "0123456789");

    if (!size || size > MAX_INDEX_DIGITS)
        return parser_expected(parser, "an index from 0 to 999999999");
    return take_text(parser, kind, TYPE_NUMBER, size);
}

static struct term *parse_name(struct parser *parser)
{
    if (is_quote(*parser_skip(parser)))
        return parse_string(parser, TERM_NAME);
    parser->cursor += *parser->cursor == '\\'; /* it keeps a name from being read as a keyword */

    const char *place = parser->cursor;
    size_t size = identifier_span(place);
    if (!size)
        return parser_expected(parser, "the name of a field");
    if (place[size] == ':')
        return parser_fail(parser, place, "a constraint names a field without a prefix; leave out \"%.*s:\"",
                           (int)size, place);
    return take_text(parser, TERM_NAME, TYPE_NODES, size);
}

static bool is_omg(const struct parser *parser)
{
    return *(const bool *)parser->language;
}

/* After the opening bracket of a union's member. */
static struct term *parse_case(struct parser *parser)
{
    const char *place = parser_skip(parser);
    size_t sign = *place == '-' || *place == '+';
    size_t size = sign + parser_number_span(place + sign);
    struct term *term = is_quote(*place)
                            ? parse_string(parser, TERM_CASE)
                            : take_text(parser, TERM_CASE, TYPE_STRING, size ? size : identifier_span(place));

    if (term)
        term->detail = *place == ')';
    return term && parser_expect(parser, ")") ? term : NULL;
}

/* What follows a dot. */
static struct term *parse_member(struct parser *parser)
{
    const char *place = parser_skip(parser);

    if (parser_accept(parser, "_length"))
        return parser_term(parser, place, TERM_LENGTH, TYPE_NUMBER);
    if (parser_accept(parser, "_type_id"))
        return parser_term(parser, place, TERM_TYPE_ID, TYPE_STRING);
    if (is_omg(parser) && parser_accept(parser, "_repos_id"))
        return parser_term(parser, place, TERM_REPOSITORY_ID, TYPE_STRING);
    if (is_omg(parser) && parser_accept(parser, "("))
        return parse_case(parser);
    if (!is_omg(parser) &&
        (parser_accept(parser, "_d") || parser_accept(parser, "_repos_id") || *place == '('))
        return parser_fail(parser, place,
                           "unions and repository ids belong to CORBA, and XML events have none; "
                           "put a field of such a name in quotes");
    return *place >= '0' && *place <= '9' ? parse_index(parser, TERM_POSITION) : parse_name(parser);
}

static struct term *parse_component(struct parser *parser)
{
    char opening = *parser->cursor++;

    if (opening == '.')
        return parse_member(parser);
    struct term *term = opening == '[' ? parse_index(parser, TERM_INDEX) : parse_name(parser);
    return term && parser_expect(parser, opening == '[' ? "]" : ")") ? term : NULL;
}

static struct term *parse_field(struct parser *parser)
{
    const char *place = parser_skip(parser);

    if (!parser_accept(parser, "$"))
        return parser_expected(parser, "a field, such as $.price");
    if (identifier_span(parser->cursor) && parser_accept(parser, "curtime"))
        return parser_term(parser, place, TERM_NOW, TYPE_NUMBER);
    struct term *field = parser_term(parser, place, TERM_FIELD, TYPE_NODES);
    struct term **tail = &field->first;
    field->test = is_omg(parser) ? FIELD_OMG : 0;
    if (identifier_span(parser->cursor) || is_quote(*parser->cursor) || *parser->cursor == '\\') {
        field->detail = FIELD_OR_HEADER;
        *tail = parse_name(parser);
        if (!*tail)
            return NULL;
        tail = &(*tail)->next;
    }
    while (field->type == TYPE_NODES && *parser_skip(parser) && strchr(".[(", *parser->cursor)) {
        *tail = parse_component(parser);
        if (!*tail)
            return NULL;
        if ((*tail)->kind >= TERM_LENGTH)
            field->type = (*tail)->type;
        tail = &(*tail)->next;
    }
    return field;
}

static struct term *new_boolean(struct parser *parser, const char *place, bool value)
{
    struct term *term = parser_term(parser, place, TERM_BOOLEAN, TYPE_BOOLEAN);

    term->number = term->detail = value;
    return term;
}

/* An operator before its one operand. */
static struct term *parse_prefixed(struct parser *parser, const char *place, enum term_kind kind,
                                   parser_rule *operand)
{
    struct term *term = parser_term(parser, place, kind, kind == TERM_NEGATE ? TYPE_NUMBER : TYPE_BOOLEAN);

    term->first = parser_descend(parser) ? operand(parser) : NULL;
    parser->depth--;
    return term->first ? term : NULL;
}

static struct term *parse_guarded(struct parser *parser)
{
    struct term *inner = parse_or(parser);

    return inner && parser_expect(parser, "}") ? inner : NULL;
}

static struct term *parse_pattern(struct parser *parser, const char *before)
{
    if (!parser_expect(parser, before))
        return NULL;
    return is_quote(*parser_skip(parser)) ? parse_string(parser, TERM_STRING)
                                          : parser_expected(parser, "a pattern in quotes");
}

static struct term *parse_patterns(struct parser *parser)
{
    struct term *domain = parse_pattern(parser, "(");

    return domain && (domain->next = parse_pattern(parser, ",")) && parser_expect(parser, ")") ? domain
                                                                                               : NULL;
}

static struct term *parse_word(struct parser *parser)
{
    const char *place = parser->cursor;
    int size = (int)identifier_span(place);

    if (parser_accept(parser, "default"))
        return is_omg(parser)
                   ? parse_prefixed(parser, place, TERM_DEFAULT, parse_field)
                   : parser_fail(parser, place, "\"default\" tests a CORBA union, and XML events have none");
    if (!size || parser_accept(parser, "and") || parser_accept(parser, "or") ||
        parser_accept(parser, "not")) {
        parser->cursor = place;
        return parser_expected(parser, "a field, a string or a number");
    }
    if (is_omg(parser)) { /* an enumerator */
        struct term *term = take_text(parser, TERM_STRING, TYPE_STRING, (size_t)size);

        term->number = NAN;
        return term;
    }
    if (place - parser->text >= 2 && place[-1] == '-' && identifier_span(place - 2))
        return parser_fail(parser, place - 1,
                           "\"-\" subtracts; put such a name in quotes, as in $.'first-name'");
    return parser_fail(parser, place,
                       "\"%.*s\" means nothing by itself; write $.%.*s for a field, or '%.*s' for text", size,
                       place, size, place, size, place);
}

static struct term *parse_factor(struct parser *parser)
{
    const char *place = parser_skip(parser);
    size_t size = parser_number_span(place + (*place == '+'));

    if (size)
        return take_text(parser, TERM_NUMBER, TYPE_NUMBER, size + (*place == '+'));
    if (*place == '$')
        return parse_field(parser);
    if (is_quote(*place))
        return parse_string(parser, TERM_STRING);
    if (parser_accept(parser, "-"))
        return parse_prefixed(parser, place, TERM_NEGATE, parse_factor);
    if (parser_accept(parser, "exist"))
        return parse_prefixed(parser, place, TERM_EXIST, parse_field);
    if (parser_accept(parser, "TRUE") || parser_accept(parser, "true"))
        return new_boolean(parser, place, true);
    if (parser_accept(parser, "FALSE") || parser_accept(parser, "false"))
        return new_boolean(parser, place, false);
    if (is_omg(parser) && parser_accept(parser, "{"))
        return parse_prefixed(parser, place, TERM_GUARD, parse_guarded);
    if (is_omg(parser) && parser_accept(parser, "_event_type"))
        return parse_prefixed(parser, place, TERM_EVENT_TYPE, parse_patterns);
    if (!parser_accept(parser, "("))
        return parse_word(parser);
    struct term *inner = parse_or(parser);
    return inner && parser_expect(parser, ")") ? inner : NULL;
}

static struct term *parse_product(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"*", TERM_ARITHMETIC, OPERATION_MULTIPLY, TYPE_NUMBER},
        {"/", TERM_ARITHMETIC, OPERATION_DIVIDE, TYPE_NUMBER},
        {0},
    };

    return parser_chain(parser, operators, parse_factor);
}

static struct term *parse_sum(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"+", TERM_ARITHMETIC, OPERATION_ADD, TYPE_NUMBER},
        {"-", TERM_ARITHMETIC, OPERATION_SUBTRACT, TYPE_NUMBER},
        {0},
    };

    return parser_chain(parser, operators, parse_product);
}

/* At most one operator: "1 < $.a < 5" does not mean what it seems to. */
static struct term *parse_pair(struct parser *parser, const struct parser_operator *operators,
                               parser_rule *operand)
{
    struct term *left = operand(parser);
    const char *place = parser_skip(parser);
    const struct parser_operator *found = left ? parser_accept_operator(parser, operators) : NULL;

    if (!found)
        return left;
    struct term *term = parser_term(parser, place, found->kind, found->type);
    term->detail = (uint8_t)found->operation;
    term->first = left;
    left->next = found->kind == TERM_IN ? parse_field(parser) : operand(parser);
    return left->next ? term : NULL;
}

static struct term *parse_membership(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"~", TERM_SUBSTRING, 0, TYPE_BOOLEAN},
        {"in", TERM_IN, 0, TYPE_BOOLEAN},
        {0},
    };

    return parse_pair(parser, operators, parse_sum);
}

static struct term *parse_comparison(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"==", TERM_COMPARE, OPERATION_EQUAL, TYPE_BOOLEAN},
        {"!=", TERM_COMPARE, OPERATION_UNEQUAL, TYPE_BOOLEAN},
        {"<=", TERM_COMPARE, OPERATION_LESS_EQUAL, TYPE_BOOLEAN},
        {"<", TERM_COMPARE, OPERATION_LESS, TYPE_BOOLEAN},
        {">=", TERM_COMPARE, OPERATION_GREATER_EQUAL, TYPE_BOOLEAN},
        {">", TERM_COMPARE, OPERATION_GREATER, TYPE_BOOLEAN},
        {0},
    };
    struct term *term = parse_pair(parser, operators, parse_membership);
    const char *place = parser_skip(parser);

    if (term && parser_accept_operator(parser, operators))
        return parser_fail(parser, place, "comparisons cannot be chained; join them with \"and\"");
    if (term && *place == '=')
        return parser_fail(parser, place, "a constraint compares with \"==\", not \"=\"");
    if (term && (*place == '&' || *place == '|'))
        return parser_fail(parser, place, "conditions are joined by the words \"and\" and \"or\"");
    return term;
}

static struct term *parse_not(struct parser *parser)
{
    const char *place = parser_skip(parser);

    return parser_accept(parser, "not") ? parse_prefixed(parser, place, TERM_NOT, parse_not)
                                        : parse_comparison(parser);
}

static struct term *parse_and(struct parser *parser)
{
    static const struct parser_operator operators[] = {{"and", TERM_AND, 0, TYPE_BOOLEAN}, {0}};

    return parser_chain(parser, operators, parse_not);
}

static struct term *parse_or(struct parser *parser)
{
    static const struct parser_operator operators[] = {{"or", TERM_OR, 0, TYPE_BOOLEAN}, {0}};
    struct term *term = parser_descend(parser) ? parser_chain(parser, operators, parse_and) : NULL;

    parser->depth--;
    return term;
}

/* The OMG gives the empty constraint the value TRUE. */
static struct term *parse_constraint(struct parser *parser)
{
    return *parser_skip(parser) ? parse_or(parser) : new_boolean(parser, parser->cursor, true);
}

static bool can_be(const struct term *term, enum term_type type)
{
    return term->type == type || term->type == TYPE_NODES ||
           (type == TYPE_NUMBER && term->kind == TERM_STRING && !isnan(term->number));
}

/* What is wrong with `operand` in its place, whatever the event; or NULL. The whole has no `parent`. */
static const char *misfit(const struct term *parent, const struct term *operand)
{
    const struct term *other = parent && parent->first == operand ? operand->next : NULL;

    switch (parent ? parent->kind : TERM_AND) {
    case TERM_OR:
    case TERM_AND:
    case TERM_NOT:
    case TERM_GUARD:
        return can_be(operand, TYPE_BOOLEAN) ? NULL : "expected a condition, such as a comparison";
    case TERM_ARITHMETIC:
    case TERM_NEGATE:
        return can_be(operand, TYPE_NUMBER) || operand->type == TYPE_BOOLEAN
                   ? NULL
                   : "arithmetic needs a number here";
    case TERM_SUBSTRING:
        return can_be(operand, TYPE_STRING) ? NULL : "\"~\" needs a field or quoted text on each side";
    case TERM_IN:
        return other || operand->type == TYPE_NODES ? NULL : "\"in\" needs a repeated field or an array here";
    case TERM_COMPARE:
        if (!other || can_be(operand, other->type) || can_be(other, operand->type) ||
            operand->kind == TERM_NOW || other->kind == TERM_NOW)
            return NULL;
        return "the two sides of this comparison are of different kinds";
    default:
        return NULL;
    }
}

static bool check_types(const struct term *parent, const struct term *term, struct error *error)
{
    const char *cause = misfit(parent, term);

    if (cause)
        return error_set(error, ERROR_SELECTOR, "column %u: %s", term->column, cause);
    TERM_EACH (child, term)
        if (!check_types(term, child, error))
            return false;
    return true;
}

struct term *constraint_parse(const char *text, bool omg, struct error *error)
{
    struct term *tree = parser_run(text, parse_constraint, &omg, error);

    if (!tree || check_types(NULL, tree, error))
        return tree;
    term_free(tree);
    return NULL;
}
