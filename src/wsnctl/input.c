#include "wsnctl/input.h"

#include "auth/secret.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 64 * 1024,
    MAX_INPUT_MEBIBYTES = 256
};

bool input_is_terminal(void)
{
    return isatty(STDIN_FILENO);
}

bool input_read(const char *path, struct buffer *bytes, struct error *error)
{
    if (!text_equal(path, "-"))
        return textfile_read_bytes(path, bytes, error);
    for (size_t size; (size = fread(buffer_reserve(bytes, CHUNK_SIZE), 1, CHUNK_SIZE, stdin));) {
        buffer_advance(bytes, size);
        if (bytes->size > (size_t)MAX_INPUT_MEBIBYTES << 20)
            return error_set(error, ERROR_TOO_LARGE, "standard input is over %d MiB", MAX_INPUT_MEBIBYTES);
    }
    return !ferror(stdin) || error_set(error, ERROR_SYSTEM, "standard input: %s", strerror(errno));
}

char *input_password_file(const char *path, struct error *error)
{
    struct buffer bytes = {0};
    char *text =
        input_read(path, &bytes, error) ? textfile_decode(buffer_text(&bytes), bytes.size, error) : NULL;
    char *password = text ? memory_copy(text, strcspn(text, "\n")) : NULL;
    secret_free(text);
    secret_buffer_fini(&bytes);
    return password;
}

char *input_ask_password(const char *prompt, struct error *error)
{
    char *typed = getpass(prompt);
    if (!typed) {
        error_set(error, ERROR_SYSTEM, "cannot ask for a password: %s", strerror(errno));
        return NULL;
    }
    char *password = text_duplicate(typed);
    explicit_bzero(typed, strlen(typed));
    return password;
}
