/* The routes of the management API for cameras. */
#pragma once

#include "frontend/api.h"

extern const struct api_route onvif_api_routes[];
