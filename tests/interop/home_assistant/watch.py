"""watch.py FOLDER HTTP_PORT USER PASSWORD MODE:PORT...: runs Home Assistant as a library, until SIGTERM.

It adds each camera through the ONVIF config flow. MODE is "pull" or "webhook". It prints a line of JSON
when a camera has loaded, and for each new state of a sensor or an event. SIGHUP loads the cameras again.
"""

import asyncio
import json
import logging
import signal
import sys
from typing import Any

from homeassistant import auth, bootstrap, config_entries, core, core_config, loader
from homeassistant.const import EVENT_STATE_CHANGED
from homeassistant.helpers import entity_registry
from homeassistant.setup import async_setup_component

LOOPBACK = "127.0.0.1"


def keep_to_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.bind", "socket.connect", "socket.sendto") and arguments[1][0] != LOOPBACK:
        raise RuntimeError(f"{event} to {arguments[1]}: this test stays on {LOOPBACK}")


def report(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


async def start(folder: str, port: int) -> core.HomeAssistant:
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {"internal_url": f"http://{LOOPBACK}:{port}"})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])

    from homeassistant.components.network import util

    util.async_get_source_ip = lambda target_ip: LOOPBACK  # it would ask for routes to outside addresses
    config = {"http": {"server_host": [LOOPBACK], "server_port": port}}
    for component in ("http", "webhook"):
        assert await async_setup_component(hass, component, config), component
    await hass.async_start()
    return hass


async def add_camera(
    hass: core.HomeAssistant, port: int, user: str, password: str
) -> config_entries.ConfigEntry:
    flow = hass.config_entries.flow
    step = await flow.async_init("onvif", context={"source": "user"})
    step = await flow.async_configure(step["flow_id"], {"auto": False})
    answers = {"host": LOOPBACK, "port": port, "username": user, "password": password}
    step = await flow.async_configure(step["flow_id"], answers)
    assert step["type"] == "create_entry", step
    return step["result"]


def is_pulling(entry: config_entries.ConfigEntry) -> bool:
    device = getattr(entry, "runtime_data", None)
    return bool(device) and device.events.pullpoint_manager.state.name == "STARTED"


async def load_again(hass: core.HomeAssistant, awaits_webhook: bool = False) -> None:
    """It pulls too until its webhook has been called, and meanwhile may get an event twice."""
    for entry in hass.config_entries.async_entries("onvif"):
        await hass.config_entries.async_reload(entry.entry_id)
        while awaits_webhook and entry.options["enable_webhooks"] and is_pulling(entry):
            await asyncio.sleep(0.05)
        report(port=entry.data["port"], entry=entry.state.value)


def watch_states(hass: core.HomeAssistant) -> None:
    @core.callback
    def on_state(event: core.Event[Any]) -> None:
        state = event.data["new_state"]
        if not state or state.domain not in ("binary_sensor", "event"):
            return
        registered = entity_registry.async_get(hass).async_get(state.entity_id)
        entry = hass.config_entries.async_get_entry(registered.config_entry_id)
        pulls = is_pulling(entry)
        report(port=entry.data["port"], sensor=registered.original_name, state=state.state, pulls=pulls)

    hass.bus.async_listen(EVENT_STATE_CHANGED, on_state)


async def main(folder: str, http_port: str, user: str, password: str, *cameras: str) -> None:
    hass = await start(folder, int(http_port))
    watch_states(hass)
    for camera in cameras:
        mode, port = camera.split(":")
        entry = await add_camera(hass, int(port), user, password)
        options = dict(entry.options) | {"enable_webhooks": mode == "webhook"}
        hass.config_entries.async_update_entry(entry, options=options)

    ended = asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, ended.set)
    hass.loop.add_signal_handler(signal.SIGHUP, lambda: hass.async_create_task(load_again(hass)))
    await load_again(hass, awaits_webhook=True)
    await ended.wait()
    await hass.async_stop()


if __name__ == "__main__":
    sys.addaudithook(keep_to_loopback)
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(*sys.argv[1:]))
