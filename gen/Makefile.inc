# To add a service: list its files in WSDL_FILES, the one with its bindings in WSDL_SERVICES,
# and give its namespaces a prefix in typemap.dat.
WSDL_SERVICES = wsnd.wsdl eventing.wsdl onvif.wsdl
WSDL_FILES = \
	wsdl/addressing.xsd \
	wsdl/base-faults.xsd \
	wsdl/base-notification.wsdl wsdl/base-notification.xsd \
	wsdl/brokered-notification.wsdl wsdl/brokered-notification.xsd \
	wsdl/consumer.wsdl \
	wsdl/event.xsd \
	wsdl/eventing.wsdl wsdl/eventing.xsd \
	wsdl/federation.xsd \
	wsdl/filter.xsd \
	wsdl/onvif.wsdl wsdl/onvif-device.xsd wsdl/onvif-events.xsd wsdl/onvif-media.xsd wsdl/onvif-types.xsd \
	wsdl/properties.xsd \
	wsdl/qos.xsd \
	wsdl/resource-lifetime.wsdl wsdl/resource-lifetime.xsd \
	wsdl/resource-properties.wsdl wsdl/resource-properties.xsd \
	wsdl/resource.wsdl wsdl/resource.xsd \
	wsdl/system.xsd \
	wsdl/topics.xsd \
	wsdl/wsnd.wsdl

GENERATED = gen/soapStub.h gen/soapH.h gen/soapC.c gen/soapClient.c gen/soapServer.c

gen/stamp: $(WSDL_FILES) gen/typemap.dat gen/generate
	$(AM_V_GEN)$(srcdir)/gen/generate $(srcdir) gen $(WSDL_SERVICES) && touch $@

$(GENERATED): gen/stamp
	@test -f $@ || $(srcdir)/gen/generate $(srcdir) gen $(WSDL_SERVICES)

# In a rule for a C file: $(EMBED) TABLE $(srcdir) FILE... $(EMBED_END)
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(srcdir)/gen/embed
EMBED_END = >$@.new && mv $@.new $@

gen/embedded_wsdl.c: $(WSDL_FILES) gen/embed
	$(EMBED) embedded_wsdl $(srcdir) $(WSDL_FILES) $(EMBED_END)

# Generated code is compiled without our warnings. It calls the operations in src/, and they call it,
# so its objects join the same archive.
EXTRA_LIBRARIES = libgenerated.a
nodist_libgenerated_a_SOURCES = gen/soapC.c gen/soapClient.c gen/soapServer.c gen/embedded_wsdl.c
libgenerated_a_CFLAGS = -w -Dsoap_end_recv=gsoap_end_receive
libwsnd_a_LIBADD = $(libgenerated_a_OBJECTS)
libwsnd_a_SOURCES += src/base/embedded.h

# BUILT_SOURCES does not cover `make wsnd`.
$(libgenerated_a_OBJECTS) $(libwsnd_a_OBJECTS) $(unit_tests_OBJECTS) $(wsnd_OBJECTS) $(wsnctl_OBJECTS): | $(GENERATED)

BUILT_SOURCES += $(GENERATED)
CLEANFILES += $(GENERATED) gen/stamp gen/embedded_wsdl.c gen/work/*
EXTRA_DIST += $(WSDL_FILES) gen/embed gen/generate gen/typemap.dat
