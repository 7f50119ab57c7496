"""Show the options as keywords of the Python calls, in `help()` and in editors' completions."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from segscore.options.settings import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])


def takes_options(accepted: Collection[str]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        for name, option in OPTIONS.items():
            if name in accepted:
                parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.shown_default))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return decorate
