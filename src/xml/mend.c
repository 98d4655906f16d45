/* One pass copies the document and writes each tag anew. A "&" that starts no reference, and a "<" that
 * starts no tag, are text. An attribute's value ends at the quote after which the tag ends or another
 * attribute starts, or with no quotes at white space; of two with one name the first holds. An end tag closes
 * whatever is open inside its element, and is dropped if that element is not open. A document that breaks off
 * is not completed, since its last element would be a guess. The result still goes through the whole scan. */
#include "xml/mend.h"

#include "base/map.h"
#include "base/memory.h"
#include "xml/markup.h"

#include <libxml/chvalid.h>
#include <stdlib.h>
#include <string.h>

#define UNDECLARED_NAMESPACE "urn:wsnd:undeclared:"

enum {
    MAX_DEPTH = 256,
    MAX_PREFIXES = 256,
    MAX_REFERENCE_SIZE = 12
};

struct mender {
    const char *at;
    const char *end;
    struct buffer output;
    struct xml_range open[MAX_DEPTH];
    size_t depth;
    size_t root_name_end; /* in the output; 0 before the root */
    struct map used;      /* prefixes, as sets */
    struct map declared;
};

/* Of the reference at `at`; 0 if there is none that a parser would take. */
static size_t reference_size(const char *at, const char *end)
{
    static const char *const names[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    char text[MAX_REFERENCE_SIZE + 1] = {0};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (markup_starts(at, end, names[i]))
            return strlen(names[i]);
    memcpy(text, at, end - at < MAX_REFERENCE_SIZE ? (size_t)(end - at) : MAX_REFERENCE_SIZE);

    bool is_hex = text[2] == 'x';
    const char *digits = text + 2 + is_hex;
    size_t count = strspn(digits, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    unsigned long character = strtoul(digits, NULL, is_hex ? 16 : 10);
    bool is_sound = text[1] == '#' && digits[count] == ';' && xmlIsCharQ(character);

    return is_sound ? (size_t)(digits - text) + count + 1 : 0;
}

static void copy_text(struct mender *mender, const char *end, bool is_value)
{
    for (; mender->at < end; mender->at++) {
        char byte = *mender->at;

        if (byte == '&' && !reference_size(mender->at, end))
            buffer_append_text(&mender->output, "&amp;");
        else if (byte == '<' || byte == '>' || (byte == '"' && is_value))
            buffer_append_text(&mender->output, byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : "&quot;");
        else
            buffer_append_byte(&mender->output, byte);
    }
}

/* Empty if no name starts at `at`. */
static struct xml_range name_at(const char *at, const char *end)
{
    size_t size = xml_ncname_span(at, (size_t)(end - at));

    if (size && markup_starts(at + size, end, ":")) {
        size_t local = xml_ncname_span(at + size + 1, (size_t)(end - at) - size - 1);

        size += local ? 1 + local : 0;
    }
    return (struct xml_range){at, size};
}

static void note_prefix(struct mender *mender, struct xml_range name)
{
    const char *end = name.data + name.size;
    const char *colon = memchr(name.data, ':', name.size);

    if (markup_starts(name.data, end, "xmlns:"))
        map_put(&mender->declared, colon + 1, (size_t)(end - colon - 1), mender);
    else if (colon && !markup_starts(name.data, end, "xml:") && mender->used.count < MAX_PREFIXES)
        map_put(&mender->used, name.data, (size_t)(colon - name.data), mender);
}

static bool ends_tag(const char *at, const char *end)
{
    return markup_starts(at, end, ">") || markup_starts(at, end, "/>");
}

static bool may_follow_value(const char *at, const char *end)
{
    struct xml_range name = name_at(markup_skip_space(at, end), end);

    return ends_tag(name.data, end) ||
           (name.size && markup_starts(markup_skip_space(name.data + name.size, end), end, "="));
}

/* After the "=". */
static void copy_value(struct mender *mender)
{
    const char *end = mender->end;
    const char *start = markup_skip_space(mender->at, end);
    bool is_quoted = start < end && (*start == '"' || *start == '\'');
    const char *close = start + is_quoted;

    while (close < end && (is_quoted ? *close != *start || !may_follow_value(close + 1, end)
                                     : !xml_is_space(*close) && !ends_tag(close, end)))
        close++;
    mender->at = start + is_quoted;
    buffer_append_text(&mender->output, "=\"");
    copy_text(mender, close, true);
    buffer_append_byte(&mender->output, '"');
    mender->at += is_quoted && close < end;
}

static void copy_attributes(struct mender *mender)
{
    struct map seen = {0};

    while (mender->at < mender->end && !ends_tag(mender->at, mender->end)) {
        struct xml_range name = name_at(mender->at, mender->end);
        size_t mark = mender->output.size;

        mender->at = markup_skip_space(mender->at + (name.size ? name.size : 1), mender->end);
        if (!name.size || !markup_starts(mender->at, mender->end, "="))
            continue;
        mender->at++;
        note_prefix(mender, name);
        buffer_append_byte(&mender->output, ' ');
        buffer_append(&mender->output, name.data, name.size);
        copy_value(mender);
        if (map_put(&seen, name.data, name.size, mender))
            buffer_truncate(&mender->output, mark);
    }
    map_fini(&seen, NULL);
}

static void copy_start_tag(struct mender *mender, struct xml_range name)
{
    note_prefix(mender, name);
    buffer_append(&mender->output, mender->at, 1 + name.size);
    if (!mender->root_name_end)
        mender->root_name_end = mender->output.size;
    mender->at += 1 + name.size;
    copy_attributes(mender);
    if (mender->at == mender->end)
        return;

    size_t size = *mender->at == '/' ? 2 : 1;

    buffer_append(&mender->output, mender->at, size);
    mender->at += size;
    if (size == 1)
        mender->open[mender->depth++] = name;
}

static void copy_end_tag(struct mender *mender, struct xml_range name)
{
    size_t depth = mender->depth;

    mender->at = markup_skip_space(name.data + name.size, mender->end);
    mender->at += markup_starts(mender->at, mender->end, ">");
    while (depth && (mender->open[depth - 1].size != name.size ||
                     memcmp(mender->open[depth - 1].data, name.data, name.size) != 0))
        depth--;
    while (depth && mender->depth >= depth) {
        struct xml_range open = mender->open[--mender->depth];

        buffer_printf(&mender->output, "</%.*s>", (int)open.size, open.data);
    }
}

/* At a "<". A DOCTYPE is copied, for the scan to refuse. */
static void copy_markup(struct mender *mender)
{
    const char *at = mender->at;
    const char *past =
        markup_starts(at, mender->end, "<!DOCTYPE") ? mender->end : markup_skip_section(at, mender->end);
    bool is_end_tag = markup_starts(at, mender->end, "</");
    struct xml_range name = name_at(at + 1 + is_end_tag, mender->end);

    if (past) {
        if (!markup_starts(at, mender->end, "<?xml "))
            buffer_append(&mender->output, at, (size_t)(past - at));
        mender->at = past;
    } else if (!name.size) {
        copy_text(mender, at + 1, false);
    } else if (is_end_tag) {
        copy_end_tag(mender, name);
    } else {
        copy_start_tag(mender, name);
    }
}

static void declare_prefixes(const struct mender *mender, struct buffer *output,
                             const struct namespaces *assumed)
{
    MAP_EACH (entry, &mender->used)
        if (!map_get_text(&mender->declared, entry->key) && !namespaces_lookup(assumed, entry->key))
            buffer_printf(output, " xmlns:%s=\"" UNDECLARED_NAMESPACE "%s\"", entry->key, entry->key);
}

void mend_markup(struct xml_source *source, const struct namespaces *assumed)
{
    struct mender mender = {.at = source->data, .end = source->data + source->size};
    struct buffer mended = {0};

    while (mender.at < mender.end && mender.depth < MAX_DEPTH && (mender.depth || !mender.root_name_end)) {
        const char *next = memchr(mender.at, '<', (size_t)(mender.end - mender.at));

        if (!next)
            break;
        if (mender.depth)
            copy_text(&mender, next, false);
        mender.at = next;
        copy_markup(&mender);
    }

    const char *text = buffer_text(&mender.output);

    if (mender.root_name_end) {
        buffer_append(&mended, text, mender.root_name_end);
        declare_prefixes(&mender, &mended, assumed);
        buffer_append(&mended, text + mender.root_name_end, mender.output.size - mender.root_name_end);
        buffer_fini(&source->storage);
        source->storage = mended;
        source->data = mended.data;
        source->size = mended.size;
    }
    buffer_fini(&mender.output);
    map_fini(&mender.used, NULL);
    map_fini(&mender.declared, NULL);
}
