/* Delivers to the consumers of WS-Notification subscriptions, each in the form that wsn/consumer_form.h
 * recorded. */
#pragma once

#include "frontend/module.h"
#include "soap/delivery.h"

extern const struct module wsn_sink_module;

/* Its `send` and `free_cache`, for another sink of subscriptions that have a consumer_form. Takes `route`,
 * which may be NULL. */
void wsn_sink_send(const struct module_wiring *wiring, struct delivery *delivery, struct soap_route *route);
void wsn_sink_free_cache(void *cache);

/* Appends a SOAP 1.1 envelope with a Notify of one message, for no subscription. Any thread. */
void wsn_sink_write_notify(struct buffer *output, const struct message *message, const char *identity);
