/* What the XPath and constraint parsers share: a cursor, errors with a column, and the making of terms.
 * Private to src/filter. A parsing function returns NULL after a failure, and frees nothing. */
#pragma once

#include "base/error.h"
#include "filter/term.h"

struct parser {
    const char *text;
    const char *cursor;
    const void *language; /* for the grammar's own use */
    struct error *error;
    unsigned depth;

    struct term **terms; /* all that were made, to free them after a failure */
    size_t term_count;
    size_t term_capacity;
    const char *counted; /* the last place whose column was worked out */
    uint32_t counted_characters;
};

typedef struct term *parser_rule(struct parser *parser);

/* One way to write an operator. Lists end with a NULL token, and put "<=" before "<". */
struct parser_operator {
    const char *token;
    enum term_kind kind;
    enum operation operation;
    enum term_type type;
};

/* Parses the whole of `text` by `rule`. Fails as ERROR_SELECTOR. */
struct term *parser_run(const char *text, parser_rule *rule, const void *language, struct error *error);

/* Sets the error, with the column of `place`, and returns NULL. */
struct term *parser_fail(struct parser *parser, const char *place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct term *parser_expected(struct parser *parser, const char *what);

/* Each of these first passes over white space. A token that is a word must be the whole word. */
const char *parser_skip(struct parser *parser);
bool parser_accept(struct parser *parser, const char *token);
bool parser_expect(struct parser *parser, const char *token);
const struct parser_operator *parser_accept_operator(struct parser *parser,
                                                     const struct parser_operator *operators);

/* Goes one level deeper, or fails. The caller restores `depth`. */
bool parser_descend(struct parser *parser);

/* The size of the unsigned number at `text`, with its fraction and exponent; 0 if there is none. */
size_t parser_number_span(const char *text);

struct term *parser_term(struct parser *parser, const char *place, enum term_kind kind, enum term_type type);
struct term *parser_named_term(struct parser *parser, const char *place, enum term_kind kind,
                               enum term_type type, const char *text, size_t size, const char *uri);

/* Parses operands joined by `operators`, from the left. A run of "and" or of "or" becomes one term. */
struct term *parser_chain(struct parser *parser, const struct parser_operator *operators,
                          parser_rule *operand);
