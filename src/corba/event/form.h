/* The forms in which a supplier gives events and a consumer takes them. */
#pragma once

/* The first three are the standard's ClientType. These numbers are stored with events. */
enum corba_form {
    CORBA_ANY,
    CORBA_STRUCTURED,
    CORBA_SEQUENCE,
    CORBA_TYPED,
    CORBA_FORMS
};
extern const char *const corba_form_names[]; /* ends with NULL */
