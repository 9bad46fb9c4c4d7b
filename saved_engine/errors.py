"""Failures that a user can mend. They are shown as one message, without a traceback."""

import errno


class InputError(ValueError):
    """Something given to SAVED cannot be used. The message names the cause and the fix."""


class DamagedError(InputError):
    """A stored folder is incomplete or no longer matches its checksums."""


class InputWarning(UserWarning):
    """Something given to SAVED looks wrong, and the work goes on."""


def explain(error: InputError | OSError | MemoryError) -> str:
    """The message for a failure that is no bug of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Memory ran out. Free some, or use a sample of the data, as with --max-rows 50000."
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{place}. Free some space and try again; stored runs are intact."
    return f"{error.strerror or error}{place}. Check the path and its permissions."
