#include "xml/encoding.h"

#include "base/header_parameters.h"
#include "base/memory.h"
#include "xml/markup.h"

#include <stdlib.h>
#include <string.h>

/* Past byte order marks, white space and the declaration, whose `encoding` is noted. */
static const char *skip_declaration(const char *at, const char *end, struct xml_range *encoding)
{
    struct xml_range name;
    struct xml_range value;

    while (markup_starts(at, end, "\xEF\xBB\xBF"))
        at += 3;
    at = markup_skip_space(at, end);
    if (end - at < 6 || memcmp(at, "<?xml", 5) != 0 || !xml_is_space(at[5]))
        return at;

    const char *cursor = at + 5;

    while (markup_next_attribute(&cursor, end, &name, &value)) {
        if (markup_name_is(name, "", "encoding"))
            *encoding = value;
        else if (!markup_name_is(name, "", "version") && !markup_name_is(name, "", "standalone"))
            return at;
    }
    cursor = markup_skip_space(cursor, end);
    return markup_starts(cursor, end, "?>") ? markup_skip_space(cursor + 2, end) : at;
}

static bool decode(struct xml_source *source, const char *data, size_t size, struct charset_labels labels,
                   struct error *error)
{
    struct xml_range declared = {"", 0};

    *source = (struct xml_source){.data = ""};
    if (!size)
        return true;
    skip_declaration(data, data + size, &declared);

    char *own_label = declared.size ? memory_copy(declared.data, declared.size) : NULL;

    labels.declared = own_label;

    const char *charset = charset_choose(data, size, labels);
    bool sound = !charset || charset_convert(&source->storage, charset, data, size, error);

    if (charset) {
        data = buffer_text(&source->storage);
        size = source->storage.size;
    }
    free(own_label);
    source->data = skip_declaration(data, data + size, &declared);
    source->size = size - (size_t)(source->data - data);
    source->skipped_lines = markup_count_lines(data, source->data);
    return sound;
}

bool xml_source_decode(struct xml_source *source, const char *data, size_t size, const char *content_type,
                       struct error *error)
{
    char *charset = media_type_parameter(content_type, "charset");
    bool sound = decode(source, data, size, (struct charset_labels){.transport = charset}, error);

    free(charset);
    return sound;
}

bool xml_source_decode_file(struct xml_source *source, const char *data, size_t size, struct error *error)
{
    return decode(source, data, size, (struct charset_labels){.legacy = CHARSET_OF_LEGACY_FILES}, error);
}
