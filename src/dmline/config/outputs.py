"""Where events go, and where triggers come from."""

import re
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from dmline.config.base import Port, Section

TEMPLATE_FIELDS = ("text", "hex", "verdict", "trigger", "camera", "id", "grade")


class RedisOutput(Section):
    kind: Literal["redis"] = Field(description="Adds each event to a Redis stream, in the field `event`.")
    url: SecretStr = Field(description="The Redis URL.")
    stream: str = Field("dmline:events", description="The stream's key.")
    keep: int = Field(1_000_000, ge=1, description="About how many entries the stream keeps.")


class WebhookOutput(Section):
    kind: Literal["webhook"] = Field(description="POSTs each event as JSON, until the answer is 2xx.")
    url: SecretStr = Field(description="An http or https URL.")
    token: SecretStr | None = Field(None, description="Sent as a bearer token.")

    @model_validator(mode="after")
    def _url_is_http(self) -> Self:
        if not re.fullmatch(
            r"https?://([^/@\s]*@)?([\w.-]+|\[[\w:]+])(:[0-9]{1,5})?([/?]\S*)?", self.url.get_secret_value()
        ):
            raise ValueError("url is not an http or https URL; in a password, write / and @ as %2F and %40")
        return self


class MqttOutput(Section):
    kind: Literal["mqtt"] = Field(description="Publishes each event as JSON at QoS 1.")
    host: str = Field("127.0.0.1", description="The broker.")
    port: Port = Field(1883, description="The broker's port.")
    username: str | None = Field(None, description="The user name.")
    password: SecretStr | None = Field(None, description="The password.")
    tls: bool = Field(False, description="Use TLS, checked against the system's certificates.")
    topic: str = Field("dmline/{camera}/events", pattern=r"^[^#+]+$", description="`{camera}` stands for its name.")
    trigger_topic: str | None = Field(None, description="Any message here is a trigger, unless it is retained.")


class ControllerOutput(Section):
    host: str = Field("127.0.0.1", description="The address to listen on, or for `tcp_client` to connect to.")
    port: Port = Field(description="The port.")
    stale_s: float = Field(2.0, gt=0, description="A result older than this is withheld.")


class TcpOutput(ControllerOutput):
    kind: Literal["tcp_server", "tcp_client"] = Field(description="Sends one text frame for each verdict.")
    template: str = Field("{text}", description=f"Fields: {', '.join(f'`{{{name}}}`' for name in TEMPLATE_FIELDS)}.")
    prefix: str = Field("", description="Starts each frame.")
    suffix: str = Field("\r\n", min_length=1, description="Ends each frame, and each command.")
    separator: str = Field(",", min_length=1, description="Stands between several codes.")
    no_read: str = Field("NOREAD", min_length=1, description="`{text}` for a no-read. Other failures give their name.")
    heartbeat: str = Field("HEARTBEAT", min_length=1, description="The frame sent on an idle link.")
    heartbeat_s: float | None = Field(None, gt=0, description="How often. Unset: never.")
    trigger: str | None = Field(None, min_length=1, description="The command that is a trigger.")

    @model_validator(mode="after")
    def _template_is_known(self) -> Self:
        for _, name, spec, conversion in Formatter().parse(self.template):
            if name is not None and (name not in TEMPLATE_FIELDS or spec or conversion):
                raise ValueError(f"the template's field {name!r} is not a plain one of {', '.join(TEMPLATE_FIELDS)}")
        if "%" in self.prefix + self.suffix + self.separator or any(
            mark and not mark.strip("0123456789ABCDEF") for mark in (self.prefix, self.suffix, self.separator)
        ):
            raise ValueError("prefix, suffix and separator may not hold % or be only hex digits, which escapes use")
        return self


class ModbusOutput(ControllerOutput):
    kind: Literal["modbus"] = Field(description="Serves the latest verdict in Modbus TCP registers.")
    trigger: bool = Field(False, description="Writing 1 to coil 0 is a trigger.")


Output = Annotated[RedisOutput | WebhookOutput | MqttOutput | TcpOutput | ModbusOutput, Field(discriminator="kind")]


def takes_triggers(output: Output) -> bool:
    return bool(getattr(output, "trigger", None) or getattr(output, "trigger_topic", None))
