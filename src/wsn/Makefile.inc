libwsnd_a_SOURCES += \
	src/wsn/access.c src/wsn/access.h \
	src/wsn/bare.c src/wsn/bare.h \
	src/wsn/client.c src/wsn/client.h \
	src/wsn/client_operations.c src/wsn/client_operations.h \
	src/wsn/current.c \
	src/wsn/description.c src/wsn/description.h \
	src/wsn/expression.c src/wsn/expression.h \
	src/wsn/fault.c src/wsn/fault.h \
	src/wsn/form.c src/wsn/form.h \
	src/wsn/holder.c src/wsn/holder.h \
	src/wsn/lease.c src/wsn/lease.h \
	src/wsn/lifetime.c \
	src/wsn/link_record.c src/wsn/link_record.h \
	src/wsn/module.c src/wsn/module.h \
	src/wsn/notification.c src/wsn/notification.h \
	src/wsn/notify.c src/wsn/notify.h \
	src/wsn/posting.c src/wsn/posting.h \
	src/wsn/property_document.c src/wsn/property_document.h \
	src/wsn/property_edit.c src/wsn/property_edit.h \
	src/wsn/property_edit_broker.c \
	src/wsn/property_edit_resource.c \
	src/wsn/property_read.c \
	src/wsn/pull_point.c \
	src/wsn/registration.c src/wsn/registration.h \
	src/wsn/server.c src/wsn/server.h \
	src/wsn/services.c src/wsn/services.h \
	src/wsn/sink.c src/wsn/sink.h \
	src/wsn/subscription.c \
	src/wsn/target.c src/wsn/target.h \
	src/wsn/terms.c src/wsn/terms.h \
	src/wsn/transport.c src/wsn/transport.h \
	src/wsn/version.c src/wsn/version.h
