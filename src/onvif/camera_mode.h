/* Whether a camera pushes or is pulled from, and why. On the camera's loop.
 *
 * The mode starts as configured, and changes when the camera refuses it, when pulls never succeed, or when no
 * push arrives. Later sessions start in the mode that was last in use. */
#pragma once

#include "onvif/camera.h"

/* Zero all but the first two. */
struct camera_mode {
    const struct camera *camera;
    bool pushed;
    bool on_trial; /* it is being tried since the other was refused */
    bool pushes_arrive;
    bool pull_refused;
    unsigned dead_pull_points; /* in a row */
    unsigned checks;           /* for a first push, on this subscription */
};

/* Whether a refusal says that the camera has no free subscription. */
bool camera_mode_says_full(const struct error *refusal);

/* Puts the other mode on trial, and returns true; unless that has been done, or cannot help. */
bool camera_mode_try_other(struct camera_mode *mode, const struct error *refusal);

/* These end a trial, if there is one: with the mode that was tried, or with the one before. */
void camera_mode_keep(struct camera_mode *mode, const struct error *refusal);
void camera_mode_end_trial(struct camera_mode *mode);

/* Adds advice to a refusal after which nothing is left to try. */
void camera_mode_explain_refusal(const struct camera_mode *mode, struct error *refusal);

void camera_mode_note_dead_pull_point(struct camera_mode *mode, const struct error *error);

/* Returns whether a push has arrived, and shows that in the status. */
bool camera_mode_check_pushes(struct camera_mode *mode);

/* After a check that found none: whether to ask for a pull point. */
bool camera_mode_should_probe(const struct camera_mode *mode);
void camera_mode_give_up_pushes(struct camera_mode *mode);
