#include "wsnd/modules.h"

#include "admin/admin.h"
#include "bayeux/bayeux.h"
#include "link/links.h"
#include "wsn/sink.h"
#include "wsnd/health.h"

const struct module *const modules[] = {
    &health_module, &wsn_sink_module, &link_module, &bayeux_module, &admin_module, NULL,
};
