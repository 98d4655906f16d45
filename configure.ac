AC_INIT([wsnd], [1.0.0])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_SRCDIR([src/base/error.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([DEPS], [gsoapssl libxml-2.0 openssl >= 3.0 libuv sqlite3 inih jansson zlib])
PKG_CHECK_MODULES([CUNIT], [cunit])
AC_CHECK_LIB([wslay], [wslay_event_recv], [], [AC_MSG_ERROR([wslay is missing (Debian: libwslay-dev)])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
