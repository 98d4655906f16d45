AC_INIT([wsnd], [1.1.0])
AC_CONFIG_AUX_DIR([aux])
AC_CONFIG_SRCDIR([src/base/error.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([DEPS], [gsoapssl libxml-2.0 openssl >= 3.0 libuv sqlite3 jansson libsodium zlib libdeflate])
AC_CHECK_LIB([wslay], [wslay_event_recv], [], [AC_MSG_ERROR([wslay is missing (Debian: libwslay-dev)])])
AC_SEARCH_LIBS([u8_check], [unistring], [], [AC_MSG_ERROR([libunistring is missing (Debian: libunistring-dev)])])

dnl Before version 9, llhttp lets smuggled requests through unless it is compiled in strict mode.
AC_ARG_WITH([llhttp-source],
    [AS_HELP_STRING([--with-llhttp-source=PREFIX],
        [without a system libllhttp 9, compile PREFIX/llhttp/*.c (default: /usr/share, from node-llhttp)])],
    [], [with_llhttp_source=/usr/share])
PKG_CHECK_MODULES([LLHTTP], [libllhttp >= 9], [],
    [LLHTTP_SOURCE=$with_llhttp_source/llhttp
     LLHTTP_CFLAGS="-isystem $with_llhttp_source/include/llhttp"
     AS_IF([test ! -f "$LLHTTP_SOURCE/llhttp.c"],
        [AC_MSG_ERROR([llhttp is missing (Debian 12: node-llhttp; later: libllhttp-dev)])])])
DEPS_CFLAGS="$DEPS_CFLAGS $LLHTTP_CFLAGS"
DEPS_LIBS="$DEPS_LIBS $LLHTTP_LIBS"
AC_SUBST([LLHTTP_SOURCE])
AM_CONDITIONAL([COMPILE_LLHTTP], [test -n "$LLHTTP_SOURCE"])

AC_ARG_WITH([postgresql],
    [AS_HELP_STRING([--with-postgresql], [build the PostgreSQL store (default: if libpq is found)])],
    [], [with_postgresql=check])
AS_IF([test "x$with_postgresql" != xno],
    [PKG_CHECK_MODULES([LIBPQ], [libpq],
        [with_postgresql=yes
         DEPS_CFLAGS="$DEPS_CFLAGS $LIBPQ_CFLAGS"
         DEPS_LIBS="$DEPS_LIBS $LIBPQ_LIBS"
         AC_DEFINE([HAVE_LIBPQ], [1], [Whether the PostgreSQL store is built])],
        [AS_IF([test "x$with_postgresql" = xyes], [AC_MSG_ERROR([libpq is missing (Debian: libpq-dev)])])])])
AM_CONDITIONAL([HAVE_LIBPQ], [test "x$with_postgresql" = xyes])

AC_ARG_WITH([amqp],
    [AS_HELP_STRING([--with-amqp], [build the bridge to JMS brokers (default: if Qpid Proton is found)])],
    [], [with_amqp=check])
AS_IF([test "x$with_amqp" != xno],
    [PKG_CHECK_MODULES([PROTON], [libqpid-proton >= 0.37],
        [with_amqp=yes
         DEPS_LIBS="$DEPS_LIBS $PROTON_LIBS"],
        [AS_IF([test "x$with_amqp" = xyes], [AC_MSG_ERROR([Qpid Proton is missing (Debian: libqpid-proton11-dev)])])])])
AM_CONDITIONAL([HAVE_PROTON], [test "x$with_amqp" = xyes])

AC_ARG_WITH([xmlsec],
    [AS_HELP_STRING([--with-xmlsec], [verify and make WS-Security signatures (default: if xmlsec1 is found)])],
    [], [with_xmlsec=check])
AS_IF([test "x$with_xmlsec" != xno],
    [PKG_CHECK_MODULES([XMLSEC], [xmlsec1-openssl],
        [with_xmlsec=yes
         DEPS_CFLAGS="$DEPS_CFLAGS $XMLSEC_CFLAGS"
         DEPS_LIBS="$DEPS_LIBS $XMLSEC_LIBS"],
        [AS_IF([test "x$with_xmlsec" = xyes], [AC_MSG_ERROR([xmlsec1 is missing (Debian: libxmlsec1-dev)])])])])
AM_CONDITIONAL([HAVE_XMLSEC], [test "x$with_xmlsec" = xyes])

AC_ARG_WITH([xslt],
    [AS_HELP_STRING([--with-xslt], [build handlers that are stylesheets (default: if libxslt is found)])],
    [], [with_xslt=check])
AS_IF([test "x$with_xslt" != xno],
    [PKG_CHECK_MODULES([LIBXSLT], [libxslt libexslt],
        [with_xslt=yes
         DEPS_LIBS="$DEPS_LIBS $LIBXSLT_LIBS"],
        [AS_IF([test "x$with_xslt" = xyes], [AC_MSG_ERROR([libxslt is missing (Debian: libxslt1-dev)])])])])
AM_CONDITIONAL([HAVE_LIBXSLT], [test "x$with_xslt" = xyes])

dnl Only the tests need these, and they may be installed after configure has run.
PKG_CHECK_MODULES([CUNIT], [cunit], [], [CUNIT_LIBS=-lcunit])
AC_ARG_VAR([PYTHON], [the Python that has pytest, lxml and zeep (default: /usr/bin/python3)])
: "${PYTHON:=/usr/bin/python3}"

AC_ARG_VAR([GENERATED_CFLAGS], [C flags that follow CFLAGS for gSOAP's generated code])

AC_ARG_VAR([EMULATOR], [the command that runs a cross-compiled program, for the tests and the manual pages])

dnl WSND_TRY_FLAG(VARIABLE, FLAG) adds FLAG to VARIABLE if a program builds with it, without a warning.
AC_DEFUN([WSND_TRY_FLAG],
    [wsnd_saved_CFLAGS=$CFLAGS
     CFLAGS="$CFLAGS -Werror $2"
     AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <string.h>])], [$1="$$1 $2"])
     CFLAGS=$wsnd_saved_CFLAGS])

AC_ARG_ENABLE([hardening], [AS_HELP_STRING([--disable-hardening], [leave out the hardening flags])])
AS_IF([test "x$enable_hardening" != xno],
    [WSND_TRY_FLAG([HARDENING_CFLAGS], [-fstack-protector-strong])
     WSND_TRY_FLAG([HARDENING_CFLAGS], [-fstack-clash-protection])
     WSND_TRY_FLAG([HARDENING_CFLAGS], [-fcf-protection])
     WSND_TRY_FLAG([HARDENING_CFLAGS], [-D_FORTIFY_SOURCE=2])
     WSND_TRY_FLAG([HARDENING_CFLAGS], [-fPIE])
     WSND_TRY_FLAG([HARDENING_LDFLAGS], [-fPIE -pie])
     WSND_TRY_FLAG([HARDENING_LDFLAGS], [-z relro -z now -z noexecstack])])
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS])

dnl Code that the training run does not reach is compiled as if there were no profile.
AS_IF([test "x$cross_compiling" = xno],
    [WSND_TRY_FLAG([PROFILE_USE_FLAGS],
        [-fprofile-use -fprofile-correction -fprofile-partial-training -Wno-missing-profile -flto=auto -fno-plt])])
AC_SUBST([PROFILE_USE_FLAGS])
AM_CONDITIONAL([CAN_USE_PROFILE], [test -n "$PROFILE_USE_FLAGS"])

AC_CHECK_PROG([HELP2MAN], [help2man], [help2man])
AS_IF([test "x$cross_compiling" = xyes && test -z "$EMULATOR"], [HELP2MAN=])
AS_IF([test -z "$HELP2MAN"],
    [AC_MSG_WARN([there will be no manual pages: they need help2man, and in a cross build EMULATOR])])
AM_CONDITIONAL([HAVE_HELP2MAN], [test -n "$HELP2MAN"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
