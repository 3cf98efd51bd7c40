"""The errors that noisegraph raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in a config, a file or an argument. The message names the cause and the fix.

    Example:
        >>> import noisegraph
        >>> try:
        ...     noisegraph.corrupt_labels([0, 1], kind="unifrom", rate=0.2, seed=0, num_classes=2)
        ... except noisegraph.InputError as error:
        ...     print(error)
        There is no noise type named 'unifrom'. Did you mean 'uniform'?
    """


class DivergedError(ArithmeticError):
    """Training produced a loss or an output that is not finite."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or all of them if none is near."""
    choices = list(choices)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "It takes no settings."
