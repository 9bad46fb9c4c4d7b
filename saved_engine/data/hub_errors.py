"""What to do about a failure to load from the Hugging Face hub, for models and data alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from saved_engine.errors import InputError

LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """The libraries fail in many ways on a wrong name, a damaged file or a lost connection."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"'{name}' could not be loaded. {_advice(error)}") from error


def _advice(error: BaseException) -> str:
    """The libraries wrap the hub's own errors, so their causes are searched."""
    from huggingface_hub import errors

    cause: BaseException | None = error
    while cause:
        # The datasets library has one error for both, and drops its cause.
        unseen = type(cause).__name__ == "DatasetNotFoundError"
        if isinstance(cause, errors.GatedRepoError) or (unseen and "is a gated" in str(cause)):
            return f"It is gated: accept its terms on its hub page, then {LOG_IN}."
        if isinstance(cause, errors.RevisionNotFoundError) or (unseen and "Revision" in str(cause)):
            return "The hub has no such revision of it. Check what follows the @."
        if isinstance(cause, errors.RepositoryNotFoundError) or unseen:
            return f"The hub shows no such name. Check its spelling; if it is private, {LOG_IN}."
        cause = cause.__cause__ or cause.__context__
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
    return (
        f"{reason.rstrip('.')}. Check the name or the path and, for the hub, the network. You can "
        "also download it and give its folder."
    )
