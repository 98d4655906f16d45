"""watch.py pull|push PORT USER PASSWORD: drives onvif-zeep-async as Home Assistant does, until SIGTERM.

Prints a line of JSON for what it learnt of the device, and then one for each event.
"""

import asyncio
import json
import os
import signal
import socket
import sys
from datetime import timedelta

import aiohttp
import onvif
from aiohttp import web

LEASE = timedelta(seconds=600)


def report(reply):
    for holder in reply.NotificationMessage:
        message = holder.Message._value_1
        event = {
            "topic": holder.Topic._value_1,
            "operation": message.PropertyOperation,
            "value": message.Data.SimpleItem[0].Value,
            "source": message.Source.SimpleItem[0].Value,
        }
        print(json.dumps(event), flush=True)


async def describe(camera):
    await camera.update_xaddrs()
    device = await camera.create_devicemgmt_service()
    media = await camera.create_media_service()
    events = await camera.create_events_service()
    assert (await camera.get_capabilities())["Events"]["XAddr"]
    assert (await device.GetSystemDateAndTime()).UTCDateTime.Date.Year
    assert (await device.GetDeviceInformation()).SerialNumber
    assert await device.GetNetworkInterfaces() == []
    assert (await media.GetServiceCapabilities()).SnapshotUri
    assert (await events.GetEventProperties()).TopicSet._value_1
    (profile,) = await media.GetProfiles()
    setup = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
    stream = await media.GetStreamUri({"StreamSetup": setup, "ProfileToken": profile.token})
    return {"encoding": profile.VideoEncoderConfiguration.Encoding, "stream": stream.Uri}


async def pull(manager):
    while True:
        try:
            report(await manager.get_service().PullMessages({"MessageLimit": 100, "Timeout": "PT1M"}))
        except aiohttp.ClientError:
            await asyncio.sleep(0.1)


async def listen(listener, manager):
    async def receive(request):
        report(manager.process(await request.read()))
        return web.Response()

    runner = web.ServerRunner(web.Server(receive))
    await runner.setup()
    await web.SockSite(runner, listener).start()
    try:
        await asyncio.Future()
    finally:
        await runner.cleanup()


async def main(mode, port, user, password):
    camera = onvif.ONVIFCamera(
        "127.0.0.1", int(port), user, password, os.path.dirname(onvif.__file__) + "/wsdl", no_cache=True
    )
    facts = await describe(camera)
    if mode == "pull":
        manager = await camera.create_pullpoint_manager(LEASE, lambda: None)
        work = asyncio.create_task(pull(manager))
    else:
        listener = socket.create_server(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/hook"
        manager = await camera.create_notification_manager(address, LEASE, lambda: None)
        work = asyncio.create_task(listen(listener, manager))
    await manager.set_synchronization_point()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    print(json.dumps(facts), flush=True)
    try:
        await work
    except asyncio.CancelledError:
        await manager.shutdown()
        await camera.close()


asyncio.run(main(*sys.argv[1:]))
