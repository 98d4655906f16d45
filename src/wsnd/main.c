/* The process: its command line, limits and signals. The main thread only waits for those. */
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "handler/stylesheet.h"
#include "store/store.h"
#include "wsnd/check_health.h"
#include "wsnd/check_store.h"
#include "wsnd/daemon.h"
#include "wsnd/options.h"
#include "wsnd/snapshot.h"
#include "xml/document.h"

#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    EXIT_USAGE = 2
};

static void configure_log(const struct settings *settings)
{
    log_configure((enum log_level)settings->log_level, (enum log_format)settings->log_format);
}

static void raise_open_file_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* By default glibc hands a batch's buffers back to the kernel, only to fault them in again for the next. */
static void tune_allocator(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
#endif
}

static void reload(struct daemon *daemon, const struct options *options)
{
    struct error error;
    struct config *config = options_configure(options, &error);

    if (config && daemon_reload(daemon, config, &error)) {
        log_info("reloaded certificates, users, roles, topic documents, links and cameras");
        configure_log(config->settings);
    } else {
        log_error("reload refused, and nothing has changed: %s", error.text);
    }
    config_free(config);
}

static bool serve(const struct config *config, const struct options *options, struct error *error)
{
    sigset_t signals;
    int received;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a write beyond the file size limit then fails, as on a full disk */
    raise_open_file_limit();
    tune_allocator();
    configure_log(config->settings);

    struct daemon *daemon = daemon_start(config, error);
    if (!daemon)
        return false;
    while (sigwait(&signals, &received) == 0 && received == SIGHUP)
        reload(daemon, options);

    /* Scripts often send SIGTERM twice, so only another Ctrl-C cuts the stop short. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    log_info("stopping");
    daemon_stop(daemon);
    log_info("stopped");
    return true;
}

static bool check_config(const struct config *config, struct error *error)
{
    struct snapshot snapshot;
    bool valid = snapshot_load(&snapshot, config, config->settings, error);

    snapshot_fini(&snapshot);
    if (valid)
        puts("The configuration is valid.");
    return valid;
}

static bool move_store(const struct settings *settings, struct error *error)
{
    if (!store_move(settings, error))
        return false;
    printf("Copied the store in %s into the database. Start the nodes with --store; starting a broker on the "
           "folder again would deliver its messages a second time.\n",
           settings->store_data);
    return true;
}

static bool run_command(const struct config *config, const struct options *options, struct error *error)
{
    switch (options->command) {
    case COMMAND_CHECK_CONFIG:
        return check_config(config, error);
    case COMMAND_CHECK_HEALTH:
        return check_health(config->settings, error);
    case COMMAND_CHECK_STORE:
        return check_store(config->settings, options->salvage, error);
    case COMMAND_MOVE_STORE:
        return move_store(config->settings, error);
    default:
        return serve(config, options, error);
    }
}

static bool execute(const struct options *options, struct error *error)
{
    if (options->command == COMMAND_HELP) {
        options_print_help();
        return true;
    }
    if (options->command == COMMAND_VERSION) {
        puts("wsnd " PACKAGE_VERSION);
        return true;
    }

    struct config *config = options_configure(options, error);
    if (!config)
        return false;
    xml_library_init();
    json_set_alloc_funcs(memory_allocate, free); /* or a record could be stored with a member missing */
    bool done = run_command(config, options, error);
    config_free(config);
    return done;
}

int main(int count, char **arguments)
{
    struct options options;
    struct error error;
    int status = EXIT_USAGE;

    if (count == 2 && text_equal(arguments[1], STYLESHEET_PROCESS_FLAG))
        return stylesheet_process_main();
    if (options_parse(&options, count, arguments, &error))
        status = execute(&options, &error) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (status != EXIT_SUCCESS)
        log_error("%s", error.text);
    options_fini(&options);
    return status;
}
