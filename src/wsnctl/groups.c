#include "base/text.h"
#include "wsnctl/command.h"

#include <string.h>

extern const struct command_group message_commands;
extern const struct command_group subscription_commands;
extern const struct command_group pull_commands;
extern const struct command_group history_commands;
extern const struct command_group property_commands;
extern const struct command_group registration_commands;
extern const struct command_group inspection_commands;
extern const struct command_group dead_letter_commands;
extern const struct command_group network_commands;
extern const struct command_group bridge_commands;
extern const struct command_group camera_commands;
extern const struct command_group corba_commands;
extern const struct command_group upkeep_commands;
extern const struct command_group user_commands;

const struct command_group *const command_groups[] = {
    &message_commands,    &pull_commands,        &subscription_commands,
    &history_commands,    &property_commands,    &registration_commands,
    &inspection_commands, &dead_letter_commands, &network_commands,
    &bridge_commands,     &camera_commands,      &corba_commands,
    &upkeep_commands,     &user_commands,        NULL,
};

const struct command *command_next(const struct command *previous)
{
    bool is_next = !previous;
    for (const struct command_group *const *group = command_groups; *group; group++) {
        for (const struct command *command = (*group)->commands; command->name; command++) {
            if (is_next)
                return command;
            is_next = command == previous;
        }
    }
    return NULL;
}

bool command_is_under(const struct command *command, const char *word)
{
    return text_starts(command->name, word) && command->name[strlen(word)] == ' ';
}
