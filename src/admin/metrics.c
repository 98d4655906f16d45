/* The metrics of metrics.def, and a few of the process, in Prometheus's text format and as JSON. */
#include "admin/routes.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <uv.h>

#define TYPE_COUNTER "counter"
#define TYPE_GAUGE "gauge"

static const struct metric_row {
    const char *type;
    const char *name;
    const char *labels;
    const char *help;
} declarations[METRIC_COUNT] = {
#define METRIC(identifier, kind, name, labels, help) {TYPE_##kind, name, labels, help},
#include "base/metrics.def"
#undef METRIC
};

static void write_heading(struct buffer *output, const char *type, const char *name, const char *help)
{
    buffer_printf(output, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_declared(struct buffer *output, const struct metrics *metrics)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_row *row = &declarations[metric];

        if (metric == 0 || !text_equal(row->name, row[-1].name))
            write_heading(output, row->type, row->name, row->help);
        buffer_append_text(output, row->name);
        if (*row->labels)
            buffer_printf(output, "{%s}", row->labels);
        buffer_printf(output, " %" PRId64 "\n", metrics_get(metrics, metric));
    }
}

static void write_value(struct buffer *output, const char *type, const char *name, const char *help,
                        double value)
{
    write_heading(output, type, name, help);
    buffer_printf(output, "%s %.15g\n", name, value);
}

static void write_process(struct buffer *output, const struct admin *admin)
{
    size_t resident = 0;

    write_value(output, TYPE_GAUGE, "process_start_time_seconds", "When the process started, since 1970",
                (double)admin->started / 1000);
    write_value(output, TYPE_COUNTER, "process_cpu_seconds_total", "Processor time used",
                (double)clock() / CLOCKS_PER_SEC);
    if (uv_resident_set_memory(&resident) == 0)
        write_value(output, TYPE_GAUGE, "process_resident_memory_bytes", "Memory in use", (double)resident);
}

bool metrics_scrape(struct api_call *call, struct error *error)
{
    struct buffer output = {0};

    write_heading(&output, TYPE_GAUGE, "wsnd_build_info", "Always 1; the label has the version");
    buffer_append_text(&output, "wsnd_build_info{version=\"" PACKAGE_VERSION "\"} 1\n");
    write_value(&output, TYPE_GAUGE, "wsnd_healthy", "1, or 0 while publishers would be refused",
                broker_is_healthy(call->broker, error));
    write_value(&output, TYPE_GAUGE, "wsnd_store_sound",
                "1, or 0 for delivery.dead_letter_retention after damage was found",
                broker_is_undamaged(call->broker, error));
    write_declared(&output, call->wiring->metrics);
    write_process(&output, admin_of(call));
    api_reply_bytes(call, "text/plain; version=0.0.4; charset=utf-8", output.data, output.size);
    buffer_fini(&output);
    return true;
}

json_t *metrics_to_json(const struct metrics *metrics)
{
    json_t *all = json_object();

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_row *row = &declarations[metric];
        json_t *value = json_integer(metrics_get(metrics, metric));
        const char *quote = strchr(row->labels, '"');

        if (!json_object_get(all, row->name))
            json_object_set_new(all, row->name, quote ? json_object() : value);
        if (quote)
            json_object_setn_new(json_object_get(all, row->name), quote + 1, strcspn(quote + 1, "\""), value);
    }
    return all;
}
