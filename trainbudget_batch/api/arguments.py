"""Checks a library call's arguments against its annotations, so that a wrong type is an InputError."""

import inspect
import io
from collections.abc import Callable, Iterator, Set
from functools import wraps
from types import UnionType
from typing import Any, BinaryIO, ParamSpec, TypeVar, Union, get_args, get_origin

from trainbudget_batch.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")
_IN_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "True or False",
    "date": "a date",
    "Mapping": "a dict",
    "Sequence": "a list",
    "Iterable": "a list",
    "PathLike": "a path",
    "DataFrame": "a DataFrame",
    "Calculated": "an earlier result",
    "BinaryIO": "a file of bytes",
}


def type_checked(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """The keys of a `**keywords: Unpack[...]` become parameters of the signature, which help() and the CLI read."""
    *parameters, last = (signature := inspect.signature(function)).parameters.values()
    keys = get_args(last.annotation)[0].__annotations__ if last.kind is last.VAR_KEYWORD else {}
    unpacked = [inspect.Parameter(name, last.KEYWORD_ONLY, default=None, annotation=keys[name]) for name in keys]
    signature = signature.replace(parameters=[*parameters, *(unpacked or [last])])

    @wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            _check(value, signature.parameters[name])
        return function(*args, **kwargs)

    checked.__dict__["__signature__"] = signature
    return checked


def _check(value: Any, parameter: inspect.Parameter) -> None:
    annotation = parameter.annotation
    is_unset = isinstance(value, dict | list | tuple | None) and not value and not parameter.default
    is_plain = type(value) in (annotation, *get_args(annotation)) or (annotation is bool and isinstance(value, int))
    is_plain |= annotation is BinaryIO and isinstance(value, io.BufferedIOBase | io.RawIOBase)
    # A plain command passes only these, which spares it the import of typeguard.
    if is_unset or is_plain or annotation is parameter.empty:
        return
    from typeguard import CollectionCheckStrategy, TypeCheckError, check_type

    try:
        check_type(_as_built_in(value), annotation, collection_check_strategy=CollectionCheckStrategy.ALL_ITEMS)
    except TypeCheckError:
        kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
        words = dict.fromkeys(_IN_WORDS[kind.__name__] for kind in kinds if kind.__name__ in _IN_WORDS)
        raise InputError(f"{parameter.name} takes {' or '.join(words)}, not {value!r:.80}.") from None


def _as_built_in(value: Any) -> Any:
    """NumPy's values count as Python's, and sets and generators as lists. A generator is not used up."""
    if isinstance(value, Set | Iterator) and not hasattr(value, "write"):
        return list(value) if isinstance(value, Set) else []
    if isinstance(value, dict):
        return {key: each if isinstance(each, dict) else _as_built_in(each) for key, each in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
