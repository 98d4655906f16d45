#include "onvif/camera_mode.h"

#include "base/memory.h"
#include "onvif/camera_state.h"
#include "onvif/status.h"

#include <string.h>

enum {
    MOST_DEAD_PULL_POINTS = 2, /* one alone may have met a reboot */
    CHECKS_PER_PROBE = 30      /* of a camera that has pushed nothing, and has refused a pull point before */
};

static void explain(const struct camera_mode *mode, const char *why)
{
    struct error note;
    error_set(&note, ERROR_UNAVAILABLE, "wsnd %s, since %s", mode->pushed ? "has the camera push" : "pulls",
              why);
    status_explain_mode(mode->camera->status, mode->pushed == mode->camera->push ? NULL : note.text);
}

/* Cameras have no one fault for being full. */
bool camera_mode_says_full(const struct error *refusal)
{
    static const char *const words[] = {"CapabilityViolated", "maximum", "too many", "limit", "exceed"};
    bool is_full = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_full = is_full || strcasestr(refusal->text, words[i]);
    return is_full;
}

bool camera_mode_try_other(struct camera_mode *mode, const struct error *refusal)
{
    if (mode->on_trial || !mode->camera->can_push || (!mode->pushed && camera_mode_says_full(refusal)))
        return false;
    mode->on_trial = true;
    mode->pushed = !mode->pushed;
    return true;
}

void camera_mode_keep(struct camera_mode *mode, const struct error *refusal)
{
    if (!mode->on_trial)
        return;
    struct error why = *refusal;
    mode->on_trial = false;
    mode->pull_refused = mode->pushed;
    error_prefix(&why, "it refused %s: ", mode->pushed ? "a pull point" : "to push");
    explain(mode, why.text);
}

void camera_mode_end_trial(struct camera_mode *mode)
{
    mode->pushed = mode->pushed != mode->on_trial;
    mode->on_trial = false;
}

void camera_mode_explain_refusal(const struct camera_mode *mode, struct error *refusal)
{
    if (camera_mode_says_full(refusal))
        error_prefix(refusal, "the camera has no free subscription; point its other clients at wsnd: ");
    else if (!mode->camera->can_push)
        error_prefix(refusal,
                     "the camera refused a pull point; for it to push, give a listen address that it "
                     "can be told, or public_url: ");
    else
        error_prefix(refusal, "the camera refused to subscribe, and may have no free subscription: ");
}

void camera_mode_note_dead_pull_point(struct camera_mode *mode, const struct error *error)
{
    if (++mode->dead_pull_points < MOST_DEAD_PULL_POINTS || !mode->camera->can_push)
        return;
    mode->pushed = true;
    explain(mode, error->text);
}

bool camera_mode_check_pushes(struct camera_mode *mode)
{
    mode->checks++;
    mode->pushes_arrive = camera_state_has_heard(mode->camera);
    status_await_push(mode->camera->status, !mode->pushes_arrive);
    return mode->pushes_arrive;
}

/* A quiet camera and one whose pushes are lost look alike. Pulling is safe with both, if the camera can. */
bool camera_mode_should_probe(const struct camera_mode *mode)
{
    return mode->checks % CHECKS_PER_PROBE == 0 ||
           (!mode->pull_refused && mode->dead_pull_points < MOST_DEAD_PULL_POINTS);
}

void camera_mode_give_up_pushes(struct camera_mode *mode)
{
    struct error problem;
    error_set(&problem, ERROR_UNAVAILABLE,
              "no push arrived at %s; if the camera had events, check public_url and the firewall",
              mode->camera->port_url);
    status_warn(mode->camera->status, problem.text);
    mode->pushed = false;
    explain(mode, problem.text);
}
