libwsnd_a_SOURCES += \
	src/wsn/client/client.c src/wsn/client/client.h \
	src/wsn/client/operations.c src/wsn/client/operations.h \
	src/wsn/consumer_form.c src/wsn/consumer_form.h \
	src/wsn/expression.c src/wsn/expression.h \
	src/wsn/message_headers.c src/wsn/message_headers.h \
	src/wsn/message_reader.c src/wsn/message_reader.h \
	src/wsn/message_writer.c src/wsn/message_writer.h \
	src/wsn/paths.h \
	src/wsn/server/bare_events.c src/wsn/server/bare_events.h \
	src/wsn/server/consumer_address.c src/wsn/server/consumer_address.h \
	src/wsn/server/current.c \
	src/wsn/server/fault.c src/wsn/server/fault.h \
	src/wsn/server/json_events.c src/wsn/server/json_events.h \
	src/wsn/server/lease.c src/wsn/server/lease.h \
	src/wsn/server/lifetime.c \
	src/wsn/server/module.c src/wsn/server/module.h \
	src/wsn/server/notify.c src/wsn/server/notify.h \
	src/wsn/server/options.c src/wsn/server/options.h \
	src/wsn/server/property_document.c src/wsn/server/property_document.h \
	src/wsn/server/property_edit.c src/wsn/server/property_edit.h \
	src/wsn/server/property_edit_broker.c \
	src/wsn/server/property_edit_resource.c \
	src/wsn/server/property_read.c \
	src/wsn/server/pull_point.c \
	src/wsn/server/registration.c src/wsn/server/registration.h \
	src/wsn/server/request.c src/wsn/server/request.h \
	src/wsn/server/sink.c src/wsn/server/sink.h \
	src/wsn/server/subscribe.c \
	src/wsn/server/wsdl_files.c src/wsn/server/wsdl_files.h \
	src/wsn/server/wsdl_single.c src/wsn/server/wsdl_single.h \
	src/wsn/subscription_terms.c src/wsn/subscription_terms.h \
	src/wsn/value.c src/wsn/value.h \
	src/wsn/version.c src/wsn/version.h
