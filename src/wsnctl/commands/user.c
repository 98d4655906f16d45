/* passwd, which edits the users file and talks to no broker. */
#include "auth/secret.h"
#include "auth/users.h"
#include "base/text.h"
#include "wsnctl/input.h"
#include "wsnctl/session.h"

static char *ask_twice(struct error *error)
{
    char *password = input_ask_password("New password: ", error);
    char *again = password ? input_ask_password("Once more: ", error) : NULL;
    bool agreed =
        again && (text_equal(password, again) || error_set(error, ERROR_INVALID, "the passwords differ"));
    secret_free(again);
    if (agreed)
        return password;
    secret_free(password);
    return NULL;
}

static bool run_passwd(struct session *session, struct error *error)
{
    const struct arguments *arguments = session->arguments;
    struct user_change change = {.name = arguments->words[1],
                                 .roles = arguments_value(arguments, "--roles"),
                                 .digest = arguments_have(arguments, "--digest"),
                                 .remove = arguments_have(arguments, "--delete")};
    const char *file = arguments_value(arguments, "--password-file");
    if (change.remove || arguments_have(arguments, "--no-password"))
        return change.digest || file
                   ? error_set(error, ERROR_INVALID,
                               file ? "--password-file cannot go with --delete or --no-password"
                                    : "--digest needs the password")
                   : users_update(arguments->words[0], &change, error);

    char *password =
        !file && input_is_terminal() ? ask_twice(error) : input_password_file(file ? file : "-", error);
    change.password = password;
    bool done = password &&
                (*password || error_set(error, ERROR_INVALID, "the password, %s %s, is empty",
                                        file ? "in" : "on", file ? file : "standard input")) &&
                users_update(arguments->words[0], &change, error);
    secret_free(password);
    return done;
}

static const struct flag passwd_flags[] = {
    {"--roles", "ROLE,ROLE", "The user's roles; without it they stay as they are", false},
    {"--digest", NULL, "Also keep the password itself, which WS-Security digests need", false},
    {"--no-password", NULL, "Leave the password as it is; a new user then logs in by certificate only",
     false},
    {"--delete", NULL, "Remove the user", false},
    {0},
};

static const struct command commands[] = {
    {
        .name = "passwd",
        .synopsis = "FILE NAME",
        .fewest = 2,
        .most = 2,
        .summary = "Add, change or remove a user in the file that auth.users names",
        .details = "The password is the first line of --password-file; else it is asked for, or is the first "
                   "line of\n"
                   "standard input. A running broker reads the file again on SIGHUP.\n",
        .examples = "wsnctl passwd users.db desk --roles trader\n"
                    "wsnctl passwd users.db desk --delete\n",
        .flags = {passwd_flags},
        .offline = true,
        .run = run_passwd,
    },
    {0},
};

const struct command_group user_commands = {"Users", commands};
