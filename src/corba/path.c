#include "corba/path.h"

#include "base/text.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum {
    DIGITS = 16 /* as in a broker's identity */
};

/* They are the same on every node of a cluster, and do not give the key away. */
static void find_digits(char digits[DIGITS + 1], const struct corba_service *service, const char *channel)
{
    char *name = text_format("%s %s", strrchr(broker_identity(service->broker), '/'), channel);
    unsigned char digest[SHA256_DIGEST_LENGTH];

    SHA256((const unsigned char *)name, strlen(name), digest);
    text_hex(digits, digest, DIGITS / 2);
    free(name);
}

/* Each with a space after it. One more than the limit is enough for the message to be ignored. */
static void append_hops(struct buffer *hops, const struct corba_service *service, const char *path,
                        size_t size)
{
    int64_t left = service->settings->federation_max_hops + 1;

    for (size_t i = 0; left && i + DIGITS < size; i++) {
        if (path[i] != '/' || strspn(path + i + 1, "0123456789abcdef") != DIGITS)
            continue;
        buffer_printf(hops, "?/%.*s ", DIGITS, path + i + 1);
        left--;
    }
}

void corba_path_write(struct buffer *paths, const struct corba_service *service, const char *channel,
                      const struct message *message)
{
    char digits[DIGITS + 1];

    if (message->parts.path)
        append_hops(paths, service, message->parts.path, strlen(message->parts.path));
    find_digits(digits, service, channel);
    buffer_printf(paths, "?/%s\n", digits);
}

char *corba_path_read(const char **paths, const struct corba_service *service, const char *channel)
{
    struct buffer hops = {0};
    char digits[DIGITS + 1];

    if (!*paths)
        return NULL;
    size_t size = strcspn(*paths, "\n");
    append_hops(&hops, service, *paths, size);
    *paths += size + ((*paths)[size] == '\n');
    if (!hops.size)
        return NULL;
    buffer_truncate(&hops, hops.size - 1);
    find_digits(digits, service, channel);
    if (!strstr(hops.data, digits))
        return buffer_take(&hops);
    buffer_fini(&hops);
    return text_duplicate(broker_identity(service->broker));
}
