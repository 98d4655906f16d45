#include "onvif/api.h"

#include "frontend/api_values.h"

static bool list_cameras(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200,
                          json_pack("{so}", "cameras", api_value_statuses(call->broker, "camera")));
}

const struct api_route onvif_api_routes[] = {
    {"GET", API_PATH "/cameras", list_cameras, "", NULL, API_NO_SYNC},
    {0},
};
