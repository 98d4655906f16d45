bin_PROGRAMS += wsnctl
wsnctl_SOURCES = \
	src/wsnctl/api.c src/wsnctl/api.h \
	src/wsnctl/arguments.c src/wsnctl/arguments.h \
	src/wsnctl/command.h \
	src/wsnctl/commands/bridge.c \
	src/wsnctl/commands/camera.c \
	src/wsnctl/commands/corba.c \
	src/wsnctl/commands/dead_letter.c \
	src/wsnctl/commands/history.c \
	src/wsnctl/commands/inspection.c \
	src/wsnctl/commands/message.c \
	src/wsnctl/commands/network.c \
	src/wsnctl/commands/property.c \
	src/wsnctl/commands/pull.c \
	src/wsnctl/commands/registration.c \
	src/wsnctl/commands/subscription.c \
	src/wsnctl/commands/upkeep.c \
	src/wsnctl/commands/user.c \
	src/wsnctl/flags.c src/wsnctl/flags.h \
	src/wsnctl/groups.c \
	src/wsnctl/help.c src/wsnctl/help.h \
	src/wsnctl/input.c src/wsnctl/input.h \
	src/wsnctl/main.c \
	src/wsnctl/output.c src/wsnctl/output.h \
	src/wsnctl/payload.c src/wsnctl/payload.h \
	src/wsnctl/prefixes.c src/wsnctl/prefixes.h \
	src/wsnctl/session.c src/wsnctl/session.h \
	src/wsnctl/table.c src/wsnctl/table.h
