/* The present value of a pn_data_t as text or JSON. It has passed the guard, which bounds its depth. */
#pragma once

#include "base/error.h"
#include "core/message.h"

#include <proton/codec.h>

/* Appends a simple value as a header has it. False for null, a decimal and whatever holds other values. */
bool amqp_value_write_text(struct buffer *output, pn_data_t *data, enum header_type *type);

/* A map becomes an object, a list or an array an array, and binary a string in base64. */
bool amqp_value_write_json(struct buffer *output, pn_data_t *data, struct error *error);
