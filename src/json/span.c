#include "json/span.h"

#include "base/text.h"
#include "xml/encoding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The letters that may follow a backslash, and what each stands for. */
static const char escape_letters[] = "\"\\/bfnrt";
static const char escape_meanings[] = "\"\\/\b\f\n\r\t";

enum {
    UNICODE_ESCAPE_SIZE = 6,
    REPLACEMENT_CHARACTER = 0xFFFD
};

/* The NUL after the text stops every scan, so none needs to know the end. */
struct checker {
    const char *at;
    size_t depth_left;
    const char *expected; /* after a failure; NULL if the nesting was too deep */
};

static bool check_value(struct checker *checker);

static bool expect(struct checker *checker, const char *what)
{
    checker->expected = what;
    return false;
}

static bool accept_byte(struct checker *checker, char byte)
{
    if (*checker->at != byte)
        return false;
    checker->at++;
    return true;
}

static void skip_space(struct checker *checker)
{
    while (xml_is_space(*checker->at))
        checker->at++;
}

static bool check_digits(struct checker *checker)
{
    if (!isdigit((unsigned char)*checker->at))
        return expect(checker, "a digit");
    while (isdigit((unsigned char)*checker->at))
        checker->at++;
    return true;
}

static bool check_number(struct checker *checker)
{
    accept_byte(checker, '-');
    if (!accept_byte(checker, '0') && !check_digits(checker))
        return false;
    if (accept_byte(checker, '.') && !check_digits(checker))
        return false;
    if (!accept_byte(checker, 'e') && !accept_byte(checker, 'E'))
        return true;
    if (!accept_byte(checker, '+'))
        accept_byte(checker, '-');
    return check_digits(checker);
}

/* The value of the "\uXXXX" at `at`, or -1. */
static int32_t unicode_escape(const char *at)
{
    int32_t value = 0;

    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (size_t i = 2; i < UNICODE_ESCAPE_SIZE; i++) {
        int digit = (unsigned char)at[i];

        if (!isxdigit(digit))
            return -1;
        value = value * 16 + (isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return value;
}

static bool check_string(struct checker *checker)
{
    if (!accept_byte(checker, '"'))
        return expect(checker, "a string in double quotes");
    while (!accept_byte(checker, '"')) {
        const char *at = checker->at;

        if ((unsigned char)*at < ' ')
            return expect(checker, "a closing quote, or an escape for the control character");
        if (*at != '\\')
            checker->at++;
        else if (at[1] && strchr(escape_letters, at[1]))
            checker->at += 2;
        else if (unicode_escape(at) >= 0)
            checker->at += UNICODE_ESCAPE_SIZE;
        else
            return expect(checker, "a known escape");
    }
    return true;
}

static bool check_key(struct checker *checker)
{
    skip_space(checker);
    if (!check_string(checker))
        return false;
    skip_space(checker);
    return accept_byte(checker, ':') || expect(checker, "a colon");
}

static bool check_container(struct checker *checker, char closer)
{
    if (!checker->depth_left)
        return expect(checker, NULL);
    checker->at++;
    skip_space(checker);
    if (accept_byte(checker, closer))
        return true;
    checker->depth_left--;
    do {
        if ((closer == '}' && !check_key(checker)) || !check_value(checker))
            return false;
        skip_space(checker);
    } while (accept_byte(checker, ','));
    checker->depth_left++;
    return accept_byte(checker, closer) ||
           expect(checker, closer == '}' ? "a comma or a closing brace" : "a comma or a closing bracket");
}

static bool accept_word(struct checker *checker, const char *word)
{
    if (!text_starts(checker->at, word))
        return false;
    checker->at += strlen(word);
    return true;
}

static bool check_value(struct checker *checker)
{
    skip_space(checker);
    char first = *checker->at;

    if (first == '{' || first == '[')
        return check_container(checker, first == '{' ? '}' : ']');
    if (first == '"')
        return check_string(checker);
    if (first == '-' || isdigit((unsigned char)first))
        return check_number(checker);
    return accept_word(checker, "true") || accept_word(checker, "false") || accept_word(checker, "null") ||
           expect(checker, "a value");
}

bool span_check_text(const char **text, size_t *size, struct error *error)
{
    size_t sound = utf8_span(*text, strnlen(*text, *size));
    unsigned line = 1;

    if (sound < *size) {
        for (size_t i = 0; i < sound; i++)
            line += (*text)[i] == '\n';
        return error_set(error, ERROR_MALFORMED,
                         "bad JSON at byte %zu (line %u): it is not UTF-8 text, for it has 0x%02X there; "
                         "send it as UTF-8",
                         sound + 1, line, (unsigned char)(*text)[sound]);
    }
    if (*size >= 3 && memcmp(*text, "\xEF\xBB\xBF", 3) == 0) {
        *text += 3;
        *size -= 3;
    }
    return true;
}

bool span_parse(struct span *value, const char *text, size_t size, size_t max_depth, struct error *error)
{
    if (!span_check_text(&text, &size, error))
        return false;

    struct checker checker = {.at = text, .depth_left = max_depth};
    skip_space(&checker);
    value->data = checker.at;
    if (check_value(&checker)) {
        value->size = (size_t)(checker.at - value->data);
        skip_space(&checker);
        if (checker.at == text + size)
            return true;
        expect(&checker, "the end");
    }
    if (!checker.expected)
        return error_set(error, ERROR_TOO_LARGE, "the JSON is nested deeper than limits.max_depth (%zu)",
                         max_depth);
    return error_set(error, ERROR_MALFORMED, "bad JSON at byte %zu: expected %s",
                     (size_t)(checker.at - text) + 1, checker.expected);
}

enum span_kind span_kind(struct span value)
{
    switch (value.size ? *value.data : '\0') {
    case '\0':
        return SPAN_ABSENT;
    case 'n':
        return SPAN_NULL;
    case 't':
    case 'f':
        return SPAN_BOOLEAN;
    case '"':
        return SPAN_STRING;
    case '[':
        return SPAN_ARRAY;
    case '{':
        return SPAN_OBJECT;
    default:
        return SPAN_NUMBER;
    }
}

const char *span_skip(const char *at)
{
    while (xml_is_space(*at) || *at == ',' || *at == ':')
        at++;
    return at;
}

static const char *string_end(const char *at)
{
    for (size_t backslashes = 1; backslashes % 2;) {
        at = strchr(at + 1, '"');
        for (backslashes = 0; *(at - 1 - backslashes) == '\\';)
            backslashes++;
    }
    return at + 1;
}

struct span span_at(const char *at)
{
    const char *end = at;
    size_t depth = 0;

    if (*at != '"' && *at != '[' && *at != '{') {
        while (isalnum((unsigned char)*end) || *end == '-' || *end == '+' || *end == '.')
            end++;
        return (struct span){at, (size_t)(end - at)};
    }
    do {
        depth += *end == '[' || *end == '{';
        depth -= *end == ']' || *end == '}';
        end = *end == '"' ? string_end(end) : end + 1;
    } while (depth);
    return (struct span){at, (size_t)(end - at)};
}

bool span_next(struct span container, struct span *key, struct span *value)
{
    if (span_kind(container) != (key ? SPAN_OBJECT : SPAN_ARRAY))
        return false;
    const char *at = span_skip(value->data ? value->data + value->size : container.data + 1);
    if (*at == ']' || *at == '}')
        return false;
    if (key) {
        *key = span_at(at);
        at = span_skip(at + key->size);
    }
    *value = span_at(at);
    return true;
}

void span_members(struct span object, const char *const *names, size_t count, struct span *values)
{
    memset(values, 0, count * sizeof *values);
    for (struct span key, value = {0}; span_next(object, &key, &value);) {
        size_t place = span_find(key, names, count);

        if (place < count)
            values[place] = value;
    }
}

struct span span_member(struct span object, const char *name)
{
    struct span found;

    span_members(object, &name, 1, &found);
    return found;
}

static void append_character(struct buffer *output, uint32_t character)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    buffer_append_byte(output, (char)(leads[more] | character >> 6 * more));
    while (more-- > 0)
        buffer_append_byte(output, (char)(0x80 | (character >> 6 * more & 0x3F)));
}

/* Returns what follows the escape. */
static const char *decode_escape(struct buffer *output, const char *at)
{
    int32_t first = unicode_escape(at);

    if (first < 0) {
        buffer_append_byte(output, escape_meanings[strchr(escape_letters, at[1]) - escape_letters]);
        return at + 2;
    }
    at += UNICODE_ESCAPE_SIZE;
    int32_t second = unicode_escape(at);
    if (first >= 0xD800 && first < 0xDC00 && second >= 0xDC00 && second < 0xE000) {
        append_character(output, (uint32_t)(0x10000 + (first - 0xD800) * 0x400 + (second - 0xDC00)));
        return at + UNICODE_ESCAPE_SIZE;
    }
    bool is_surrogate = first >= 0xD800 && first < 0xE000;
    append_character(output, first == 0 || is_surrogate ? REPLACEMENT_CHARACTER : (uint32_t)first);
    return at;
}

void span_decode(struct buffer *output, struct span string)
{
    const char *end = string.data + string.size - 1;

    for (const char *at = string.data + 1; at < end;) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));

        buffer_append(output, at, (size_t)((escape ? escape : end) - at));
        at = escape ? decode_escape(output, escape) : end;
    }
}

char *span_text(struct span value)
{
    struct buffer text = {0};

    if (span_kind(value) != SPAN_STRING)
        return NULL;
    span_decode(&text, value);
    return buffer_take(&text);
}

size_t span_find(struct span value, const char *const *texts, size_t count)
{
    if (span_kind(value) != SPAN_STRING)
        return count;
    char *decoded = memchr(value.data, '\\', value.size) ? span_text(value) : NULL;
    const char *said = decoded ? decoded : value.data + 1;
    size_t size = decoded ? strlen(decoded) : value.size - 2;
    size_t place = 0;

    while (place < count &&
           ((size && *texts[place] != *said) || strncmp(texts[place], said, size) != 0 || texts[place][size]))
        place++;
    free(decoded);
    return place;
}

bool span_says(struct span value, const char *text)
{
    return span_find(value, &text, 1) == 0;
}

bool span_is_true(struct span value)
{
    return value.size && *value.data == 't';
}

int64_t span_integer(struct span value)
{
    return span_kind(value) == SPAN_NUMBER ? strtoll(value.data, NULL, 10) : 0;
}

int64_t span_count(struct span value)
{
    const double most = 0x1p53;
    double number = span_kind(value) == SPAN_NUMBER ? strtod(value.data, NULL) : -1;

    return number < 0 ? -1 : (int64_t)(number < most ? number : most);
}

void span_quote(struct buffer *output, const char *text, size_t size)
{
    size_t start = 0;

    buffer_append_byte(output, '"');
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)text[i] >= ' ' && text[i] != '"' && text[i] != '\\')
            continue;
        const char *known = text[i] ? strchr(escape_meanings, text[i]) : NULL;
        buffer_append(output, text + start, i - start);
        if (known)
            buffer_append(output, (char[]){'\\', escape_letters[known - escape_meanings]}, 2);
        else
            buffer_printf(output, "\\u%04x", (unsigned)text[i]);
        start = i + 1;
    }
    buffer_append(output, text + start, size - start);
    buffer_append_byte(output, '"');
}
