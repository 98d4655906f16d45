/* One line on stderr for each event, as text or JSON. Any thread.
 *
 * Control characters and broken UTF-8 are escaped, so a caller's text cannot forge a line.
 * The level and format are the process's only mutable globals. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG
};
enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON
};

void log_configure(enum log_level level, enum log_format format);
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Keeps a repeating line from flooding the log. Zero-initialise it; threads may share one. */
struct log_gate {
    _Atomic int64_t opens;
};

/* True at most once in each `interval` milliseconds; TIME_NEVER means once. */
bool log_gate_pass(struct log_gate *gate, int64_t interval);
