#include "wsnctl/table.h"

#include "base/memory.h"
#include "wsnctl/api.h"
#include "wsnctl/output.h"

#include <stdlib.h>
#include <string.h>

struct layout {
    size_t width;
    bool numeric;
};

static const json_t *value_at(const json_t *object, const char *member)
{
    for (const char *dot; (dot = strchr(member, '.')); member = dot + 1)
        object = json_object_getn(object, member, (size_t)(dot - member));
    return json_object_get(object, member);
}

const char *table_text(const json_t *object, const char *member)
{
    return json_string_value(value_at(object, member));
}

/* Of the titles for a NULL item. For free(). */
static char *cell_text(const json_t *item, const struct column *column)
{
    const json_t *value = value_at(item, column->member);
    struct buffer text = {0};

    if (!item)
        buffer_append_text(&text, column->title);
    else if (json_is_integer(value))
        buffer_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        buffer_append_text(&text, json_is_true(value) ? "yes" : "no");
    else
        output_escape(&text, json_string_length(value) ? json_string_value(value) : "-");
    return buffer_take(&text);
}

static size_t width_of(const char *text)
{
    size_t characters = 0;

    for (; *text; text++)
        characters += ((unsigned char)*text & 0xC0U) != 0x80U;
    return characters;
}

static struct layout measure(const json_t *items, const struct column *column)
{
    struct layout layout = {.width = strlen(column->title)};

    for (size_t row = 0; row < json_array_size(items); row++) {
        const json_t *item = json_array_get(items, row);
        char *text = cell_text(item, column);

        if (width_of(text) > layout.width)
            layout.width = width_of(text);
        layout.numeric = layout.numeric || json_is_integer(value_at(item, column->member));
        free(text);
    }
    return layout;
}

static void print_row(const json_t *item, const struct column *columns, const struct layout *layouts)
{
    struct buffer line = {0};

    for (size_t i = 0; columns[i].title; i++) {
        char *text = cell_text(item, &columns[i]);
        int padding = (int)(layouts[i].width - width_of(text));

        if (layouts[i].numeric)
            buffer_printf(&line, "%*s%s", padding, "", text);
        else
            buffer_printf(&line, "%s%*s", text, columns[i + 1].title ? padding : 0, "");
        buffer_append_text(&line, columns[i + 1].title ? "  " : "");
        free(text);
    }
    output_line("%s", buffer_text(&line));
    buffer_fini(&line);
}

void table_print(const json_t *items, const struct column *columns, const char *nothing)
{
    size_t count = 0;

    if (!json_array_size(items)) {
        output_notice("%s", nothing);
        return;
    }
    while (columns[count].title)
        count++;
    struct layout *layouts = memory_array(count, sizeof *layouts);
    for (size_t i = 0; i < count; i++)
        layouts[i] = measure(items, &columns[i]);
    print_row(NULL, columns, layouts);
    for (size_t row = 0; row < json_array_size(items); row++)
        print_row(json_array_get(items, row), columns, layouts);
    free(layouts);
}

bool table_fetch(struct session *session, const char *path, const char *member, const struct column *columns,
                 const char *nothing, struct error *error)
{
    json_t *reply = api_call(session, "GET", path, NULL, error);

    if (!reply)
        return false;
    if (session->json)
        output_json(reply);
    else
        table_print(json_object_get(reply, member), columns, nothing);
    json_decref(reply);
    return true;
}
