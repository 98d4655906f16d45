#include "onvif/camera_lease.h"

#include "base/memory.h"

enum {
    SHORTEST_RENEWAL = 500
};

static int64_t camera_time(const struct camera_lease *lease)
{
    return clock_wall(lease->camera->wiring->clock) + *lease->offset;
}

/* In whole seconds, since not every camera reads a fraction. */
char *camera_lease_text(const struct camera_lease *lease, char text[XSD_TIME_SIZE])
{
    int64_t end = camera_time(lease) + lease->camera->lease + 999;
    return lease->absolute ? xsd_format_time(text, end - end % 1000)
                           : xsd_format_duration(text, lease->camera->lease / 1000 * 1000);
}

bool camera_lease_try_other_form(struct camera_lease *lease, const struct client_reply *reply)
{
    bool again = !lease->tried_both && camera_client_refused(reply);
    if (again || lease->tried_both)
        lease->absolute = !lease->absolute;
    lease->tried_both = again;
    return again;
}

static void note_grant(struct camera_lease *lease, const struct client_reply *reply)
{
    int64_t asked = lease->camera->lease;
    int64_t granted = client_read_lease(reply, camera_time(lease), asked);
    if (granted <= 0 || granted > asked)
        granted = asked;
    if (granted < asked / 2)
        lease->absolute = true;
    lease->tried_both = false;
    lease->interval = granted / 2 > SHORTEST_RENEWAL ? granted / 2 : SHORTEST_RENEWAL;
    timer_start(lease->camera->loop, &lease->timer, lease->interval);
}

static struct client_call *send_renew(struct camera_call *call, const struct client_request *request)
{
    char text[XSD_TIME_SIZE];
    return client_renew(request, camera_lease_text(CONTAINER_OF(call, struct camera_lease, call), text));
}

/* A pull point may have no Renew, and live by its pulls. Where it has one, a failure tells of a power cut
 * sooner than the pull does, which then just hangs. */
static void on_renewed(struct camera_call *call, struct client_reply *reply)
{
    struct camera_lease *lease = CONTAINER_OF(call, struct camera_lease, call);
    if (reply->outcome == CLIENT_SUCCESS) {
        lease->has_renewed = true;
        note_grant(lease, reply);
        lease->renewed(lease);
    } else if (camera_lease_try_other_form(lease, reply)) {
        camera_call_start(call);
    } else if (lease->is_vital || (lease->has_renewed && reply->outcome != CLIENT_FAILED)) {
        error_prefix(&reply->error, "the subscription could not be renewed: ");
        lease->failed(lease, &reply->error);
    } else {
        timer_start(call->loop, &lease->timer, lease->interval / 2);
    }
}

static void on_due(struct timer *timer)
{
    struct camera_lease *lease = CONTAINER_OF(timer, struct camera_lease, timer);
    lease->call = (struct camera_call){.camera = lease->camera,
                                       .loop = lease->camera->loop,
                                       .to = lease->subscription,
                                       .offset = *lease->offset,
                                       .subscribed = lease->is_vital || lease->has_renewed,
                                       .send = send_renew,
                                       .done = on_renewed};
    camera_call_start(&lease->call);
}

void camera_lease_start(struct camera_lease *lease, const struct client_reply *reply, bool is_vital)
{
    lease->timer.fire = on_due;
    lease->is_vital = is_vital;
    lease->has_renewed = false;
    note_grant(lease, reply);
}

void camera_lease_cancel(struct camera_lease *lease)
{
    camera_call_cancel(&lease->call);
    timer_stop(lease->camera->loop, &lease->timer);
}
