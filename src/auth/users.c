#include "auth/users.h"

#include "auth/secret.h"
#include "base/base64.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "xml/encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

char *users_next_name(const char **list)
{
    const char *start = *list + strspn(*list, ", \t");
    size_t size = strcspn(start, ", \t");

    *list = start + size;
    return size ? memory_copy(start, size) : NULL;
}

/* Whether it can stand between the colons of a line. */
static bool is_field(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == ':' || *at == '\x7F')
            return false;
    return utf8_span(text, strlen(text)) == strlen(text);
}

static bool check_name(const char *name, struct error *error)
{
    if (!name[0] || strlen(name) > USER_MAX_NAME_SIZE || !is_field(name) || name[0] == '#' ||
        name[0] == ' ' || text_ends(name, " ") || text_starts(name, "\xEF\xBB\xBF"))
        return error_set(
            error, ERROR_INVALID,
            "a user's name has 1 to %d bytes of UTF-8, with no colon or control character, no \"#\" in "
            "front and no space at either end",
            USER_MAX_NAME_SIZE);
    return true;
}

static char *next_field(const char **at)
{
    size_t size = strcspn(*at, ":\n");
    char *field = text_trimmed(*at, size);

    *at += size + ((*at)[size] == ':');
    return field;
}

static void user_line_fini(struct user_line *line)
{
    free(line->name);
    free(line->roles);
    free(line->hash);
    secret_free(line->secret);
}

/* No error quotes the line: a password may have been typed anywhere in it. */
static bool read_line(const char *at, struct user_line *line, struct error *error)
{
    size_t colons = 0;

    for (size_t i = 0; at[i] && at[i] != '\n'; i++)
        colons += at[i] == ':';
    if (colons < 2 || colons > 3)
        return error_set(error, ERROR_INVALID,
                         "expected NAME:ROLES:HASH; write this file with wsnctl passwd");
    line->name = next_field(&at);
    line->roles = next_field(&at);
    line->hash = next_field(&at);
    if (!line->hash[0]) {
        free(line->hash);
        line->hash = NULL;
    } else if (!secret_hash_is_valid(line->hash)) {
        return error_set(error, ERROR_INVALID,
                         "the third field is no scrypt hash; set the password with wsnctl passwd");
    }

    struct buffer secret = {0};
    bool sound = base64_decode(&secret, at, strcspn(at, "\n")) &&
                 strlen(buffer_text(&secret)) == secret.size && (line->hash || !secret.size);

    if (secret.size)
        line->secret = buffer_take(&secret);
    buffer_fini(&secret);
    if (!sound)
        return error_set(error, ERROR_INVALID,
                         "the digest secret is damaged; set it with wsnctl passwd --digest");
    return check_name(line->name, error);
}

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return *at ? at + 1 : at;
}

bool users_parse(const char *path, const char *text,
                 bool (*visit)(const struct user_line *line, void *context, struct error *error),
                 void *context, struct error *error)
{
    struct map seen = {0};
    bool sound = true;
    unsigned number = 0;

    for (const char *at = text; sound && *at; at = next_line(at)) {
        struct user_line line = {.number = ++number};

        at += strspn(at, " \t");
        if (!*at || *at == '\n' || *at == '#')
            continue;
        sound = read_line(at, &line, error);
        if (sound && map_put_text(&seen, line.name, &seen))
            sound = error_set(error, ERROR_INVALID, "user \"%s\" is listed twice", line.name);
        sound = sound && visit(&line, context, error);
        user_line_fini(&line);
    }
    map_fini(&seen, NULL);
    return sound || error_prefix(error, "%s:%u: ", path, number);
}

static bool note_if_named(const struct user_line *line, void *context, struct error *error)
{
    struct user_line *wanted = context;

    (void)error;
    if (text_equal(line->name, wanted->name)) {
        wanted->number = line->number;
        wanted->roles = text_duplicate(line->roles);
        wanted->hash = text_duplicate(line->hash);
        wanted->secret = text_duplicate(line->secret);
    }
    return true;
}

static bool apply_change(struct user_line *line, const struct user_change *change, struct error *error)
{
    if (change->remove)
        return line->number || error_set(error, ERROR_NOT_FOUND, "there is no user \"%s\"", line->name);
    if (change->roles) {
        free(line->roles);
        line->roles = text_duplicate(change->roles);
    }
    if (change->password) {
        free(line->hash);
        secret_free(line->secret);
        line->hash = secret_hash(change->password, SECRET_COST);
        line->secret = change->digest ? text_duplicate(change->password) : NULL;
        if (!line->hash)
            return error_set(error, ERROR_SYSTEM, "there is not enough memory to hash the password");
    }
    return true;
}

static void write_line(struct buffer *output, const struct user_line *line)
{
    const char *roles = line->roles ? line->roles : "";
    const char *separator = "";

    buffer_printf(output, "%s:", line->name);
    for (char *role; (role = users_next_name(&roles)); separator = ",") {
        buffer_printf(output, "%s%s", separator, role);
        free(role);
    }
    buffer_printf(output, ":%s", line->hash ? line->hash : "");
    if (line->secret) {
        buffer_append_byte(output, ':');
        base64_encode(output, line->secret, strlen(line->secret));
    }
    buffer_append_byte(output, '\n');
}

static bool rewrite(struct buffer *output, const char *path, const char *text,
                    const struct user_change *change, struct error *error)
{
    struct user_line line = {.name = text_duplicate(change->name)};
    bool sound = users_parse(path, text, note_if_named, &line, error) && apply_change(&line, change, error);
    unsigned number = 0;

    for (const char *at = text; sound && *at; at = next_line(at)) {
        if (++number != line.number)
            buffer_printf(output, "%.*s\n", (int)strcspn(at, "\n"), at);
        else if (!change->remove)
            write_line(output, &line);
    }
    if (sound && !line.number)
        write_line(output, &line);
    user_line_fini(&line);
    return sound;
}

static bool write_all(int file, const struct buffer *content)
{
    for (size_t done = 0; done < content->size;) {
        ssize_t written = write(file, content->data + done, content->size - done);

        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

/* When root edits the broker's file, the broker must still be able to read it. */
static bool keep_owner(int file, const char *path)
{
    struct stat old;

    return geteuid() != 0 || stat(path, &old) != 0 || fchown(file, old.st_uid, old.st_gid) == 0;
}

static bool replace_file(const char *path, int folder, const struct buffer *content, struct error *error)
{
    char *temporary = text_format("%s.XXXXXX", path);
    int file = mkostemp(temporary, O_CLOEXEC);
    bool replaced = file >= 0 && keep_owner(file, path) && write_all(file, content) && fsync(file) == 0 &&
                    rename(temporary, path) == 0 && fsync(folder) == 0;

    if (!replaced)
        error_set(error, ERROR_SYSTEM, "%s: cannot write it: %s", path, strerror(errno));
    if (file >= 0) {
        close(file);
        if (!replaced)
            unlink(temporary);
    }
    free(temporary);
    return replaced;
}

bool users_check_change(const struct user_change *change, struct error *error)
{
    const char *password = change->password;

    if (change->roles && !is_field(change->roles))
        return error_set(error, ERROR_INVALID, "a role's name cannot hold a colon or a control character");
    if (change->digest && !password)
        return error_set(error, ERROR_INVALID, "a digest secret can only be set together with the password");
    if (password && (!password[0] || strlen(password) > USER_MAX_PASSWORD_SIZE ||
                     utf8_span(password, strlen(password)) != strlen(password)))
        return error_set(error, ERROR_INVALID, "a password has 1 to %d bytes of UTF-8",
                         USER_MAX_PASSWORD_SIZE);
    return check_name(change->name, error);
}

static bool update_locked(const char *path, int folder, const struct user_change *change, struct error *error)
{
    bool absent = access(path, F_OK) != 0 && errno == ENOENT;
    char *text =
        absent ? text_duplicate("# Users of wsnd, written by wsnctl passwd.\n") : textfile_read(path, error);
    struct buffer content = {0};
    bool updated =
        text && rewrite(&content, path, text, change, error) && replace_file(path, folder, &content, error);

    secret_buffer_fini(&content);
    secret_free(text);
    return updated;
}

bool users_update(const char *path, const struct user_change *change, struct error *error)
{
    if (!users_check_change(change, error))
        return false;

    char *target = realpath(path, NULL); /* a symbolic link stays one */
    char *copy = text_duplicate(target ? target : path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool updated = false;

    if (folder < 0 || flock(folder, LOCK_EX) != 0)
        error_set(error, ERROR_SYSTEM, "%s: cannot use its folder: %s", path, strerror(errno));
    else
        updated = update_locked(target ? target : path, folder, change, error);
    if (folder >= 0)
        close(folder);
    free(copy);
    free(target);
    return updated;
}
