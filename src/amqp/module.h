/* Bridges to JMS brokers, by AMQP 1.0: the [amqp] sections. Without Proton it only refuses those. */
#pragma once

#include "frontend/module.h"

extern const struct module amqp_module;
