"""discover.py FOLDER MQTT_PORT: runs Home Assistant as a library, with only an MQTT broker, until SIGTERM.

It prints a line of JSON for each new state of an entity; the state is null when the entity has gone.
SIGHUP starts its MQTT integration again.
"""

import asyncio
import functools
import logging
import signal
import sys
from pathlib import Path
from typing import Any

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.const import EVENT_STATE_CHANGED
from homeassistant.helpers import device_registry, entity_registry
from paho.mqtt.client import Client
from watch import LOOPBACK, keep_to_loopback, report


async def start(folder: str) -> core.HomeAssistant:
    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(("http", "file_upload"))  # only its web pages need them
    await hass.async_start()
    return hass


async def add_broker(hass: core.HomeAssistant, port: int) -> config_entries.ConfigEntry:
    Client.connect = functools.partialmethod(Client.connect, bind_address=LOOPBACK)  # not every address
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": LOOPBACK, "port": port, "protocol": "5"},
        options={},
        source="user",
        version=2,
        minor_version=1,
        unique_id=None,
        discovery_keys={},
        subentries_data=(),
    )
    await hass.config_entries.async_add(entry)
    return entry


def describe_device(hass: core.HomeAssistant, entity_id: str) -> str | None:
    registered = entity_registry.async_get(hass).async_get(entity_id)
    device = registered and device_registry.async_get(hass).async_get(registered.device_id)
    return f"{device.name} {device.manufacturer} {device.model}" if device else None


def watch_states(hass: core.HomeAssistant) -> None:
    @core.callback
    def on_state(event: core.Event[Any]) -> None:
        entity_id, state = event.data["entity_id"], event.data["new_state"]
        attributes = state.attributes if state else {}
        report(
            entity=entity_id,
            state=state and state.state,
            name=attributes.get("friendly_name"),
            device_class=attributes.get("device_class"),
            data=attributes.get("Data"),
            device=describe_device(hass, entity_id),
        )

    hass.bus.async_listen(EVENT_STATE_CHANGED, on_state)


async def main(folder: str, port: str) -> None:
    hass = await start(folder)
    watch_states(hass)
    entry = await add_broker(hass, int(port))
    ended = asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, ended.set)
    hass.loop.add_signal_handler(signal.SIGHUP, hass.config_entries.async_schedule_reload, entry.entry_id)
    await ended.wait()
    await hass.async_stop()


if __name__ == "__main__":
    sys.addaudithook(keep_to_loopback)
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(*sys.argv[1:]))
