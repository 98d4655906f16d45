#include "soap/gsoap.h"

#include "base/memory.h"
#include "base/text.h"
#include "soapH.h"
#include "xml/instructions.h"

#include <assert.h>
#include <pthread.h>

enum {
    FIXED_PREFIXES = 4
};

struct context {
    struct soap soap;
    struct SOAP_ENV__Header header;
    struct Namespace table[FIXED_PREFIXES + GSOAP_MAX_PREFIXES + 1];
    struct buffer *output;
    bool busy;
};

struct contexts {
    struct context writer;
    struct context dispatcher;
};

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;

static struct context *context_of(struct soap *soap)
{
    return CONTAINER_OF(soap, struct context, soap);
}

static int send_to_memory(struct soap *soap, const char *data, size_t size)
{
    struct buffer *output = context_of(soap)->output;
    if (output)
        buffer_append(output, data, size);
    return SOAP_OK;
}

static size_t receive_nothing(struct soap *soap, char *target,
                              size_t capacity) // NOLINT(*-non-const-parameter)
{
    (void)soap, (void)target, (void)capacity;
    return 0;
}

static int connect_to_nothing(struct soap *soap, const char *endpoint, const char *host, int port)
{
    (void)soap, (void)endpoint, (void)host, (void)port;
    return SOAP_OK;
}

static void context_init(struct context *context)
{
    struct soap *soap = &context->soap;
    soap_init1(soap, SOAP_C_UTFSTRING | SOAP_XML_TREE | SOAP_XML_NOTYPE | SOAP_ENC_PLAIN | SOAP_IO_BUFFER);
    soap->fsend = send_to_memory;
    soap->frecv = receive_nothing;
    soap->fconnect = connect_to_nothing;
    soap->encodingStyle = NULL;
}

static void contexts_free(void *value)
{
    struct contexts *contexts = value;
    soap_done(&contexts->writer.soap);
    soap_done(&contexts->dispatcher.soap);
    free(contexts);
}

static void create_key(void)
{
    if (pthread_key_create(&key, contexts_free) != 0)
        abort();
}

static struct contexts *thread_contexts(void)
{
    pthread_once(&key_once, create_key);
    struct contexts *contexts = pthread_getspecific(key);
    if (!contexts) {
        contexts = memory_new(sizeof *contexts);
        context_init(&contexts->writer);
        context_init(&contexts->dispatcher);
        pthread_setspecific(key, contexts);
    }
    return contexts;
}

static struct soap *begin(struct context *context, const struct gsoap_form *form)
{
    assert(!context->busy && form->prefix_count <= GSOAP_MAX_PREFIXES);
    context->busy = true;

    /* gSOAP wants the encoding's row second; with no URI it is never declared. */
    struct Namespace *row = context->table;
    *row++ = (struct Namespace){.id = "SOAP-ENV", .ns = envelope_versions[form->envelope].uri};
    *row++ = (struct Namespace){.id = "SOAP-ENC"};
    *row++ = (struct Namespace){.id = "xsi", .ns = "http://www.w3.org/2001/XMLSchema-instance"};
    *row++ = (struct Namespace){.id = "wsa", .ns = addressing_versions[form->addressing].uri};
    for (size_t i = 0; i < form->prefix_count; i++)
        *row++ = (struct Namespace){.id = form->prefixes[i].prefix, .ns = form->prefixes[i].uri};
    *row = (struct Namespace){0};

    struct soap *soap = &context->soap;
    soap->error = SOAP_OK;
    soap->version = form->envelope == ENVELOPE_1_1 ? 1 : 2;
    soap_set_namespaces(soap, context->table);
    return soap;
}

/* soap_end() would also sweep two large hash tables, which is most of the cost of a small message.
 * A literal message leaves them empty. */
static void end(struct soap *soap)
{
    soap->header = NULL;
    soap->fault = NULL;
    soap_dealloc(soap, NULL);
    struct context *context = context_of(soap);
    context->output = NULL;
    context->busy = false;
}

struct soap *gsoap_begin_write(struct buffer *output, const struct gsoap_form *form,
                               const struct gsoap_headers *headers)
{
    struct context *context = &thread_contexts()->writer;
    struct soap *soap = begin(context, form);
    context->output = output;
    soap_begin_send(soap);
    if (headers) {
        context->header = (struct SOAP_ENV__Header){
            .wsa__Action = gsoap_text(headers->action),
            .wsa__MessageID = gsoap_text(headers->message_id),
            .wsa__RelatesTo = gsoap_text(headers->relates_to),
            .wsa__To = gsoap_text(headers->to),
            .__any = gsoap_text(headers->others),
        };
        soap->header = &context->header;
    }
    return soap;
}

void gsoap_end_write(struct soap *soap)
{
    soap_flush(soap);
    xml_remove_instructions(context_of(soap)->output, 0);
    end(soap);
}

struct soap *gsoap_begin_fragment(struct buffer *output, const struct gsoap_form *form)
{
    struct soap *soap = gsoap_begin_write(output, form, NULL);
    soap->ns = 2; /* gSOAP's mark for "the prolog and the declarations are out" */
    return soap;
}

struct soap *gsoap_begin_body(struct buffer *output, const struct gsoap_form *form,
                              const struct gsoap_headers *headers)
{
    struct soap *soap = gsoap_begin_write(output, form, headers);
    soap_envelope_begin_out(soap);
    soap_putheader(soap);
    soap_body_begin_out(soap);
    return soap;
}

void gsoap_end_body(struct soap *soap)
{
    soap_body_end_out(soap);
    soap_envelope_end_out(soap);
    gsoap_end_write(soap);
}

/* The context is left as gSOAP's parser would leave it after an empty element of that name. With no SOAP
 * version, the skeleton looks for no end of a Body or an Envelope after it. */
bool gsoap_dispatch(const struct gsoap_form *form, const struct namespace_binding *family, const char *name,
                    void *user)
{
    struct soap *soap = begin(&thread_contexts()->dispatcher, form);
    soap_push_namespace(soap, family->prefix, family->uri);
    char *local = stpcpy(stpcpy(soap->tag, family->prefix), ":");
    text_copy(local, sizeof soap->tag - (size_t)(local - soap->tag), name);
    soap->peeked = 1;
    soap->body = 0;
    soap->version = 0;
    soap->user = user;
    bool taken = soap_serve_request(soap) == SOAP_STOP;
    soap_pop_namespace(soap);
    end(soap);
    return taken;
}

int gsoap_end_receive(struct soap *soap)
{
    (void)soap;
    return SOAP_OK;
}
