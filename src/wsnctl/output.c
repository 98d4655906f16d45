#include "wsnctl/output.h"

#include "base/text.h"
#include "xml/encoding.h"
#include "xml/escape.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

enum notation {
    NOTATION_BACKSLASH, /* also valid inside a JSON string */
    NOTATION_XML
};

static bool is_harmful(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
           (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

static void escape(struct buffer *output, const char *text, size_t size, enum notation notation)
{
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t character = 0;
        int length = u8_mbtoucr(&character, (const uint8_t *)text + at, size - at);
        step = length < 0 ? 1 : (size_t)length;
        bool is_xml = notation == NOTATION_XML;
        if (length < 0)
            buffer_append_text(output, "\xEF\xBF\xBD");
        else if (is_xml && character == '\r') /* as a parser reads it */
            buffer_append_text(output, at + 1 < size && text[at + 1] == '\n' ? "" : "\n");
        else if (!is_harmful(character) || (is_xml && (character == '\n' || character == '\t')))
            buffer_append(output, text + at, step);
        else
            buffer_printf(output, is_xml ? "&#x%X;" : "\\u%04X", (unsigned)character);
    }
}

void output_escape(struct buffer *output, const char *text)
{
    escape(output, text, strlen(text), NOTATION_BACKSLASH);
}

static void finish_line(FILE *stream, struct buffer *line)
{
    buffer_append_byte(line, '\n');
    fwrite(line->data, 1, line->size, stream);
    buffer_fini(line);
}

__attribute__((format(printf, 3, 0))) static void print(FILE *stream, const char *start, const char *format,
                                                        va_list values)
{
    struct buffer text = {0};
    struct buffer line = {0};
    buffer_vprintf(&text, format, values);
    buffer_append_text(&line, start);
    output_escape(&line, buffer_text(&text));
    finish_line(stream, &line);
    buffer_fini(&text);
}

void output_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print(stdout, "", format, values);
    va_end(values);
}

void output_notice(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print(stderr, "wsnctl: ", format, values);
    va_end(values);
}

void output_json(const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    output_line("%s", text ? text : "null");
    free(text);
}

void output_json_take(json_t *value)
{
    output_json(value);
    json_decref(value);
}

void output_xml(const char *label, const char *text, size_t size)
{
    struct buffer line = {0};
    if (label) {
        output_escape(&line, label);
        buffer_append_byte(&line, ' ');
    }
    escape(&line, text, size, NOTATION_XML);
    finish_line(stdout, &line);
}

static void write_name(struct buffer *output, const char *prefix, const char *name)
{
    buffer_printf(output, "%s%s%s", prefix, *prefix ? ":" : "", name);
}

/* A prefix may be used in any value or text, so one that stands before a colon anywhere is kept. */
static void write_used_declarations(struct buffer *output, const struct xml_element *element)
{
    struct buffer uses = {0};
    buffer_printf(&uses, "%s: ", element->prefix);
    for (size_t i = 0; i < element->attribute_count; i++)
        buffer_printf(&uses, "%s: %s ", element->attributes[i].prefix, element->attributes[i].value);
    buffer_append(&uses, element->inner.data, element->inner.size);
    struct namespaces *used = xml_scope(element, buffer_text(&uses));
    namespaces_write(used, output);
    namespaces_unref(used);
    buffer_fini(&uses);
}

void output_element(const char *label, const struct xml_element *element)
{
    struct buffer text = {0};
    buffer_append_byte(&text, '<');
    write_name(&text, element->prefix, element->name);
    write_used_declarations(&text, element);
    for (size_t i = 0; i < element->attribute_count; i++) {
        buffer_append_byte(&text, ' ');
        write_name(&text, element->attributes[i].prefix, element->attributes[i].name);
        buffer_append_text(&text, "=\"");
        xml_escape_attribute(&text, element->attributes[i].value);
        buffer_append_byte(&text, '"');
    }
    if (element->inner.size > 0) {
        buffer_append_byte(&text, '>');
        buffer_append(&text, element->inner.data, element->inner.size);
        buffer_append_text(&text, "</");
        write_name(&text, element->prefix, element->name);
    }
    buffer_append_text(&text, element->inner.size > 0 ? ">" : "/>");
    output_xml(label, text.data, text.size);
    buffer_fini(&text);
}

bool output_flush(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_set(error, ERROR_SYSTEM, "cannot write the output: %s", strerror(errno));
}
