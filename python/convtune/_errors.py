"""The package's exceptions."""


class Error(RuntimeError):
    """The base of all the others. Raised itself when a call into CUDA fails."""


class InputError(Error, ValueError):
    """A bad argument, array or file."""


class MachineError(Error):
    """The machine lacks something: a GPU, a driver, a library or memory."""


class NoPlanError(Error):
    """Nothing runs this problem under the limits given."""


def from_status(status: int, message: bytes) -> Error:
    """The exception for a status of convtune.h."""
    kinds = {1: InputError, 2: InputError, 3: MachineError, 4: MachineError} | dict.fromkeys([5, 6, 7], NoPlanError)
    return kinds.get(status, Error)(message.decode(errors="replace"))
