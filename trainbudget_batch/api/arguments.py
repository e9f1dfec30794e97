"""Checks a library call's arguments against its annotations, so that a wrong type is an InputError."""

import inspect
import io
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import Any, BinaryIO, ParamSpec, TypeVar, Union, get_args, get_origin

from trainbudget_batch.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_WORDS: dict[Any, str] = {
    str: "text",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    os.PathLike: "a path",
    Mapping: "a dict with text keys",
    Sequence: "a list of such",
    Iterable: "a polars DataFrame or a list of dicts",
    BinaryIO: "a file that is open for bytes",
}


def type_checked(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            annotation = signature.parameters[name].annotation
            if annotation is not inspect.Parameter.empty and not _matches(value, annotation):
                kinds = (_WORDS.get(get_origin(each) or each) for each in _alternatives(annotation))
                raise InputError(f"{name} takes {', or '.join(filter(None, kinds))}, not {value!r:.80}.")
        return function(*args, **kwargs)

    return checked


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _matches(value: Any, annotation: Any) -> bool:
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_matches(value, each) for each in parts)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(_matches(k, parts[0]) and _matches(value[k], parts[1]) for k in value)
    if kind is Sequence:
        # A generator's items cannot be looked at without using them up.
        items = value if isinstance(value, Collection) else ()
        return isinstance(value, Iterable) and all(_matches(item, parts[0]) for item in items)
    if kind is bool:
        return isinstance(value, numbers.Integral | NoneType) or type(value).__name__ in ("bool", "bool_")
    if kind in (int, float):
        numeric = numbers.Integral if kind is int else numbers.Number
        return isinstance(value, numeric) and not isinstance(value, bool | complex)
    if kind is BinaryIO:
        return hasattr(value, "write") and not isinstance(value, io.TextIOBase)
    return isinstance(value, kind)
