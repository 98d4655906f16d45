/* Prints the tables of docs/settings.md from settings.def and sections.def; `make update-docs` runs it. */
#include "base/setting.h"

#include <stdio.h>
#include <string.h>

static void print_escaped(const char *text)
{
    for (; *text; text++)
        printf(strchr("|*<", *text) ? "\\%c" : "%c", *text);
}

static void print_values(const struct setting *row)
{
    const char *dots = strstr(row->range, "..");
    int size = dots ? (int)(dots - row->range) : 0;

    if (row->type == SETTING_CHOICE) {
        for (const char *letter = row->range; *letter; letter++)
            printf(*letter == '|' ? ", " : "%c", *letter);
        return;
    }
    fputs(setting_type_name(row), stdout);
    if (size && dots[2])
        printf(", %.*s to %s", size, row->range, dots + 2);
    else if (dots && dots[2])
        printf(", up to %s", dots + 2);
    else if (size && row->range[0] != '0')
        printf(", from %.*s", size, row->range);
}

static void print_section(const struct setting *first)
{
    printf("\n### [%s%s]\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n", first->section,
           first->named ? " NAME" : "");
    for (const struct setting *row = first; row; row = setting_next(first->section, row)) {
        printf("| `%s` | ", row->key);
        print_values(row);
        printf(*row->fallback ? " | `%s` | " : " |%s | ", row->fallback);
        print_escaped(row->help);
        puts(" |");
    }
}

int main(void)
{
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++)
        if (setting_next(row->section, NULL) == row)
            print_section(row);
    return 0;
}
