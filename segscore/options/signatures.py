"""Show the options as keywords of the Python calls, in `help()` and in editors' completions."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from segscore.options.settings import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])


def takes_options(accepted: Collection[str]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        for name, option in OPTIONS.items():
            if name in accepted:
                parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.shown_default))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        if function.__doc__ or function.__name__ == "__init__":
            function.__doc__ = (
                f"{inspect.cleandoc(function.__doc__ or 'Takes these options.')}\n\n{_described(accepted)}"
            )
        return function

    return decorate


def _described(accepted: Collection[str]) -> str:
    lines = ["Other Parameters", "----------------"]
    for name, option in OPTIONS.items():
        if name in accepted:
            default = "optional" if option.shown_default is None else f"default {option.shown_default!r}"
            kind = "{" + ", ".join(map(repr, option.choices)) + "}" if option.choices else option.metavar
            lines += [f"{name} : {kind}, {default}", f"    {option.help}"]
    return "\n".join(lines)
