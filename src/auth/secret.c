#include "auth/secret.h"

#include "base/base64.h"
#include "base/random.h"
#include "base/text.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

enum {
    SALT_SIZE = 16,
    BLOCK_SIZE = 8,
    MAX_MEMORY = 256 << 20
};

struct hash {
    uint64_t cost;
    uint64_t block_size;
    uint64_t parallelism;
    unsigned char salt[SALT_SIZE];
    unsigned char key[SECRET_DIGEST_SIZE];
};

static bool read_number(const char **at, const char *label, uint64_t highest, uint64_t *number)
{
    char *end;

    if (!text_starts(*at, label))
        return false;
    *number = strtoul(*at + strlen(label), &end, 10);
    *at = end;
    return *number >= 1 && *number <= highest;
}

static bool read_bytes(const char **at, unsigned char *bytes, size_t size)
{
    if (**at != '$')
        return false;

    struct buffer decoded = {0};
    size_t length = strcspn(++*at, "$");
    bool read = base64_decode(&decoded, *at, length) && decoded.size == size;

    if (read)
        memcpy(bytes, decoded.data, size);
    *at += length;
    buffer_fini(&decoded);
    return read;
}

static bool read_hash(const char *at, struct hash *hash)
{
    return read_number(&at, "$scrypt$ln=", 24, &hash->cost) &&
           read_number(&at, ",r=", 32, &hash->block_size) &&
           read_number(&at, ",p=", 16, &hash->parallelism) &&
           read_bytes(&at, hash->salt, sizeof hash->salt) && read_bytes(&at, hash->key, sizeof hash->key) &&
           !*at && (128 * hash->block_size << hash->cost) <= MAX_MEMORY;
}

static bool derive(const struct hash *hash, const char *password, unsigned char key[SECRET_DIGEST_SIZE])
{
    return EVP_PBE_scrypt(password, strlen(password), hash->salt, sizeof hash->salt,
                          UINT64_C(1) << hash->cost, hash->block_size, hash->parallelism,
                          UINT64_C(2) * MAX_MEMORY, key, SECRET_DIGEST_SIZE) == 1;
}

char *secret_hash(const char *password, unsigned cost)
{
    struct hash hash = {.cost = cost, .block_size = BLOCK_SIZE, .parallelism = 1};
    struct buffer text = {0};

    random_bytes(hash.salt, sizeof hash.salt);
    if (!derive(&hash, password, hash.key))
        return NULL;
    buffer_printf(&text, "$scrypt$ln=%u,r=%d,p=1$", cost, BLOCK_SIZE);
    base64_encode(&text, hash.salt, sizeof hash.salt);
    buffer_append_byte(&text, '$');
    base64_encode(&text, hash.key, sizeof hash.key);
    return buffer_take(&text);
}

bool secret_hash_is_valid(const char *hash)
{
    struct hash fields;

    return read_hash(hash, &fields);
}

bool secret_hash_matches(const char *hash, const char *password)
{
    struct hash fields;
    unsigned char key[SECRET_DIGEST_SIZE];

    return read_hash(hash, &fields) && derive(&fields, password, key) &&
           CRYPTO_memcmp(key, fields.key, sizeof key) == 0;
}

void secret_fingerprint(char hex[SECRET_HEX_SIZE], const char *const *texts)
{
    struct buffer joined = {0};
    unsigned char digest[SECRET_DIGEST_SIZE];

    for (; *texts; texts++)
        buffer_append(&joined, *texts, strlen(*texts) + 1);
    if (!SHA256((const unsigned char *)joined.data, joined.size, digest))
        abort();
    text_hex(hex, digest, sizeof digest);
    secret_buffer_fini(&joined);
}

bool secret_equal(const char *left, const char *right)
{
    size_t size = strlen(left);

    return strlen(right) == size && CRYPTO_memcmp(left, right, size) == 0;
}

void secret_free(char *text)
{
    if (text)
        OPENSSL_cleanse(text, strlen(text));
    free(text);
}

void secret_buffer_fini(struct buffer *buffer)
{
    if (buffer->data)
        OPENSSL_cleanse(buffer->data, buffer->capacity);
    buffer_fini(buffer);
}
