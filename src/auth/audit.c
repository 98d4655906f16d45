#include "auth/audit.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "xml/escape.h"
#include "xml/times.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REFUSALS_A_SECOND = 100,
    MAX_FIELD_SIZE = 1024,
    SHOWN_ID_DIGITS = 8
};

struct audit {
    const struct clock *clock;
    struct metrics *metrics;
    struct log_gate complaints;

    pthread_mutex_t lock; /* over the rest */
    int file;
    enum log_level level;
    int64_t second;
    unsigned refusals; /* in that second */
    int64_t left_out;
};

struct audit *audit_new(const struct clock *clock, struct metrics *metrics)
{
    struct audit *audit = memory_new(sizeof *audit);

    audit->clock = clock;
    audit->metrics = metrics;
    audit->file = -1;
    pthread_mutex_init(&audit->lock, NULL);
    return audit;
}

void audit_free(struct audit *audit)
{
    if (!audit)
        return;
    if (audit->file >= 0)
        close(audit->file);
    pthread_mutex_destroy(&audit->lock);
    free(audit);
}

bool audit_open(struct audit *audit, const char *path, bool prominent, struct error *error)
{
    /* Non-blocking, so that a pipe that nobody reads loses lines rather than stall the loops. */
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600) : -1;

    if (path && file < 0)
        return error_set(error, ERROR_SYSTEM, "auth.audit_log: cannot open %s: %s", path, strerror(errno));
    pthread_mutex_lock(&audit->lock);
    if (audit->file >= 0)
        close(audit->file);
    audit->file = file;
    audit->level = prominent ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG;
    pthread_mutex_unlock(&audit->lock);
    return true;
}

/* Bounded, valid UTF-8, and without the whole of any resource's id. */
static void set_field(json_t *line, const char *key, const char *text)
{
    struct buffer clean = {0};

    if (!text)
        return;
    while (*text && clean.size < MAX_FIELD_SIZE) {
        static const char digits[] = "0123456789abcdef";
        size_t run = strspn(text, digits);
        size_t step = run ? run : strcspn(text, digits);

        if (run >= RANDOM_ID_SIZE - 1)
            buffer_printf(&clean, "%.*s...", SHOWN_ID_DIGITS, text);
        else
            xml_sanitize(&clean, text, step < MAX_FIELD_SIZE ? step : MAX_FIELD_SIZE);
        text += step;
    }
    json_object_set_new(line, key, json_string(buffer_text(&clean)));
    buffer_fini(&clean);
}

static void set_public_field(json_t *line, const char *key, const char *text)
{
    if (text)
        json_object_set_new(line, key, json_string(text));
}

static char *format_line(const struct audit *audit, const struct audit_entry *entry)
{
    json_t *line = json_object();
    char time[XSD_TIME_SIZE];

    if (audit->file >= 0)
        set_field(line, "time", xsd_format_time(time, clock_wall(audit->clock)));
    json_object_set_new(line, "user", json_null());
    set_field(line, "user", entry->user);
    set_field(line, "peer", entry->peer);
    set_field(line, "action", entry->action);
    (entry->message ? set_public_field : set_field)(line, "object", entry->object);
    set_public_field(line, "message", entry->message);
    set_field(line, "via", entry->via);
    set_field(line, "outcome", entry->failure ? "refused" : "done");
    set_field(line, "reason", entry->failure ? entry->failure->text : NULL);
    if (audit->left_out)
        json_object_set_new(line, "left_out", json_integer(audit->left_out));

    char *text = json_dumps(line, JSON_COMPACT);

    json_decref(line);
    if (!text)
        abort();
    return text;
}

static bool admit_refusal(struct audit *audit)
{
    int64_t second = clock_steady(audit->clock) / 1000;

    if (second != audit->second)
        audit->refusals = 0;
    audit->second = second;
    return ++audit->refusals <= REFUSALS_A_SECOND;
}

static bool emit(struct audit *audit, const struct audit_entry *entry)
{
    char *text = format_line(audit, entry);
    size_t size = strlen(text);
    bool written = true;

    if (audit->file < 0) {
        log_write(audit->level, "audit %s", text);
    } else {
        text[size++] = '\n';
        errno = ENOSPC; /* the cause of a short write */
        written = write(audit->file, text, size) == (ssize_t)size;
        if (!written && log_gate_pass(&audit->complaints, 60000))
            log_error("cannot write the audit log: %s", strerror(errno));
    }
    free(text);
    return written;
}

void audit_write(struct audit *audit, const struct audit_entry *entry)
{
    pthread_mutex_lock(&audit->lock);
    if ((!entry->failure || admit_refusal(audit)) && emit(audit, entry)) {
        audit->left_out = 0;
    } else {
        audit->left_out++;
        metrics_add(audit->metrics, METRIC_AUDIT_LINES_LOST, 1);
    }
    pthread_mutex_unlock(&audit->lock);
}
