/* topic create and delete; backup. */
#include "base/text.h"
#include "wsnctl/api.h"
#include "wsnctl/output.h"
#include "wsnctl/table.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BACKUP_TIMEOUT = 60 * 60 * 1000 /* the broker answers once it has copied the whole store */
};

static bool run_topic_create(struct session *session, struct error *error)
{
    char *key = api_topic_key(session, session->arguments->words[0], error);
    json_t *body = json_pack("{ss?}", "topic", key);
    bool done = key && api_change(session, "POST", "/topics", body, error);

    json_decref(body);
    free(key);
    return done;
}

static bool run_topic_delete(struct session *session, struct error *error)
{
    char *key = api_topic_key(session, session->arguments->words[0], error);
    struct buffer path = {0};

    buffer_append_text(&path, "/topics");
    api_add_parameter(&path, "topic", key);
    bool done = key && api_change(session, "DELETE", path.data, NULL, error);
    buffer_fini(&path);
    free(key);
    return done;
}

struct download {
    struct session *session;
    const char *name;
    char *draft; /* gets that name once it is whole */
    FILE *file;
    json_int_t size;
};

static bool fail_to_write(const struct download *download, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "cannot write %s: %s", download->name, strerror(errno));
}

static bool copy_pieces(struct download *download, const char *path, struct error *error)
{
    struct buffer piece = {0};
    bool sound = true;

    for (json_int_t offset = 0; sound && offset < download->size; offset += (json_int_t)piece.size) {
        char *query = text_format("%s?offset=%" JSON_INTEGER_FORMAT, path, offset);

        buffer_truncate(&piece, 0);
        sound = api_fetch(download->session, query, &piece, error) &&
                (piece.size || error_set(error, ERROR_UNAVAILABLE, "the broker's copy ended early")) &&
                (fwrite(piece.data, piece.size, 1, download->file) == 1 || fail_to_write(download, error));
        free(query);
    }
    buffer_fini(&piece);
    return sound;
}

static bool fetch_backup(struct download *download, struct error *error)
{
    struct session *session = download->session;

    if (!arguments_have(session->arguments, "--request-timeout"))
        session->request.timeout = BACKUP_TIMEOUT;
    json_t *offer = api_call(session, "POST", "/backups", NULL, error);
    if (!offer)
        return false;
    char *path = text_format("/backups/%s", table_text(offer, "id"));
    download->size = json_integer_value(json_object_get(offer, "size"));
    bool copied = copy_pieces(download, path, error);

    /* If this fails, the broker drops its copy by itself. */
    json_decref(api_call(session, "DELETE", path, NULL, &(struct error){0}));
    free(path);
    json_decref(offer);
    return copied;
}

/* Not every file system has the rename that refuses to replace. */
static bool make_lasting(const struct download *download)
{
    if (fflush(download->file) != 0 || fsync(fileno(download->file)) != 0 ||
        (renameat2(AT_FDCWD, download->draft, AT_FDCWD, download->name, RENAME_NOREPLACE) != 0 &&
         link(download->draft, download->name) != 0))
        return false;
    char *name = text_duplicate(download->name);
    int folder = open(dirname(name), O_RDONLY | O_CLOEXEC);
    bool synced = folder < 0 || fsync(folder) == 0;
    if (folder >= 0)
        close(folder);
    free(name);
    return synced;
}

static bool run_backup(struct session *session, struct error *error)
{
    struct download download = {.session = session, .name = session->arguments->words[0]};

    if (access(download.name, F_OK) == 0)
        return error_set(error, ERROR_CONFLICT, "%s exists already; choose a new name", download.name);
    download.draft = text_format("%s.partial-XXXXXX", download.name);
    int descriptor = mkostemp(download.draft, O_CLOEXEC);
    download.file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    bool done = (download.file || fail_to_write(&download, error)) && fetch_backup(&download, error) &&
                (make_lasting(&download) || fail_to_write(&download, error));
    if (download.file)
        fclose(download.file);
    if (descriptor >= 0)
        unlink(download.draft);
    free(download.draft);
    if (done && session->json)
        output_json_take(json_pack("{so? sI}", "file", json_string(download.name), "size", download.size));
    else if (done)
        output_line("%s: %" JSON_INTEGER_FORMAT " bytes", download.name, download.size);
    return done;
}

static const struct command commands[] = {
    {
        .name = "topic create",
        .synopsis = "TOPIC",
        .fewest = 1,
        .most = 1,
        .summary = "Add a topic, also to a fixed topic set",
        .details = "It needs the create grant.\n",
        .examples = "wsnctl topic create m:Quotes/NEWCO\n",
        .run = run_topic_create,
    },
    {
        .name = "topic delete",
        .synopsis = "TOPIC",
        .fewest = 1,
        .most = 1,
        .summary = "Delete a topic and those below it",
        .details = "The subscriptions that can match nothing else end. It needs the delete grant.\n"
                   "A topic that a document declares cannot be deleted.\n",
        .examples = "wsnctl topic delete m:Quotes/NEWCO\n",
        .run = run_topic_delete,
    },
    {
        .name = "backup",
        .synopsis = "FILE",
        .fewest = 1,
        .most = 1,
        .summary = "Fetch a consistent copy of a running broker's SQLite store",
        .details = "FILE is written on this machine, must not exist, and appears only when it is whole.\n"
                   "To restore it, make it the wsnd.db of an empty data folder. It needs the admin role.\n",
        .examples = "wsnctl backup \"wsnd-$(date +%F).db\"\n",
        .run = run_backup,
    },
    {0},
};

const struct command_group upkeep_commands = {"Topics and backups", commands};
