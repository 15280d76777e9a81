"""Failures that the user can mend. The command line shows each as one line."""


class DmlineError(Exception):
    """The base of every error that dmline raises on purpose."""


class InputError(DmlineError, ValueError):
    """An image, video or array that cannot be used."""


class ConfigError(DmlineError, ValueError):
    """A setting that is unknown or out of range."""


class BusError(DmlineError):
    """Redis cannot be reached, or refuses us."""


class JournalError(DmlineError):
    """The journal cannot be opened or written."""
