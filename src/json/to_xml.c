#include "json/to_xml.h"

#include "xml/escape.h"

enum {
    NOTIFY_DEPTH = 5 /* the elements around a payload; a broker at the end of a link counts them too */
};

struct writer {
    struct buffer *output;
    struct buffer scratch;
    const char *at;
    size_t max_depth;
    size_t max_nodes;
    size_t node_count; /* inside the root */
    size_t max_size;
    struct error *error;
};

static bool write_value(struct writer *writer, const char *key, size_t depth);

static struct span take_scalar(struct writer *writer)
{
    struct span scalar = span_at(writer->at);

    writer->at = span_skip(writer->at + scalar.size);
    return scalar;
}

/* The result lasts until the next call. */
static const char *take_string(struct writer *writer)
{
    buffer_truncate(&writer->scratch, 0);
    span_decode(&writer->scratch, take_scalar(writer));
    return buffer_text(&writer->scratch);
}

static bool write_members(struct writer *writer, bool keyed, size_t depth)
{
    writer->at = span_skip(writer->at + 1);
    while (*writer->at != ']' && *writer->at != '}')
        if (!write_value(writer, keyed ? take_string(writer) : NULL, depth))
            return false;
    writer->at = span_skip(writer->at + 1);
    return true;
}

static bool write_content(struct writer *writer, enum span_kind kind, size_t depth)
{
    if (kind == SPAN_ARRAY || kind == SPAN_OBJECT)
        return write_members(writer, kind == SPAN_OBJECT, depth + 1);
    if (kind == SPAN_STRING) {
        xml_escape_text(writer->output, take_string(writer));
        return true;
    }
    struct span scalar = take_scalar(writer);
    buffer_append(writer->output, scalar.data, kind == SPAN_NULL ? 0 : scalar.size);
    return true;
}

static bool write_value(struct writer *writer, const char *key, size_t depth)
{
    static const char *const names[] = {
        [SPAN_ABSENT] = "",       [SPAN_NULL] = "null",     [SPAN_BOOLEAN] = "boolean",
        [SPAN_NUMBER] = "number", [SPAN_STRING] = "string", [SPAN_ARRAY] = "array",
        [SPAN_OBJECT] = "map",
    };
    struct buffer *output = writer->output;
    enum span_kind kind = span_kind((struct span){writer->at, 1});

    if (depth > writer->max_depth)
        return error_set(
            writer->error, ERROR_TOO_LARGE,
            "the data is nested deeper than the %zu levels that limits.max_depth leaves a payload",
            writer->max_depth);
    writer->node_count += (depth > 1) + (key != NULL);
    if (writer->node_count > writer->max_nodes)
        return error_set(writer->error, ERROR_TOO_LARGE,
                         "the data has more than %zu values and keys (limits.max_payload_nodes)",
                         writer->max_nodes);
    buffer_append_byte(output, '<');
    buffer_append_text(output, names[kind]);
    if (depth == 1)
        buffer_append_text(output, " xmlns=\"" JSON_XML_NAMESPACE "\"");
    if (key) {
        buffer_append_text(output, " key=\"");
        xml_escape_attribute(output, key);
        buffer_append_byte(output, '"');
    }
    buffer_append_byte(output, '>');
    if (!write_content(writer, kind, depth))
        return false;
    buffer_append_text(output, "</");
    buffer_append_text(output, names[kind]);
    buffer_append_byte(output, '>');
    return output->size <= writer->max_size ||
           error_set(writer->error, ERROR_TOO_LARGE,
                     "as XML the data of this request is larger than limits.max_body_size");
}

bool json_to_xml(struct buffer *output, struct span value, const struct settings *settings, size_t max_size,
                 struct error *error)
{
    struct writer writer = {.output = output,
                            .at = value.data,
                            .max_depth = (size_t)settings->limits_max_depth - NOTIFY_DEPTH,
                            .max_nodes = (size_t)settings->limits_max_payload_nodes,
                            .max_size = max_size,
                            .error = error};
    bool written = write_value(&writer, NULL, 1);

    buffer_fini(&writer.scratch);
    return written;
}
