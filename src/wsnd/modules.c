#include "wsnd/modules.h"

#include "admin/admin.h"
#include "amqp/module.h"
#include "bayeux/bayeux.h"
#include "bridge/module.h"
#include "corba/module.h"
#include "eventing/eventing.h"
#include "handler/module.h"
#include "link/links.h"
#include "mqtt/module.h"
#include "onvif/module.h"
#include "soap/security/security.h"
#include "webhook/module.h"
#include "wsn/server/bare_events.h"
#include "wsn/server/module.h"
#include "wsn/server/sink.h"
#include "wsnd/health.h"

/* clang-format off */
const struct module *const modules[] = {
    &health_module,
    &security_module,
    &wsn_module,
    &admin_module,
    &history_module,
    &wsn_sink_module,
    &webhook_module,
    &bare_module,
    &eventing_module,
    &handler_module,
    &link_module,
    &onvif_module,
    &corba_module,
    &bayeux_module,
    &bridge_module,
    &mqtt_module,
    &amqp_module,
    NULL,
};
/* clang-format on */
