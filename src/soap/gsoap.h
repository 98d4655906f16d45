/* Runs gSOAP's generated code on memory, so that it never touches a socket.
 *
 * Each thread has one context for writing and one for dispatching, freed when the thread ends. Between a
 * begin and its end the thread must not begin another of the same kind. Generated code escapes a `char *`
 * member, and copies an `__any` member as it is: that is where captured XML goes. */
#pragma once

#include "soap/versions.h"
#include "xml/tree.h"

struct soap;

/* Generated code spells names with the prefixes of gen/typemap.dat. This says what they stand for in one
 * message, which lets one set of functions serve several versions of a standard. SOAP-ENV, wsa and xsi are
 * always bound, and no default namespace ever is. */
struct gsoap_form {
    enum envelope_version envelope;
    enum addressing_version addressing;
    const struct namespace_binding *prefixes;
    size_t prefix_count; /* at most GSOAP_MAX_PREFIXES */
};

enum {
    GSOAP_MAX_PREFIXES = 16
};

/* Each may be NULL. */
struct gsoap_headers {
    const char *action;
    const char *message_id;
    const char *relates_to;
    const char *to;
    const char *others; /* XML, such as a reference's `headers` */
};

/* Returns a context that appends to `output`. Give it to a stub, as in
 * soap_send___wsnd__Notify(soap, "", "", &notify). `headers` may be NULL. */
struct soap *gsoap_begin_write(struct buffer *output, const struct gsoap_form *form,
                               const struct gsoap_headers *headers);

/* Also takes every processing instruction out of `output`, since SOAP forbids them. */
void gsoap_end_write(struct soap *soap);

/* For soap_out_...(): an element with no declarations, to go inside an envelope of the same form.
 * End it with gsoap_end_write(). */
struct soap *gsoap_begin_fragment(struct buffer *output, const struct gsoap_form *form);

/* For soap_out_...(): already inside the Body of an envelope, which the end closes. */
struct soap *gsoap_begin_body(struct buffer *output, const struct gsoap_form *form,
                              const struct gsoap_headers *headers);
void gsoap_end_body(struct soap *soap);

/* Has the generated skeleton call the function of the operation `name` in one of the form's namespaces, with
 * an empty request and `user` in its context. Returns whether there is one, and it returned SOAP_STOP. */
bool gsoap_dispatch(const struct gsoap_form *form, const struct namespace_binding *family, const char *name,
                    void *user);

/* The generated code is compiled to call this in place of soap_end_recv(), which sweeps a large table for
 * references in what was read. Nothing is read here. */
int gsoap_end_receive(struct soap *soap);

/* Generated structs have no const members; their serialisers only read. */
static inline char *gsoap_text(const char *text)
{
    return (char *)text;
}
