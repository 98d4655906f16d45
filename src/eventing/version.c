#include "eventing/version.h"

#include "base/memory.h"
#include "base/text.h"

static const struct eventing_version versions[] = {
    {
        .name = "eventing-2004",
        .prefix = {"wse", EVENTING_2004},
        .draft = true,
        .addressing = ADDRESSING_2004_08,
        .unwrapped = EVENTING_2004 "/DeliveryModes/Push",
    },
    {
        .name = "eventing-2011",
        .prefix = {"wse", EVENTING_2011},
        .addressing = ADDRESSING_2005_08,
        .fault_action = EVENTING_2011 "/fault",
        .unwrapped = EVENTING_2011 "/DeliveryFormats/Unwrap",
        .wrapped = EVENTING_2011 "/DeliveryFormats/Wrap",
    },
};

const struct eventing_version *eventing_version_find(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (text_equal(text, versions[i].prefix.uri) || text_equal(text, versions[i].name))
            return &versions[i];
    return NULL;
}
