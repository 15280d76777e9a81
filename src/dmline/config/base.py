"""What all sections of the settings share."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dmline.errors import ConfigError

Model = TypeVar("Model", bound=BaseModel)

Listed = BeforeValidator(lambda value: [part.strip() for part in value.split(",")] if isinstance(value, str) else value)
Pixel = Annotated[int, Field(ge=0)]
Port = Annotated[int, Field(ge=0, le=65535)]
Device = Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Errors name the key and never repeat the value, which may be a password."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, e['loc'])) or 'settings'}: "
            + ("unknown setting" if e["type"] == "extra_forbidden" else e["msg"].removeprefix("Value error, "))
            for e in error.errors()
        ]
        raise ConfigError("; ".join(problems)) from None
