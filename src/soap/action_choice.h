/* Whether one call names its action in HTTP too: the SoapAction policy. It does no input or output.
 *
 *   action_choice_init(&choice, policy, memo, usually_named, one_way);
 *   ...send the request, with its action in HTTP if choice.named...
 *   response = action_choice_judge(&choice, response);   NULL: send it again, as choice.named now says
 *   action_choice_fini(&choice); */
#pragma once

#include "core/qos.h"
#include "net/http/client.h"

#include <stdatomic.h>

/* What Auto has learnt of one peer. Its memo is an atomic_uchar, which calls on any thread may share. */
enum action_form {
    ACTION_FORM_UNKNOWN,
    ACTION_FORM_USUAL,
    ACTION_FORM_OTHER
};

struct action_refusal;

struct action_choice {
    bool named;

    /* Its own. */
    bool usually_named;
    bool one_way;
    atomic_uchar *memo;             /* NULL if there is nothing to find out */
    struct action_refusal *refusal; /* of the first try, during the second */
};

/* `memo` must outlive the choice. With none, Auto is the usual form and no other. */
void action_choice_init(struct action_choice *choice, enum soap_action policy, atomic_uchar *memo,
                        bool usually_named, bool one_way);

/* Accepts a zeroed one. */
void action_choice_fini(struct action_choice *choice);

/* The response that stands for the call, which may be a copy of the first and then lives until the fini.
 * NULL, at most once, if the other form is to be tried. */
const struct http_response *action_choice_judge(struct action_choice *choice,
                                                const struct http_response *response);
