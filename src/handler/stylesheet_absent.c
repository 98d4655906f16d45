/* In place of stylesheet.c, in a build without libxslt. No stylesheet can be loaded, so none can be run. */
#include "handler/stylesheet.h"

#include <stdlib.h>

struct stylesheet *stylesheet_load(const char *path, const struct stylesheet_budget *budget,
                                   struct error *error)
{
    (void)path;
    (void)budget;
    error_set(error, ERROR_UNSUPPORTED,
              "this wsnd was built without libxslt; install libxslt1-dev, and configure it --with-xslt");
    return NULL;
}

void stylesheet_free(struct stylesheet *stylesheet)
{
    (void)stylesheet;
}

struct pool *stylesheet_pool(struct stylesheet *stylesheet)
{
    (void)stylesheet;
    abort();
}

bool stylesheet_run(struct stylesheet *stylesheet, struct stylesheet_run *run, struct error *error)
{
    (void)stylesheet;
    (void)run;
    (void)error;
    abort();
}

int stylesheet_process_main(void)
{
    return EXIT_FAILURE;
}
