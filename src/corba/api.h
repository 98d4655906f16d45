/* The module's routes of the management API. Their module's state starts with its struct corba_service. */
#pragma once

#include "frontend/api.h"

extern const struct api_route corba_api_routes[];
