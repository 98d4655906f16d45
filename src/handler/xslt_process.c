/* The process in which a stylesheet runs. It answers each frame of messages with a frame of their results.
 *
 * libxml2's allocations are counted, and a timer ticks as the process uses a processor. When a message
 * exceeds either budget, or makes the library crash, the process sends the results so far and a failure that
 * it prepared at the start, and ends on the spot. So the daemon knows which message was at fault. */
#include "base/clock.h"
#include "base/memory.h"
#include "handler/stylesheet.h"
#include "handler/xslt.h"
#include "xml/document.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    TICKS_IN_BUDGET = 10,
    ANSWER_TIME = 50, /* after either of these, the rest of the messages are left for the next frame */
    ANSWER_SIZE = 1 << 20,
    SIGNAL_STACK_SIZE = 256 * 1024
};

/* For the signal handlers and the allocator. The answer does not change while a message `is_running`. */
static struct {
    struct buffer answer;
    struct buffer out_of_time;
    struct buffer out_of_memory;
    struct buffer crash;
    volatile sig_atomic_t is_running;
    volatile sig_atomic_t ticks;
    int64_t memory_left;
} process;

static void add_verdict(struct buffer *answer, enum frame_verdict verdict, const struct xslt_output *output,
                        const char *text, size_t size)
{
    frame_add(answer, &(char){(char)verdict}, 1);
    frame_add_text(answer, output ? output->channel.data : NULL);
    frame_add_text(answer, output ? output->type : NULL);
    frame_add(answer, text, size);
}

static void add_failure(struct buffer *answer, enum frame_verdict verdict, const struct error *error)
{
    add_verdict(answer, verdict, NULL, error->text, strlen(error->text));
}

static void end_with(const struct buffer *failure)
{
    bool was_running = process.is_running;

    process.is_running = false;
    if (was_running)
        frame_send(STDIN_FILENO, &process.answer, failure);
    _exit(EXIT_FAILURE);
}

static void on_signal(int number)
{
    if (number != SIGPROF)
        end_with(&process.crash);
    else if (process.is_running && ++process.ticks > TICKS_IN_BUDGET)
        end_with(&process.out_of_time);
}

static void release(void *block)
{
    process.memory_left += (int64_t)malloc_usable_size(block);
    free(block);
}

static void *reallocate(void *block, size_t size)
{
    process.memory_left += (int64_t)malloc_usable_size(block);
    if (process.is_running && (process.memory_left < 0 || size > (size_t)process.memory_left))
        end_with(&process.out_of_memory);
    block = block ? memory_resize(block, 1, size) : memory_allocate(size);
    process.memory_left -= (int64_t)malloc_usable_size(block);
    return block;
}

static void *allocate(size_t size)
{
    return reallocate(NULL, size);
}

static char *duplicate(const char *text)
{
    size_t size = strlen(text) + 1;

    return memcpy(allocate(size), text, size);
}

static void enforce(const struct stylesheet_budget *budget)
{
    static const int signals[] = {SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static char stack[SIGNAL_STACK_SIZE];
    int64_t tick = budget->time * 1000 / TICKS_IN_BUDGET;
    struct timeval interval = {tick / 1000000, tick % 1000000};
    struct error error;

    error_set(&error, ERROR_QUOTA, "the stylesheet took more than its max_time of %" PRId64 " ms",
              budget->time);
    add_failure(&process.out_of_time, VERDICT_OVERRUN, &error);
    error_set(&error, ERROR_QUOTA, "the stylesheet took more than its max_memory of %" PRId64 " MiB",
              budget->memory >> 20);
    add_failure(&process.out_of_memory, VERDICT_OVERRUN, &error);
    error_set(&error, ERROR_SYSTEM, "the stylesheet's process crashed on it");
    add_failure(&process.crash, VERDICT_CRASH, &error);

    xmlMemSetup(release, allocate, reallocate, duplicate);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL);
}

/* Takes one message off `rest`, and adds its result to the answer. False when there is none. */
static bool answer_next(struct xslt *xslt, const struct stylesheet_budget *budget, struct field *rest,
                        struct xslt_output *output)
{
    struct field id;
    struct field channel;
    struct field view;
    struct field payload;
    struct buffer before = {0};
    struct error error;

    if (!frame_next(rest, &id) || !frame_next(rest, &channel) || !frame_next(rest, &view) ||
        !frame_next(rest, &payload))
        return false;
    const struct xslt_input input = {
        xml_document_parse(payload.data, payload.size, XML_DOCUMENT_LOCAL, &error), id.data, channel.data,
        (size_t)budget->result_size};
    if (input.document && view.size) /* a view that comes back as it was stands for the original body */
        xml_node_write(&before, (const xmlNode *)input.document);

    process.memory_left = budget->memory;
    process.ticks = 0;
    process.is_running = true;
    bool good = input.document && xslt_apply(xslt, &input, output, &error);
    process.is_running = false;

    if (!good) {
        error_prefix(&error, "the stylesheet failed: ");
        add_failure(&process.answer, VERDICT_FAILURE, &error);
    } else if (before.size && strcmp(before.data, buffer_text(&output->text)) == 0) {
        add_verdict(&process.answer, VERDICT_UNCHANGED, output, NULL, 0);
    } else {
        add_verdict(&process.answer, VERDICT_RESULT, output, output->text.data, output->text.size);
    }
    buffer_fini(&before);
    xmlFreeDoc(input.document);
    return true;
}

static void serve(struct xslt *xslt, const struct stylesheet_budget *budget)
{
    struct xslt_output output = {0};
    struct buffer frame = {0};

    while (frame_receive(STDIN_FILENO, &frame, SIZE_MAX, NULL, NULL)) {
        struct field rest = {frame.data, frame.size};
        int64_t deadline = clock_steady(&system_clock) + ANSWER_TIME;

        buffer_truncate(&process.answer, 0);
        while (answer_next(xslt, budget, &rest, &output) && process.answer.size < ANSWER_SIZE &&
               clock_steady(&system_clock) < deadline)
            ;
        frame_send(STDIN_FILENO, &process.answer, NULL);
    }
    _exit(EXIT_SUCCESS);
}

/* The signals that stop or reload the daemon are often sent to its whole group. */
static void leave_signals_to_daemon(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_SETMASK, &signals, NULL);
}

int stylesheet_process_main(void)
{
    struct stylesheet_budget budget;
    struct buffer frame = {0};
    struct field field;

    prctl(PR_SET_NAME, "wsnd-xslt");
    leave_signals_to_daemon();
    closefrom(STDERR_FILENO + 1);
    xml_library_init();
    bool has_frame = frame_receive(STDIN_FILENO, &frame, SIZE_MAX, NULL, NULL);
    struct field rest = {frame.data, frame.size};
    if (has_frame && frame_next(&rest, &field) && field.size == sizeof budget) {
        memcpy(&budget, field.data, sizeof budget);
        struct xslt *xslt = xslt_compile(rest, NULL);

        enforce(&budget);
        if (xslt)
            serve(xslt, &budget);
    }
    _exit(EXIT_FAILURE);
}
