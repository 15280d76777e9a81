"""Writes the tables of docs/config.md from the settings themselves. A test fails when they are out of date."""

import json
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from dmline.config import outputs
from dmline.config.rules import Grid
from dmline.config.station import Config

PAGE = Path(__file__).parent.parent / "docs" / "config.md"
MARK = "<!-- Below here, scripts/config_reference.py writes. -->\n"


def tables(title, model):
    lines, sections = [f"\n### {title}\n", "| key | default | meaning |", "| --- | --- | --- |"], []
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            sections += tables(f"`[{name}]`", type(field.default))
            continue
        if name == "kind":
            default = " or ".join(f'`"{kind}"`' for kind in get_args(field.annotation))
        else:
            default = (
                "required"
                if field.is_required()
                else "unset"
                if field.default is None
                else f"`{json.dumps(field.default)}`"
            )
        assert field.description, f"{name} needs a description"
        lines.append(f"| `{name}` | {default} | {field.description} |")
    return lines + sections


def page():
    lines = tables("Top level", Config) + tables("`[rules.grid]`", Grid)
    for model in get_args(get_args(outputs.Output)[0]):
        lines += tables(f"`[outputs.NAME]`: {model.__name__.removesuffix('Output').lower()}", model)
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
