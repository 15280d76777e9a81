"""Every setting, as one pydantic tree that refuses unknown keys. docs/config.md is generated from it."""
