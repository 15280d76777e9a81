"""Attaches the configured outputs to a station. Each protocol's library is imported only if it is used."""

from collections.abc import Callable
from contextlib import ExitStack

from dmline.config.outputs import ModbusOutput, MqttOutput, RedisOutput, TcpOutput, WebhookOutput
from dmline.config.station import StationConfig
from dmline.outputs.controllers import Controllers, Link
from dmline.outputs.relay import Recorder, Relay
from dmline.station.journal import Journal
from dmline.station.publisher import Publisher
from dmline.station.triggers import Desk


def attach_outputs(
    stack: ExitStack,
    config: StationConfig,
    journal: Journal,
    publisher: Publisher,
    desk: Desk | None,
    ready: Callable[[], bool],
) -> None:
    def trigger() -> int:
        assert desk, "the settings allow no trigger input without a window"
        return desk.trigger()

    recorders: dict[str, Recorder] = {}
    links: dict[str, Link] = {}
    for name, output in config.outputs.items():
        match output:
            case RedisOutput():
                from dmline.outputs.stream import StreamRecorder

                recorders[name] = StreamRecorder(output)
            case WebhookOutput():
                from dmline.outputs.webhook import WebhookRecorder

                recorders[name] = WebhookRecorder(output)
            case MqttOutput():
                from dmline.outputs.mqtt import MqttRecorder

                recorders[name] = MqttRecorder(output, config.camera, trigger)
            case TcpOutput():
                from dmline.outputs.tcp import TcpLink

                links[name] = TcpLink(output, trigger)
            case ModbusOutput():
                from dmline.outputs.modbus import ModbusLink

                links[name] = ModbusLink(output, trigger, lambda: desk.number if desk else 0, ready)

    relays = [Relay(config.camera, name, recorder, journal) for name, recorder in recorders.items()]
    publisher.delivered = lambda: min((relay.sequence for relay in relays), default=journal.latest)
    for relay in relays:
        publisher.listeners.append(relay.wake)
        stack.enter_context(relay.running())
    if links:
        controllers = Controllers(config.camera, links)
        publisher.listeners.insert(0, controllers.offer)
        stack.enter_context(controllers.running())
