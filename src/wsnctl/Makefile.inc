bin_PROGRAMS += wsnctl
wsnctl_SOURCES = \
	src/wsnctl/api.c src/wsnctl/api.h \
	src/wsnctl/arguments.c src/wsnctl/arguments.h \
	src/wsnctl/command.h \
	src/wsnctl/dead_letter_commands.c \
	src/wsnctl/flags.c src/wsnctl/flags.h \
	src/wsnctl/groups.c \
	src/wsnctl/help.c src/wsnctl/help.h \
	src/wsnctl/input.c src/wsnctl/input.h \
	src/wsnctl/inspection_commands.c \
	src/wsnctl/main.c \
	src/wsnctl/message_commands.c \
	src/wsnctl/network_commands.c \
	src/wsnctl/output.c src/wsnctl/output.h \
	src/wsnctl/payload.c src/wsnctl/payload.h \
	src/wsnctl/prefixes.c src/wsnctl/prefixes.h \
	src/wsnctl/property_commands.c \
	src/wsnctl/pull_commands.c \
	src/wsnctl/registration_commands.c \
	src/wsnctl/session.c src/wsnctl/session.h \
	src/wsnctl/subscription_commands.c \
	src/wsnctl/table.c src/wsnctl/table.h \
	src/wsnctl/upkeep_commands.c \
	src/wsnctl/user_commands.c
