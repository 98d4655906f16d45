/* The daemon's side of a stylesheet. The process is this program again, started when it is first needed and
 * after each overrun. It is given the files as they were when they were checked, and ends when its socket
 * closes, so it does not outlive a daemon that is killed. */
#include "handler/stylesheet.h"

#include "base/memory.h"
#include "base/text.h"
#include "handler/frame.h"
#include "handler/xslt.h"
#include "topic/channel.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAIT_STEP = 100,
    LARGEST_ANSWER = 4 << 20 /* besides the result that ends it */
};

struct stylesheet {
    struct stylesheet_budget budget;
    struct buffer first_frame;
    pthread_mutex_t lock; /* for making the pool */
    struct pool *pool;

    /* The pool's thread. */
    pid_t process; /* 0 for none */
    int socket;
};

struct wait {
    const atomic_bool *gives_up;
    int64_t left;
};

struct stylesheet *stylesheet_load(const char *path, const struct stylesheet_budget *budget,
                                   struct error *error)
{
    struct buffer frame = {0};

    frame_add(&frame, budget, sizeof *budget);
    if (!xslt_check(path, &frame, error)) {
        buffer_fini(&frame);
        return NULL;
    }
    struct stylesheet *stylesheet = memory_new(sizeof *stylesheet);
    stylesheet->budget = *budget;
    stylesheet->first_frame = frame;
    pthread_mutex_init(&stylesheet->lock, NULL);
    return stylesheet;
}

static void end_process(struct stylesheet *stylesheet)
{
    if (!stylesheet->process)
        return;
    close(stylesheet->socket);
    kill(stylesheet->process, SIGKILL);
    while (waitpid(stylesheet->process, NULL, 0) < 0 && errno == EINTR)
        ;
    stylesheet->process = 0;
}

void stylesheet_free(struct stylesheet *stylesheet)
{
    if (!stylesheet)
        return;
    pool_free(stylesheet->pool);
    end_process(stylesheet);
    pthread_mutex_destroy(&stylesheet->lock);
    buffer_fini(&stylesheet->first_frame);
    free(stylesheet);
}

struct pool *stylesheet_pool(struct stylesheet *stylesheet)
{
    pthread_mutex_lock(&stylesheet->lock);
    if (!stylesheet->pool)
        stylesheet->pool = pool_new(1);
    pthread_mutex_unlock(&stylesheet->lock);
    return stylesheet->pool;
}

/* For free(). libxslt makes and frees hundreds of small blocks for each message, and glibc by default keeps
 * only 7 of each size at hand. That can be changed only as a program starts. */
static char **process_environment(void)
{
    size_t count = 0;

    while (environ[count])
        count++;
    char **environment = memory_array(count + 2, sizeof *environment);

    environment[0] = "GLIBC_TUNABLES=glibc.malloc.tcache_count=255";
    for (size_t i = 0; i <= count; i++)
        environment[i + 1] = environ[i];
    return environment;
}

/* Returns an errno, or 0. The socket is its standard input. */
static int spawn(pid_t *process, int socket)
{
    char *const arguments[] = {"wsnd-xslt", STYLESHEET_PROCESS_FLAG, NULL};
    char **environment = process_environment();
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    int failure = posix_spawn(process, "/proc/self/exe", &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return failure;
}

static void set_timeout(int socket, int option, int64_t time)
{
    struct timeval value = {time / 1000, time % 1000 * 1000};

    setsockopt(socket, SOL_SOCKET, option, &value, sizeof value);
}

static bool start_process(struct stylesheet *stylesheet, int64_t patience, struct error *error)
{
    int sockets[2];
    pid_t process = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_set(error, ERROR_SYSTEM, "the stylesheet cannot be started: %s", strerror(errno));
    int failure = spawn(&process, sockets[1]);
    close(sockets[1]);
    if (failure) {
        close(sockets[0]);
        return error_set(error, ERROR_SYSTEM, "the stylesheet cannot be started: %s", strerror(failure));
    }
    stylesheet->process = process;
    stylesheet->socket = sockets[0];
    set_timeout(sockets[0], SO_RCVTIMEO, WAIT_STEP);
    set_timeout(sockets[0], SO_SNDTIMEO, patience);
    return true;
}

static void add_message(struct buffer *frame, const struct message *message,
                        const struct namespaces *prefixes)
{
    struct buffer channel = {0};

    topic_channel_write(&channel, message->parts.topic, prefixes, TOPIC_CHANNEL_COMETD);
    frame_add_text(frame, message->id);
    frame_add(frame, channel.data, channel.size);
    frame_add_text(frame, message_body(message).data == message->parts.payload ? "" : "view");
    frame_add(frame, message->parts.payload, message->parts.payload_size);
    buffer_fini(&channel);
}

static bool goes_on(void *context)
{
    struct wait *wait = context;

    wait->left -= WAIT_STEP;
    return wait->left > 0 && !*wait->gives_up;
}

static bool exchange(struct stylesheet *stylesheet, struct stylesheet_run *run)
{
    struct wait wait = {run->gives_up, 2 * stylesheet->budget.time + run->patience};

    for (size_t i = 0; i < run->count; i++)
        add_message(&run->text, run->messages[i], run->prefixes);
    return frame_send(stylesheet->socket, &run->text, NULL) &&
           frame_receive(stylesheet->socket, &run->text,
                         (size_t)stylesheet->budget.result_size + LARGEST_ANSWER, goes_on, &wait);
}

/* Returns whether the process goes on. */
static bool read_answer(struct stylesheet_run *run)
{
    struct field rest = {run->text.data, run->text.size};
    struct field verdict = {"", 0};
    struct field channel;
    struct field type;
    struct field text;

    while (run->reply_count < run->count && frame_next(&rest, &verdict) && frame_next(&rest, &channel) &&
           frame_next(&rest, &type) && frame_next(&rest, &text)) {
        bool is_unchanged = *verdict.data == VERDICT_UNCHANGED;

        run->replies[run->reply_count++] = (struct handler_reply){
            .body = {text.data, text.size, type.size ? type.data : NULL},
            .is_unchanged = is_unchanged,
            .channel = channel.size ? channel.data : NULL,
            .failure = is_unchanged || *verdict.data == VERDICT_RESULT ? NULL : text.data};
    }
    run->has_overrun = *verdict.data == VERDICT_OVERRUN;
    return run->reply_count && !run->has_overrun && *verdict.data != VERDICT_CRASH;
}

bool stylesheet_run(struct stylesheet *stylesheet, struct stylesheet_run *run, struct error *error)
{
    bool is_new = !stylesheet->process;

    if (is_new && !start_process(stylesheet, run->patience, error))
        return false;
    if ((is_new && !frame_send(stylesheet->socket, &stylesheet->first_frame, NULL)) ||
        !exchange(stylesheet, run) || !read_answer(run))
        end_process(stylesheet);
    return run->reply_count ||
           error_set(error, ERROR_SYSTEM, "the stylesheet's process was ended, or did not answer in time");
}
