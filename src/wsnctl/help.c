#include "wsnctl/help.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_flags(const struct flag *list)
{
    for (; list && list->name; list++) {
        char *usage = text_format("%s %s", list->name, list->argument ? list->argument : "");
        printf("  %-32s %s%s\n", usage, list->help, list->repeats ? " (may repeat)" : "");
        free(usage);
    }
}

static void print_examples(const char *lines)
{
    puts("\nExamples:");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        printf("  %.*s\n", (int)(end - lines), lines);
}

static void print_command(const struct command *command)
{
    printf("Usage: wsnctl %s [FLAGS] %s\n\n%s.\n", command->name, command->synopsis, command->summary);
    if (command->details)
        printf("\n%s", command->details);
    if (command->flags[0])
        puts("\nFlags:");
    for (size_t i = 0; i < COMMAND_MAX_FLAG_LISTS; i++)
        print_flags(command->flags[i]);
    print_examples(command->examples);
    puts("\nwsnctl --help has the flags that every command takes, such as --url and --json.");
}

static void print_summary(const struct command *command)
{
    printf("  %-22s %s\n", command->name, command->summary);
}

static void print_family(const char *family)
{
    printf("Usage: wsnctl %s COMMAND [FLAGS] [ARGUMENTS]\n\n", family);
    for (const struct command *each = NULL; (each = command_next(each));)
        if (command_is_under(each, family))
            print_summary(each);
    printf("\nwsnctl %s COMMAND --help has each one's flags and examples.\n", family);
}

static void print_program(void)
{
    puts("Usage: wsnctl COMMAND [FLAGS] [ARGUMENTS]\n\n"
         "The client of the wsnd broker. wsnctl COMMAND --help has each command's flags and examples.");
    for (const struct command_group *const *group = command_groups; *group; group++) {
        printf("\n%s:\n", (*group)->title);
        for (const struct command *command = (*group)->commands; command->name; command++)
            print_summary(command);
    }
    puts("\nFlags of every command:");
    print_flags(common_flags);
    print_examples("wsnctl listen 'm:Quotes//.'\n"
                   "wsnctl publish m:Quotes/ACME '<price>125</price>'\n");
    puts("\nExit status: 0 done, 1 refused or bad input, 2 a wrong command line, 3 the broker is away or "
         "busy,\n"
         "4 no such thing, 5 not logged in or not allowed.");
}

void help_print(const struct arguments *arguments)
{
    if (arguments->command)
        print_command(arguments->command);
    else if (arguments->family)
        print_family(arguments->family);
    else
        print_program();
}
