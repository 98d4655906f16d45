libwsnd_a_SOURCES += \
	src/corba/api.c src/corba/api.h \
	src/corba/callbacks.c src/corba/callbacks.h \
	src/corba/chain.c src/corba/chain.h \
	src/corba/dead_letters.c src/corba/dead_letters.h \
	src/corba/event/event.h \
	src/corba/event/form.h \
	src/corba/event/from_xml.c src/corba/event/from_xml.h \
	src/corba/event/read.c \
	src/corba/event/standard_types.c src/corba/event/standard_types.h \
	src/corba/event/write.c \
	src/corba/intake.c src/corba/intake.h \
	src/corba/model/change.c src/corba/model/change.h \
	src/corba/model/change_commit.c \
	src/corba/model/constraints.c src/corba/model/constraints.h \
	src/corba/model/directory.c src/corba/model/directory.h \
	src/corba/model/event_types.c src/corba/model/event_types.h \
	src/corba/model/object.c src/corba/model/object.h \
	src/corba/model/qos.c src/corba/model/qos.h \
	src/corba/model/subscription.c src/corba/model/subscription.h \
	src/corba/module.c src/corba/module.h \
	src/corba/operations/call.c src/corba/operations/call.h \
	src/corba/operations/channel.c \
	src/corba/operations/events.c \
	src/corba/operations/filter.c \
	src/corba/operations/filter_admin.c \
	src/corba/operations/handlers.h \
	src/corba/operations/interfaces.c src/corba/operations/interfaces.def src/corba/operations/interfaces.h \
	src/corba/operations/proxy.c \
	src/corba/operations/qos.c \
	src/corba/operations/table.c \
	src/corba/path.c src/corba/path.h \
	src/corba/pollers.c src/corba/pollers.h \
	src/corba/service.h \
	src/corba/sink.c src/corba/sink.h \
	src/corba/upkeep.c src/corba/upkeep.h
