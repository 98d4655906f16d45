#include "wsnd/modules.h"

#include "wsnd/health.h"

const struct module *const modules[] = {
    &health_module,
    NULL,
};
