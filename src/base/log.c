#include "base/log.h"

#include "base/buffer.h"
#include "base/clock.h"

#include <stdio.h>
#include <time.h>
#include <unistr.h>

static _Atomic enum log_level chosen_level = LOG_LEVEL_INFO;
static _Atomic enum log_format chosen_format = LOG_FORMAT_TEXT;

void log_configure(enum log_level level, enum log_format format)
{
    chosen_level = level;
    chosen_format = format;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character <= 0x9F) || character == 0x2028 ||
           character == 0x2029;
}

static void append_escaped(struct buffer *line, const struct buffer *text, bool json)
{
    for (size_t at = 0; at < text->size;) {
        uint32_t character = 0;
        int size = u8_mbtoucr(&character, (const uint8_t *)text->data + at, text->size - at);

        if (size < 0) {
            buffer_append_text(line, "\\ufffd");
            size = 1;
        } else if (is_control(character)) {
            buffer_printf(line, "\\u%04x", character);
        } else {
            if (json && (character == '"' || character == '\\'))
                buffer_append_byte(line, '\\');
            buffer_append(line, text->data + at, size);
        }
        at += size;
    }
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"error", "warning", "info", "debug"};
    struct buffer text = {0};
    struct buffer line = {0};
    va_list arguments;
    struct tm parts;
    char stamp[32];

    if (level > chosen_level)
        return;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);

    int64_t now = clock_wall(&system_clock);
    time_t seconds = now / 1000;
    bool json = chosen_format == LOG_FORMAT_JSON;
    (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_printf(&line,
                  json ? "{\"time\":\"%s.%03dZ\",\"level\":\"%s\",\"message\":\"" : "%s.%03dZ %s: ", stamp,
                  (int)(now % 1000), names[level]);
    append_escaped(&line, &text, json);
    buffer_append_text(&line, json ? "\"}\n" : "\n");
    (void)fwrite(line.data, 1, line.size, stderr);
    buffer_fini(&text);
    buffer_fini(&line);
}

bool log_gate_pass(struct log_gate *gate, int64_t interval)
{
    int64_t now = clock_steady(&system_clock);
    int64_t opens = atomic_load(&gate->opens);

    return now >= opens && atomic_compare_exchange_strong(
                               &gate->opens, &opens, interval == TIME_NEVER ? TIME_NEVER : now + interval);
}
