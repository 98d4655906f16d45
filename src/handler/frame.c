#include "handler/frame.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

void frame_add(struct buffer *frame, const void *data, size_t size)
{
    buffer_append(frame, &size, sizeof size);
    buffer_append(frame, size ? data : "", size);
    buffer_append_byte(frame, '\0');
}

void frame_add_text(struct buffer *frame, const char *text)
{
    frame_add(frame, text, text ? strlen(text) : 0);
}

bool frame_next(struct field *rest, struct field *field)
{
    size_t size = 0;

    if (rest->size < sizeof size)
        return false;
    memcpy(&size, rest->data, sizeof size);
    if (size >= rest->size - sizeof size || rest->data[sizeof size + size] != '\0')
        return false;
    *field = (struct field){rest->data + sizeof size, size};
    *rest = (struct field){field->data + size + 1, rest->size - sizeof size - size - 1};
    return true;
}

static bool send_all(int socket, const char *data, size_t size)
{
    while (size) {
        ssize_t sent = send(socket, data, size, MSG_NOSIGNAL);

        if (sent < 0 && errno == EINTR)
            continue;
        if (sent < 0)
            return false;
        data += sent;
        size -= (size_t)sent;
    }
    return true;
}

bool frame_send(int socket, const struct buffer *fields, const struct buffer *more)
{
    size_t size = fields->size + (more ? more->size : 0);

    return send_all(socket, (const char *)&size, sizeof size) &&
           send_all(socket, fields->data, fields->size) &&
           (!more || send_all(socket, more->data, more->size));
}

static bool receive_all(int socket, char *data, size_t size, bool (*goes_on)(void *context), void *context)
{
    while (size) {
        ssize_t received = recv(socket, data, size, 0);

        if (received < 0 && (errno == EINTR || (errno == EAGAIN && goes_on && goes_on(context))))
            continue;
        if (received <= 0)
            return false;
        data += received;
        size -= (size_t)received;
    }
    return true;
}

bool frame_receive(int socket, struct buffer *fields, size_t most, bool (*goes_on)(void *context),
                   void *context)
{
    size_t size = 0;

    buffer_truncate(fields, 0);
    if (!receive_all(socket, (char *)&size, sizeof size, goes_on, context) || size > most ||
        !receive_all(socket, buffer_reserve(fields, size), size, goes_on, context))
        return false;
    buffer_advance(fields, size);
    return true;
}
