#include "wsnd/check_health.h"

#include "base/text.h"
#include "net/address.h"

#include <errno.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 4,
    LONGEST_REPLY = 4096
};

/* Returns a socket, or -1. Linux takes a wildcard address for this machine's own. */
static int connect_to(const char *address, struct error *error)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    char host[ADDRESS_HOST_SIZE];
    uint16_t port;
    struct addrinfo *found;
    int connection = -1;

    if (!address_split(address, host, &port, error))
        return -1;
    int failure = getaddrinfo(*host ? host : NULL, strrchr(address, ':') + 1, &hints, &found);
    if (failure) {
        error_set(error, ERROR_INVALID, "cannot resolve \"%s\": %s", host, gai_strerror(failure));
        return -1;
    }
    for (const struct addrinfo *each = found; each && connection < 0; each = each->ai_next) {
        connection = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        if (connection < 0 || connect(connection, each->ai_addr, each->ai_addrlen) != 0) {
            error_set(error, ERROR_UNAVAILABLE, "no broker answers at %s: %s", address, strerror(errno));
            close(connection);
            connection = -1;
        }
    }
    freeaddrinfo(found);
    return connection;
}

/* The server is not verified: it is this machine, under a name that its certificate need not have, and it is
 * told nothing. */
static BIO *new_tls_layer(const struct settings *settings)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    const char *certificate = settings->tls_client_certificate;

    if (context && certificate && settings->tls_require_client_certificate) {
        SSL_CTX_use_certificate_chain_file(context, certificate);
        SSL_CTX_use_PrivateKey_file(
            context, settings->tls_client_key ? settings->tls_client_key : certificate, SSL_FILETYPE_PEM);
    }
    BIO *layer = context ? BIO_new_ssl(context, 1) : NULL;

    SSL_CTX_free(context);
    return layer;
}

bool check_health(const struct settings *settings, struct error *error)
{
    char reply[LONGEST_REPLY + 1] = "";
    int connection = connect_to(settings->server_listen, error);

    if (connection < 0)
        return false;
    signal(SIGPIPE, SIG_IGN);

    BIO *stream = BIO_new_socket(connection, BIO_CLOSE);
    if (settings->tls_certificate)
        stream = BIO_push(new_tls_layer(settings), stream);
    int size = BIO_puts(stream, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    for (int held = 0; size > 0 && held < LONGEST_REPLY; held += size)
        size = BIO_read(stream, reply + held, LONGEST_REPLY - held);
    BIO_free_all(stream);

    const char *gap = strstr(reply, "\r\n\r\n");
    if (!gap)
        return error_set(
            error, ERROR_UNAVAILABLE, "the broker at %s gave no answer%s", settings->server_listen,
            settings->tls_require_client_certificate
                ? "; it requires a certificate, so tls.client_certificate must be one that it accepts"
                : "");
    const char *text = gap + strlen("\r\n\r\n");
    int length = (int)strcspn(text, "\n");
    if (!text_starts(reply, "HTTP/1.1 200 "))
        return error_set(error, ERROR_UNAVAILABLE, "the broker is not healthy: %.*s", length, text);
    printf("%.*s\n", length, text);
    return true;
}
