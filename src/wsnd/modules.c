#include "wsnd/modules.h"

#include "wsn/sink.h"
#include "wsnd/health.h"

const struct module *const modules[] = {
    &health_module,
    &wsn_sink_module,
    NULL,
};
