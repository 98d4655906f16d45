#include "filter/term.h"

#include <stdlib.h>
#include <string.h>

void term_free(struct term *term)
{
    if (!term)
        return;
    for (struct term *child = term->first, *next = NULL; child; child = next) {
        next = child->next;
        term_free(child);
    }
    free(term);
}

const char *term_uri(const struct term *term)
{
    return term->text + strlen(term->text) + 1;
}

const struct term *term_last(const struct term *term)
{
    const struct term *last = NULL;

    TERM_EACH (child, term)
        last = child;
    return last;
}

bool term_any(const struct term *term, bool (*test)(const struct term *term))
{
    TERM_EACH (child, term)
        if (term_any(child, test))
            return true;
    return test(term);
}

void term_write_key(const struct term *term, struct buffer *output)
{
    const char *uri = term_uri(term);
    char head[] = {(char)('A' + term->kind), (char)('a' + term->detail), (char)('a' + term->test)};

    buffer_append(output, head, sizeof head);
    if (*term->text)
        buffer_printf(output, "%zu:%s", strlen(term->text), term->text);
    if (*uri)
        buffer_printf(output, "%zu{%s", strlen(uri), uri);
    TERM_EACH (child, term)
        term_write_key(child, output);
    buffer_append_byte(output, ')');
}
