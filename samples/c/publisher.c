/* publisher ENDPOINT PRICE: publishes one quote on m:Quotes/ACME, with nothing but gSOAP. */
#include "soapH.h"

#include "NotificationBrokerBinding.nsmap"

#include <stdbool.h>

#define MARKET "urn:example:market"

/* soap_recv_empty_response() would drop the fault that says why a Notify was refused. */
static bool is_accepted(struct soap *soap)
{
    if (!soap_begin_recv(soap) && !soap_envelope_begin_in(soap) && !soap_recv_header(soap) &&
        !soap_body_begin_in(soap))
        soap_recv_fault(soap, 1);
    return soap->status == 202;
}

int main(int count, char **arguments)
{
    char *end = NULL;
    double price = count == 3 ? strtod(arguments[2], &end) : 0;
    if (price <= 0 || *end) {
        fputs("usage: publisher http://127.0.0.1:8420/wsn PRICE\n", stderr);
        return 2;
    }

    char quote[512];
    snprintf(quote, sizeof quote,
             "<Quote xmlns=\"" MARKET "\"><symbol>ACME</symbol><price>%.2f</price></Quote>", price);
    struct wsnt__TopicExpressionType topic = {"m:Quotes/ACME",
                                              "http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete"};
    struct wsnt__NotificationMessageHolderType message = {.Topic = &topic,
                                                          .Message = &(struct wsnt__MessageType){quote}};
    struct _wsnt__Notify notify = {.__sizeNotificationMessage = 1, .NotificationMessage_ = &message};

    /* gSOAP does not know that the topic's text uses a prefix, so typemap.dat has it declared. */
    struct soap *soap = soap_new1(SOAP_C_UTFSTRING);
    bool failed = soap_send___wsnd__Notify(soap, arguments[1], NULL, &notify) || !is_accepted(soap);
    if (failed)
        soap_print_fault(soap, stderr);
    soap_end(soap);
    soap_free(soap);
    return failed;
}
