/* [mqtt NAME]: bridges to MQTT brokers. */
#pragma once

#include "frontend/module.h"

extern const struct module mqtt_module;
