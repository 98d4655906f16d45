/* The routes of the management API that list, add and remove links. */
#pragma once

#include "frontend/api.h"

extern const struct api_route link_api_routes[];
