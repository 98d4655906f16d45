#include "net/reactor_private.h"

#include "base/memory.h"

#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <uv.h>

enum {
    /* libuv's clock stands still while the machine sleeps and ours does not, so no wait may be long. */
    LONGEST_WAIT = 10000,
    MOST_DESCRIPTORS = 1 << 20
};

struct driver {
    struct loop *loop;
    pthread_t thread;

    /* Any thread. */
    uv_async_t wakeup;
    _Atomic uintptr_t thread_id; /* the thread that is turning the loop, or 0 */

    /* The loop's thread. */
    uv_loop_t uv;
    uv_timer_t alarm;
    struct task quit;
    bool quitting;
    bool polling;
    char *read_buffer;
};

struct reactor {
    bool threaded;
    size_t count;
    struct driver drivers[];
};

struct call {
    struct task task;
    struct loop *loop;
    void (*function)(struct loop *loop, void *context);
    void *context;
    sem_t *finished;
};

/* A task that a loop posts to itself costs no system call. */
static void wake(void *context)
{
    struct driver *driver = context;

    if (atomic_load(&driver->thread_id) != (uintptr_t)pthread_self())
        uv_async_send(&driver->wakeup);
    else if (driver->polling)
        uv_stop(&driver->uv);
}

/* An alarm that is already due fires before the poll, which then must not block. */
static void on_alarm(uv_timer_t *alarm)
{
    uv_stop(alarm->loop);
}

static void on_quit(struct task *task)
{
    CONTAINER_OF(task, struct driver, quit)->quitting = true;
}

static void poll_once(struct driver *driver, int64_t longest)
{
    int64_t wait = loop_idle_time(driver->loop);

    if (wait > longest)
        wait = longest;
    if (wait > LONGEST_WAIT)
        wait = LONGEST_WAIT;
    if (wait > 0)
        uv_timer_start(&driver->alarm, on_alarm, (uint64_t)wait, 0);
    driver->polling = true;
    uv_run(&driver->uv, wait > 0 ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    driver->polling = false;
}

static void drive(struct driver *driver, const bool *done, int64_t timeout)
{
    int64_t start = clock_steady(&system_clock);
    int64_t left = timeout;

    atomic_store(&driver->thread_id, (uintptr_t)pthread_self());
    do {
        loop_turn(driver->loop);
        if (!*done)
            poll_once(driver, left);
        if (timeout != TIME_NEVER)
            left = timeout - (clock_steady(&system_clock) - start);
    } while (!*done && left > 0);
    atomic_store(&driver->thread_id, 0);
}

static void *run_thread(void *context)
{
    struct driver *driver = context;

    pthread_setname_np(pthread_self(), "loop");
    drive(driver, &driver->quitting, TIME_NEVER);
    return NULL;
}

static void prepare_process(void)
{
    struct rlimit limit;

    (void)signal(SIGPIPE, SIG_IGN);
    /* libuv looks names up on half of its pool; with its default of 4, two dead name servers stall all. */
    setenv("UV_THREADPOOL_SIZE", "16", 0);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < MOST_DESCRIPTORS) {
        limit.rlim_cur = limit.rlim_max < MOST_DESCRIPTORS ? limit.rlim_max : MOST_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int driver_init(struct driver *driver, size_t index)
{
    int status = uv_loop_init(&driver->uv);

    if (status != 0)
        return status;
    status = uv_async_init(&driver->uv, &driver->wakeup, NULL);
    if (status != 0) {
        uv_loop_close(&driver->uv);
        return status;
    }
    uv_timer_init(&driver->uv, &driver->alarm);
    driver->quit.run = on_quit;
    driver->read_buffer = memory_resize(NULL, 1, REACTOR_READ_SIZE);
    driver->loop = loop_new(&system_clock, index);
    loop_set_driver(driver->loop, wake, driver);
    return 0;
}

static void close_if_open(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void driver_fini(struct driver *driver)
{
    uv_walk(&driver->uv, close_if_open, NULL);
    while (uv_run(&driver->uv, UV_RUN_DEFAULT) != 0)
        continue;
    uv_loop_close(&driver->uv);
    loop_free(driver->loop);
    free(driver->read_buffer);
}

struct reactor *reactor_new(size_t loop_count, struct error *error)
{
    size_t wanted = loop_count ? loop_count : uv_available_parallelism();
    struct reactor *reactor = memory_new(sizeof *reactor + wanted * sizeof(struct driver));

    prepare_process();
    for (; reactor->count < wanted; reactor->count++) {
        int status = driver_init(&reactor->drivers[reactor->count], reactor->count);

        if (status != 0) {
            error_set(error, ERROR_SYSTEM, "cannot make an event loop: %s", uv_strerror(status));
            reactor_free(reactor);
            return NULL;
        }
    }
    return reactor;
}

void reactor_free(struct reactor *reactor)
{
    if (!reactor)
        return;
    reactor_stop(reactor);
    for (size_t i = 0; i < reactor->count; i++)
        driver_fini(&reactor->drivers[i]);
    free(reactor);
}

size_t reactor_loop_count(const struct reactor *reactor)
{
    return reactor->count;
}

struct loop *reactor_loop(const struct reactor *reactor, size_t index)
{
    assert(index < reactor->count);
    return reactor->drivers[index].loop;
}

void reactor_start(struct reactor *reactor)
{
    sigset_t all;
    sigset_t before;

    assert(!reactor->threaded);
    reactor->threaded = true;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (size_t i = 0; i < reactor->count; i++) {
        struct driver *driver = &reactor->drivers[i];

        driver->quitting = false;
        if (pthread_create(&driver->thread, NULL, run_thread, driver) != 0)
            abort(); /* as when out of memory */
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void reactor_stop(struct reactor *reactor)
{
    if (!reactor->threaded)
        return;
    /* In turn, so that a connection which loop 0 has dealt to another loop arrives there. */
    for (size_t i = 0; i < reactor->count; i++) {
        loop_post(reactor->drivers[i].loop, &reactor->drivers[i].quit);
        pthread_join(reactor->drivers[i].thread, NULL);
    }
    reactor->threaded = false;
}

static void run_call(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);

    call->function(call->loop, call->context);
    sem_post(call->finished);
}

void reactor_call_each(struct reactor *reactor, void (*function)(struct loop *loop, void *context),
                       void *context)
{
    struct call *calls = memory_array(reactor->count, sizeof *calls);
    sem_t finished;

    sem_init(&finished, 0, 0);
    for (size_t i = 0; i < reactor->count; i++) {
        calls[i] = (struct call){{.run = run_call}, reactor->drivers[i].loop, function, context, &finished};
        if (reactor->threaded)
            loop_post(calls[i].loop, &calls[i].task);
        else
            run_call(&calls[i].task);
    }
    for (size_t left = reactor->count; left;)
        left -= sem_wait(&finished) == 0;
    sem_destroy(&finished);
    free(calls);
}

bool reactor_run(struct reactor *reactor, const bool *done, int64_t timeout)
{
    static const bool never = false;

    assert(!reactor->threaded);
    drive(&reactor->drivers[0], done ? done : &never, timeout > 0 ? timeout : 0);
    return done && *done;
}

void reactor_wait(struct reactor *reactor, int64_t duration)
{
    if (reactor->threaded)
        uv_sleep((unsigned)duration);
    else
        reactor_run(reactor, NULL, duration);
}

struct uv_loop_s *reactor_uv_loop(const struct loop *loop)
{
    struct driver *driver = loop_driver(loop);

    return &driver->uv;
}

char *reactor_read_buffer(const struct loop *loop)
{
    const struct driver *driver = loop_driver(loop);

    return driver->read_buffer;
}
