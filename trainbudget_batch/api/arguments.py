"""Checks a library call's arguments against its annotations, so that a wrong type is an InputError."""

import inspect
from collections.abc import Callable, Iterator, Set
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from trainbudget_batch.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


def type_checked(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            if not _is_plainly_right(value, parameter):
                _check(name, value, parameter.annotation)
        return function(*args, **kwargs)

    return checked


def _is_plainly_right(value: Any, parameter: inspect.Parameter) -> bool:
    """True of what a plain command passes, which spares it the import of typeguard."""
    annotation = parameter.annotation
    is_unset = isinstance(value, dict | list | tuple | None) and not value and not parameter.default
    is_flag = annotation is bool and isinstance(value, int)
    return is_unset or is_flag or annotation is parameter.empty or type(value) in (annotation, *get_args(annotation))


def _check(name: str, value: Any, annotation: Any) -> None:
    from typeguard import CollectionCheckStrategy, TypeCheckError, check_type

    try:
        check_type(_as_built_in(value), annotation, collection_check_strategy=CollectionCheckStrategy.ALL_ITEMS)
    except TypeCheckError:
        kind = annotation.__name__ if isinstance(annotation, type) else annotation
        raise InputError(f"{name} takes {kind}, not {value!r:.80}.") from None


def _as_built_in(value: Any) -> Any:
    """NumPy's values count as Python's, and sets and generators as lists. A generator is not used up."""
    if isinstance(value, dict):
        return {key: _as_built_in(each) for key, each in value.items()}
    if isinstance(value, Set | Iterator) and not hasattr(value, "write"):
        return list(value) if isinstance(value, Set) else []
    return value.tolist() if hasattr(value, "tolist") else value
