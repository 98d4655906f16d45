#include "amqp/jms.h"

#include "base/memory.h"
#include "base/text.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static char *digest_of(const char *text)
{
    unsigned char digest[16];
    char *hex = memory_allocate(2 * sizeof digest + 1);

    crypto_generichash(digest, sizeof digest, (const unsigned char *)text, strlen(text), NULL, 0);
    text_hex(hex, digest, sizeof digest);
    return hex;
}

char *jms_id_start(const char *client_id)
{
    char *digest = digest_of(client_id);
    char *start = text_format(JMS_WSND_ID_PREFIX "%.16s:", digest);

    free(digest);
    return start;
}

char *jms_derive_id(const char *address, const char *message_id)
{
    char *both = text_format("%s\n%s", address, message_id);
    char *id = digest_of(both);

    free(both);
    return id;
}
