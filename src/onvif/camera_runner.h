/* One running camera: its subscription, its publisher, its status and its port, from their making to their
 * end. Unless it says otherwise, a call is for loop 0, or for the main thread while the loops stand still. */
#pragma once

#include "onvif/camera.h"

struct camera_runner;

/* Copies `definition`, and binds its port. If that fails it runs without, and `port_problem` says why. */
struct camera_runner *camera_runner_new(const struct camera *definition, const struct module_wiring *wiring,
                                        struct loop *loop, struct namespaces *assumed);

/* Once it has retired, or the loops stand still. */
void camera_runner_free(struct camera_runner *runner);

const struct camera *camera_runner_camera(const struct camera_runner *runner); /* any thread */

void camera_runner_start(struct camera_runner *runner);

/* Has it look again at which node drives it. With `retry` it also forgets its troubles, and tries at once. */
void camera_runner_review(struct camera_runner *runner, bool retry);

/* False if its port could not be bound, or would now let anybody in. */
bool camera_runner_port_is_sound(const struct camera_runner *runner);

/* Closes the port, unsubscribes, and waits for all that is under way; then posts `retired` to loop 0, which
 * is the only further call that it gets. With `for_good` it first ends the detections that are on. */
void camera_runner_retire(struct camera_runner *runner, bool for_good, struct task *retired);

/* For shutdown, on the camera's own loop, and in any state. The first unsubscribes, and returns whether that
 * is done; call it until it is. After the second it starts nothing more. */
bool camera_runner_leave(struct camera_runner *runner);
void camera_runner_halt(struct camera_runner *runner);
