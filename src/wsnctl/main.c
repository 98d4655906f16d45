/* wsnctl, the broker's command-line client. */
#include "wsnctl/help.h"
#include "wsnctl/output.h"
#include "wsnctl/session.h"

#include <stdio.h>

enum status {
    STATUS_DONE,
    STATUS_REFUSED,
    STATUS_USAGE,
    STATUS_UNAVAILABLE,
    STATUS_NOT_FOUND,
    STATUS_DENIED
};

static enum status status_of(enum error_code code)
{
    switch (code) {
    case ERROR_UNAVAILABLE:
    case ERROR_QUOTA:
        return STATUS_UNAVAILABLE;
    case ERROR_NOT_FOUND:
        return STATUS_NOT_FOUND;
    case ERROR_UNAUTHENTICATED:
    case ERROR_FORBIDDEN:
        return STATUS_DENIED;
    default:
        return STATUS_REFUSED;
    }
}

static enum status run(const struct arguments *arguments, struct error *error)
{
    bool done = true;
    if (arguments_have(arguments, "--help")) {
        help_print(arguments);
    } else if (arguments_have(arguments, "--version")) {
        puts("wsnctl " PACKAGE_VERSION);
    } else {
        struct session session;
        done = session_init(&session, arguments, error) && arguments->command->run(&session, error);
        session_fini(&session);
    }
    return done && output_flush(error) ? STATUS_DONE : status_of(error->code);
}

int main(int count, char **values)
{
    struct arguments arguments;
    struct error error = {0};
    enum status status =
        arguments_parse(&arguments, count, values, &error) ? run(&arguments, &error) : STATUS_USAGE;
    if (status != STATUS_DONE)
        output_notice("%s", error.text);
    arguments_fini(&arguments);
    return (int)status;
}
