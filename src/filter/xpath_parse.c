/* Recursive descent, with a function for each level of precedence, the tightest first. XPath 1.0 has no
 * variables here, so every term's type is known as it is made, and wrong arguments are refused at once. */
#include "filter/xpath.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/nearest.h"
#include "filter/parser.h"
#include "json/from_xml.h"

#include <limits.h>
#include <string.h>

struct language {
    const struct namespaces *namespaces;
    bool item_filter;
    const char *end;
};

const char *const xpath_axis_names[AXIS_COUNT] = {
    [AXIS_SELF] = "self",
    [AXIS_CHILD] = "child",
    [AXIS_ATTRIBUTE] = "attribute",
    [AXIS_NAMESPACE] = "namespace",
    [AXIS_DESCENDANT] = "descendant",
    [AXIS_DESCENDANT_OR_SELF] = "descendant-or-self",
    [AXIS_PARENT] = "parent",
    [AXIS_ANCESTOR] = "ancestor",
    [AXIS_ANCESTOR_OR_SELF] = "ancestor-or-self",
    [AXIS_FOLLOWING] = "following",
    [AXIS_FOLLOWING_SIBLING] = "following-sibling",
    [AXIS_PRECEDING] = "preceding",
    [AXIS_PRECEDING_SIBLING] = "preceding-sibling",
};

const char *const xpath_test_names[TEST_COUNT] = {
    [TEST_NODE] = "node",
    [TEST_TEXT] = "text",
    [TEST_COMMENT] = "comment",
    [TEST_INSTRUCTION] = "processing-instruction",
};

static const struct function {
    const char *name;
    int fewest;
    int most;
    enum term_type type;
    bool takes_nodes;
} functions[] = {
    {"boolean", 1, 1, TYPE_BOOLEAN, false},
    {"ceiling", 1, 1, TYPE_NUMBER, false},
    {"concat", 2, INT_MAX, TYPE_STRING, false},
    {"contains", 2, 2, TYPE_BOOLEAN, false},
    {"count", 1, 1, TYPE_NUMBER, true},
    {"false", 0, 0, TYPE_BOOLEAN, false},
    {"floor", 1, 1, TYPE_NUMBER, false},
    {"id", 1, 1, TYPE_NODES, false},
    {"lang", 1, 1, TYPE_BOOLEAN, false},
    {"last", 0, 0, TYPE_NUMBER, false},
    {"local-name", 0, 1, TYPE_STRING, true},
    {"name", 0, 1, TYPE_STRING, true},
    {"namespace-uri", 0, 1, TYPE_STRING, true},
    {"normalize-space", 0, 1, TYPE_STRING, false},
    {"not", 1, 1, TYPE_BOOLEAN, false},
    {"number", 0, 1, TYPE_NUMBER, false},
    {"position", 0, 0, TYPE_NUMBER, false},
    {"round", 1, 1, TYPE_NUMBER, false},
    {"starts-with", 2, 2, TYPE_BOOLEAN, false},
    {"string", 0, 1, TYPE_STRING, false},
    {"string-length", 0, 1, TYPE_NUMBER, false},
    {"substring", 2, 3, TYPE_STRING, false},
    {"substring-after", 2, 2, TYPE_STRING, false},
    {"substring-before", 2, 2, TYPE_STRING, false},
    {"sum", 1, 1, TYPE_NUMBER, true},
    {"translate", 3, 3, TYPE_STRING, false},
    {"true", 0, 0, TYPE_BOOLEAN, false},
};

static struct term *parse_expression(struct parser *parser);

static size_t name_span(const struct parser *parser, const char *place)
{
    const struct language *language = parser->language;

    return xml_ncname_span(place, (size_t)(language->end - place));
}

static bool name_is(const char *place, size_t size, const char *name)
{
    return name && strlen(name) == size && memcmp(place, name, size) == 0;
}

static int find_name(const char *place, size_t size, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (name_is(place, size, names[i]))
            return i;
    return -1;
}

static bool followed_by(const char *place, const char *token)
{
    return text_starts(place + strspn(place, " \t\r\n"), token);
}

static struct term *parse_literal(struct parser *parser, enum term_kind kind)
{
    const char *place = parser_skip(parser);
    const char *end = strchr(place + 1, *place);

    if (!end)
        return parser_fail(parser, place, "the string that starts here has no closing %c", *place);
    parser->cursor = end + 1;
    struct term *literal =
        parser_named_term(parser, place, kind, TYPE_STRING, place + 1, (size_t)(end - place - 1), "");
    literal->number = xpath_number(literal->text);
    return literal;
}

static bool at_literal(struct parser *parser)
{
    return *parser_skip(parser) == '\'' || *parser->cursor == '"';
}

static bool parse_predicates(struct parser *parser, struct term **tail)
{
    for (; parser_accept(parser, "["); tail = &(*tail)->next) {
        *tail = parse_expression(parser);
        if (!*tail || !parser_expect(parser, "]"))
            return false;
    }
    return true;
}

static struct term *new_step(struct parser *parser, enum axis axis, enum node_test test)
{
    struct term *step = parser_term(parser, parser->cursor, TERM_STEP, TYPE_NODES);

    step->detail = (uint8_t)axis;
    step->test = (uint8_t)test;
    return step;
}

static struct term *parse_kind_test(struct parser *parser, enum node_test test)
{
    bool named = parser_accept(parser, "(") && test == TEST_INSTRUCTION && at_literal(parser);
    struct term *step = named ? parse_literal(parser, TERM_STEP) : new_step(parser, AXIS_CHILD, test);

    if (!step || !parser_expect(parser, ")"))
        return NULL;
    step->test = (uint8_t)(named ? TEST_NAMED_INSTRUCTION : test);
    return step;
}

static const char *resolve_prefix(struct parser *parser, const char *prefix, size_t size)
{
    const struct language *language = parser->language;
    const char *uri = namespaces_lookup_sized(language->namespaces, prefix, size);

    if (!uri && language->item_filter && name_is(prefix, size, "tt"))
        return ONVIF_SCHEMA_NAMESPACE;
    if (!uri)
        parser_fail(parser, prefix, "prefix \"%.*s\" is not declared; add xmlns:%.*s=\"…\" to the filter",
                    (int)size, prefix, (int)size, prefix);
    return uri;
}

static struct term *parse_node_test(struct parser *parser)
{
    const struct language *language = parser->language;
    const char *place = parser_skip(parser);
    const char *name = place;
    const char *uri = "";
    size_t size = name_span(parser, name);
    int kind = find_name(name, size, xpath_test_names, TEST_COUNT);

    if (kind >= 0 && followed_by(name + size, "(")) {
        parser->cursor += size;
        return parse_kind_test(parser, (enum node_test)kind);
    }
    if (size && name[size] == ':') {
        uri = resolve_prefix(parser, name, size);
        if (!uri)
            return NULL;
        parser->cursor = name += size + 1;
        size = name_span(parser, name);
    } else if (language->item_filter &&
               (name_is(name, size, "SimpleItem") || name_is(name, size, "ElementItem"))) {
        uri = ONVIF_SCHEMA_NAMESPACE;
    }
    if (!size && *name != '*')
        return parser_expected(parser, "a name");
    if (size && followed_by(name + size, "("))
        return parser_fail(parser, place,
                           "\"%.*s\" cannot be called here: only XPath 1.0's own functions exist, "
                           "and none is a step of a path",
                           (int)(name + size - place), place);
    parser->cursor += size ? size : 1;
    struct term *step = parser_named_term(parser, place, TERM_STEP, TYPE_NODES, name, size, uri);
    step->test = size ? TEST_NAME : TEST_ANY_NAME;
    return step;
}

static struct term *parse_step(struct parser *parser)
{
    if (parser_accept(parser, ".."))
        return new_step(parser, AXIS_PARENT, TEST_NODE);
    if (parser_accept(parser, "."))
        return new_step(parser, AXIS_SELF, TEST_NODE);

    const char *place = parser->cursor;
    size_t size = name_span(parser, place);
    int axis = parser_accept(parser, "@") ? AXIS_ATTRIBUTE : AXIS_CHILD;
    if (size && followed_by(place + size, "::")) {
        axis = find_name(place, size, xpath_axis_names, AXIS_COUNT);
        if (axis < 0)
            return parser_fail(parser, place, "\"%.*s\" is not an axis", (int)size, place);
        parser->cursor = strstr(place, "::") + 2;
    }
    struct term *step = parse_node_test(parser);
    if (!step)
        return NULL;
    step->detail = (uint8_t)axis;
    return parse_predicates(parser, &step->first) ? step : NULL;
}

/* Parses each step that follows a slash. */
static bool parse_further_steps(struct parser *parser, struct term **tail)
{
    for (; *parser_skip(parser) == '/'; tail = &(*tail)->next) {
        if (parser_accept(parser, "//")) {
            *tail = new_step(parser, AXIS_DESCENDANT_OR_SELF, TEST_NODE);
            tail = &(*tail)->next;
        } else {
            parser->cursor++;
        }
        *tail = parse_step(parser);
        if (!*tail)
            return false;
    }
    return true;
}

static const struct function *find_function(struct parser *parser, const char *place, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (name_is(place, size, functions[i].name))
            return &functions[i];

    char name[64];
    text_copy(name, size < sizeof name ? size + 1 : sizeof name, place);
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        nearest_offer(&nearest, functions[i].name, functions[i].name);
    parser_fail(parser, place, "XPath 1.0 has no function \"%s\"; the nearest is \"%s\"", name, nearest.best);
    return NULL;
}

static struct term *check_call(struct parser *parser, const char *place, const struct function *function,
                               struct term *call, int count)
{
    int bound = count < function->fewest ? function->fewest : function->most;
    const char *side = count < function->fewest ? "at least " : "at most ";

    if (count < function->fewest || count > function->most)
        return parser_fail(parser, place, "%s() takes %s%d argument%s, not %d", function->name,
                           function->fewest == function->most ? "" : side, bound, bound == 1 ? "" : "s",
                           count);
    if (count && function->takes_nodes && call->first->type != TYPE_NODES)
        return parser_fail(parser, place, "the argument of %s() must be a path", function->name);
    /* Spelling out the default argument leaves paths as the only terms that read the event. */
    if (!count && function->most) {
        call->first = parser_term(parser, place, TERM_PATH, TYPE_NODES);
        call->first->first = new_step(parser, AXIS_SELF, TEST_NODE);
    }
    return call;
}

static struct term *parse_call(struct parser *parser, const char *place, size_t size)
{
    const struct function *function = find_function(parser, place, size);
    int count = 0;

    if (!function)
        return NULL;
    enum term_kind kind = name_is(place, size, "not") ? TERM_NOT : TERM_FUNCTION;
    struct term *call = parser_named_term(parser, place, kind, function->type, place, size, "");
    parser->cursor = strchr(place, '(') + 1;
    for (struct term **tail = &call->first; !parser_accept(parser, ")"); tail = &(*tail)->next) {
        if (count++ && !parser_accept(parser, ","))
            return parser_expected(parser, "\",\" or \")\"");
        *tail = parse_expression(parser);
        if (!*tail)
            return NULL;
    }
    return check_call(parser, place, function, call, count);
}

static bool at_primary(struct parser *parser)
{
    const char *place = parser_skip(parser);
    size_t size = name_span(parser, place);

    if (size)
        return followed_by(place + size, "(") && find_name(place, size, xpath_test_names, TEST_COUNT) < 0;
    return *place == '(' || *place == '$' || at_literal(parser) || parser_number_span(place);
}

static struct term *parse_primary(struct parser *parser)
{
    const char *place = parser_skip(parser);
    size_t size = parser_number_span(place);

    if (size) {
        struct term *number = parser_named_term(parser, place, TERM_NUMBER, TYPE_NUMBER, place, size, "");
        number->number = xpath_number(number->text);
        parser->cursor += size;
        return number;
    }
    if (*place == '$')
        return parser_fail(parser, place,
                           "an XPath filter has no variables; if this is a constraint, give it "
                           "the dialect urn:wsnd:filter:etcl");
    if (at_literal(parser))
        return parse_literal(parser, TERM_STRING);
    if (!parser_accept(parser, "("))
        return parse_call(parser, place, name_span(parser, place));
    struct term *inner = parse_expression(parser);
    return inner && parser_expect(parser, ")") ? inner : NULL;
}

static struct term *parse_from_primary(struct parser *parser)
{
    const char *place = parser_skip(parser);
    struct term *term = parse_primary(parser);

    if (!term || (*parser_skip(parser) != '[' && *parser->cursor != '/'))
        return term;
    if (term->type != TYPE_NODES)
        return parser_fail(parser, parser->cursor, "\"%c\" can only follow a path%s", *parser->cursor,
                           *parser->cursor == '/' ? "; division is written \"div\"" : "");
    if (*parser->cursor == '[') {
        struct term *filter = parser_term(parser, place, TERM_FILTER, TYPE_NODES);
        filter->first = term;
        if (!parse_predicates(parser, &term->next))
            return NULL;
        term = filter;
    }
    if (*parser_skip(parser) != '/')
        return term;
    struct term *path = parser_term(parser, place, TERM_PATH, TYPE_NODES);
    path->detail = PATH_FROM_PRIMARY;
    path->first = term;
    return parse_further_steps(parser, &term->next) ? path : NULL;
}

static bool starts_step(const struct parser *parser, const char *place)
{
    place += strspn(place, " \t\r\n");
    return *place == '.' || *place == '@' || *place == '*' || name_span(parser, place);
}

static struct term *parse_path(struct parser *parser)
{
    if (at_primary(parser))
        return parse_from_primary(parser);

    const char *place = parser->cursor;
    struct term *path = parser_term(parser, place, TERM_PATH, TYPE_NODES);
    if (*place == '/') {
        path->detail = PATH_FROM_DOCUMENT;
        if (place[1] == '/' || starts_step(parser, place + 1))
            return parse_further_steps(parser, &path->first) ? path : NULL;
        parser->cursor++;
        return path;
    }
    if (*place == '=')
        return parser_fail(parser, place, "expected a value; XPath compares with a single \"=\"");
    if (!starts_step(parser, place))
        return parser_expected(parser, "a path, a string, a number or a function");
    path->first = parse_step(parser);
    return path->first && parse_further_steps(parser, &path->first->next) ? path : NULL;
}

/* Parses up to 2^height paths with "|" between them. The tree is balanced, so a long union is not deep. */
static struct term *parse_union_to(struct parser *parser, unsigned height)
{
    const char *start = parser_skip(parser);
    struct term *left = parse_path(parser);

    for (unsigned level = 0; left && level < height && parser_accept(parser, "|"); level++) {
        struct term *both = parser_term(parser, parser->cursor - 1, TERM_UNION, TYPE_NODES);
        both->first = left;
        left->next = parse_union_to(parser, level);
        if (!left->next)
            return NULL;
        if (left->type != TYPE_NODES || left->next->type != TYPE_NODES)
            return parser_fail(parser, start, "\"|\" joins paths only; conditions are joined by \"or\"");
        left = both;
    }
    return left;
}

static struct term *parse_union(struct parser *parser)
{
    return parse_union_to(parser, UINT_MAX);
}

static struct term *parse_unary(struct parser *parser)
{
    const char *place = parser_skip(parser);

    if (!parser_accept(parser, "-"))
        return parse_union(parser);
    struct term *negation = parser_term(parser, place, TERM_NEGATE, TYPE_NUMBER);
    negation->first = parser_descend(parser) ? parse_unary(parser) : NULL;
    parser->depth--;
    return negation->first ? negation : NULL;
}

static struct term *parse_product(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"*", TERM_ARITHMETIC, OPERATION_MULTIPLY, TYPE_NUMBER},
        {"div", TERM_ARITHMETIC, OPERATION_DIVIDE, TYPE_NUMBER},
        {"mod", TERM_ARITHMETIC, OPERATION_MODULO, TYPE_NUMBER},
        {0},
    };

    return parser_chain(parser, operators, parse_unary);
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

static struct term *parse_relation(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"<=", TERM_COMPARE, OPERATION_LESS_EQUAL, TYPE_BOOLEAN},
        {"<", TERM_COMPARE, OPERATION_LESS, TYPE_BOOLEAN},
        {">=", TERM_COMPARE, OPERATION_GREATER_EQUAL, TYPE_BOOLEAN},
        {">", TERM_COMPARE, OPERATION_GREATER, TYPE_BOOLEAN},
        {0},
    };

    return parser_chain(parser, operators, parse_sum);
}

static struct term *parse_equality(struct parser *parser)
{
    static const struct parser_operator operators[] = {
        {"=", TERM_COMPARE, OPERATION_EQUAL, TYPE_BOOLEAN},
        {"!=", TERM_COMPARE, OPERATION_UNEQUAL, TYPE_BOOLEAN},
        {0},
    };

    return parser_chain(parser, operators, parse_relation);
}

static struct term *parse_and(struct parser *parser)
{
    static const struct parser_operator operators[] = {{"and", TERM_AND, 0, TYPE_BOOLEAN}, {0}};

    return parser_chain(parser, operators, parse_equality);
}

static struct term *parse_expression(struct parser *parser)
{
    static const struct parser_operator operators[] = {{"or", TERM_OR, 0, TYPE_BOOLEAN}, {0}};
    struct term *term = parser_descend(parser) ? parser_chain(parser, operators, parse_and) : NULL;

    parser->depth--;
    return term;
}

/* libxml2 knows fewer letters than XML does today, and has limits of its own. */
static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static bool library_accepts(const struct term *tree)
{
    struct xpath_source source;

    xpath_source_init(&source, tree);
    xmlXPathCompExpr *compiled = xmlXPathCompile(BAD_CAST source.text.data);
    bool accepted = compiled != NULL;
    xmlXPathFreeCompExpr(compiled);
    xpath_source_fini(&source);
    return accepted;
}

struct term *xpath_parse(const char *text, const struct namespaces *namespaces, bool item_filter,
                         struct error *error)
{
    struct language language = {namespaces, item_filter, text + strlen(text)};
    struct term *tree = parser_run(text, parse_expression, &language, error);

    if (!tree || (is_printable_ascii(text) && xpath_is_plain(tree)) || library_accepts(tree))
        return tree;
    term_free(tree);
    error_set(error, ERROR_SELECTOR,
              "the expression has a character that cannot be used in a name or string");
    return NULL;
}
