/* WCF dispatches by SOAPAction, and refuses an empty one. CXF refuses one that its WSDL does not bind, and a
 * Notify only after it has answered 202, so an answer cannot show that naming the action is safe. Hence a
 * call starts in the usual form, and only a fault leads to the other, at once and with the same message.
 *
 * Any fault does that until a form is known to work. From then on only one that speaks of the action does, as
 * when another service has taken the address. A form is known to work once it has been accepted, or has had a
 * fault that is plainly not about the action: one of WS-BaseFaults, the same that the other form got, or any
 * when the other form's did speak of the action.
 *
 * A one-way message comes to name its action only after a fault that speaks of the action. Were any fault
 * enough, a passing one in front of CXF would settle on the form in which every message is dropped. */
#include "soap/action_choice.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/envelope.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FAULT_SIZE = 256 * 1024
};

enum answer {
    ANSWER_SILENT,     /* says nothing of the form: no reply, a login's refusal, a proxy's error page */
    ANSWER_UNDERSTOOD, /* the operation was reached */
    ANSWER_FAULT,
    ANSWER_WRONG_ACTION
};

struct action_refusal {
    enum answer answer;
    char *reason;
    struct http_response response; /* with only its Content-Type among the headers */
    struct http_header content_type;
};

void action_choice_init(struct action_choice *choice, enum soap_action policy, atomic_uchar *memo,
                        bool usually_named, bool one_way)
{
    *choice = (struct action_choice){
        .named = policy == SOAP_ACTION_SEND, .usually_named = usually_named, .one_way = one_way};
    if (policy != SOAP_ACTION_AUTO)
        return;
    choice->memo = memo;
    choice->named = usually_named != (memo && *memo == ACTION_FORM_OTHER);
}

void action_choice_fini(struct action_choice *choice)
{
    struct action_refusal *refusal = choice->refusal;
    if (!refusal)
        return;
    free(refusal->reason);
    free((char *)refusal->response.body);
    free((char *)refusal->content_type.value);
    free(refusal);
    choice->refusal = NULL;
}

/* "Action ''", "ActionNotSupported" and "SOAPAction" do, and "transaction" does not. */
static bool speaks_of_action(const char *text)
{
    for (const char *word = text; (word = strcasestr(word, "action")); word++)
        if (word == text || !isalpha((unsigned char)word[-1]))
            return true;
    return strcasestr(text, "SOAPAction") != NULL;
}

static const char *content_type_of(const struct http_response *response)
{
    return http_header_find(response->headers, response->header_count, "Content-Type");
}

/* A fault's code and reason go into `reason`, for free(). */
static enum answer classify(const struct http_response *response, char **reason)
{
    if (response->status / 100 == 2)
        return ANSWER_UNDERSTOOD;
    if (response->status != 400 && response->status != 500)
        return ANSWER_SILENT;

    const struct xml_scan_options options = {.content_type = content_type_of(response)};
    struct envelope envelope = {0};
    struct envelope_fault fault;
    struct error error;
    enum answer answer = ANSWER_SILENT;
    if (response->body_size <= MAX_FAULT_SIZE &&
        envelope_read(&envelope, response->body, response->body_size, &options, MAX_FAULT_SIZE, &error) &&
        envelope_read_fault(&envelope, &fault)) {
        *reason = text_format("%s %s", fault.code, fault.reason);
        answer = xml_child(fault.detail, NULL, "Timestamp") ? ANSWER_UNDERSTOOD
                 : speaks_of_action(*reason)                ? ANSWER_WRONG_ACTION
                                                            : ANSWER_FAULT;
    }
    envelope_fini(&envelope);
    return answer;
}

static void remember(const struct action_choice *choice, bool named)
{
    *choice->memo = named == choice->usually_named ? ACTION_FORM_USUAL : ACTION_FORM_OTHER;
}

static void keep_refusal(struct action_choice *choice, const struct http_response *response,
                         enum answer answer, const char *reason)
{
    struct action_refusal *refusal = memory_new(sizeof *refusal);
    *refusal = (struct action_refusal){answer,
                                       text_duplicate(reason),
                                       *response,
                                       {"Content-Type", text_duplicate(content_type_of(response))}};
    refusal->response.body = memory_copy(response->body, response->body_size);
    refusal->response.headers = &refusal->content_type;
    refusal->response.header_count = refusal->content_type.value != NULL;
    choice->refusal = refusal;
}

/* Learns from two answers to the same message, and returns the one that says more of the message. */
static const struct http_response *compare(const struct action_choice *choice,
                                           const struct http_response *second, enum answer answer,
                                           const char *reason)
{
    const struct action_refusal *first = choice->refusal;
    if (answer == ANSWER_FAULT && first->answer == ANSWER_WRONG_ACTION)
        remember(choice, choice->named);
    else if (first->answer == ANSWER_FAULT &&
             (answer == ANSWER_WRONG_ACTION || text_equal(reason, first->reason)))
        remember(choice, !choice->named);
    return answer == ANSWER_WRONG_ACTION ? &first->response : second;
}

static bool may_guess(const struct action_choice *choice)
{
    return *choice->memo == ACTION_FORM_UNKNOWN && (choice->named || !choice->one_way);
}

const struct http_response *action_choice_judge(struct action_choice *choice,
                                                const struct http_response *response)
{
    if (!choice->memo)
        return response;

    char *reason = NULL;
    enum answer answer = classify(response, &reason);
    if (answer == ANSWER_UNDERSTOOD) {
        remember(choice, choice->named);
    } else if (choice->refusal) {
        response = compare(choice, response, answer, reason);
    } else if (answer == ANSWER_WRONG_ACTION || (answer == ANSWER_FAULT && may_guess(choice))) {
        keep_refusal(choice, response, answer, reason);
        choice->named = !choice->named;
        response = NULL;
    }
    free(reason);
    return response;
}
