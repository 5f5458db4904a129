"""The exceptions and the warning that planreg raises."""


class Error(Exception):
    """Any failure of planreg. `code` is the library's name for it, such as "damaged"."""

    code = ""


class InvalidArgumentError(Error, ValueError):
    """Malformed input, or input that planreg does not support or that is past a limit."""


class NotFoundError(Error, LookupError):
    """There is no such kernel, pin or device."""


class NothingFitsError(Error, LookupError):
    """No kernel can serve the problem. The message says what rules them out."""


class RegistryError(Error, OSError):
    """The file cannot be read or written, is no registry, is damaged or is too new."""


class MissingRegistryError(RegistryError, FileNotFoundError):
    """There is no such file."""


class DeviceError(Error, RuntimeError):
    """A call to the GPU's driver failed."""


class NotTunedError(Error, LookupError):
    """Strict serving met a launch that the file was not tuned for."""


class UnsupportedTritonError(Error, RuntimeError):
    """This Triton's autotuner is not one that planreg knows."""


class PlanregWarning(UserWarning):
    """Something was passed over, and the work went on without it."""


_CLASSES: dict[str, type[Error]] = {
    "invalid argument": InvalidArgumentError,
    "unsupported": InvalidArgumentError,
    "limit exceeded": InvalidArgumentError,
    "not found": NotFoundError,
    "unknown device": NotFoundError,
    "nothing fits": NothingFitsError,
    "device error": DeviceError,
}


def from_status(code: str, message: str, is_about_file: bool) -> Error:
    """The exception for a status of the library. The extension calls this."""
    if is_about_file:
        error: Error = (MissingRegistryError if code == "not found" else RegistryError)(message)
    else:
        error = _CLASSES.get(code, Error)(message)
    error.code = code
    return error
