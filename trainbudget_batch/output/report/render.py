"""Fills a template, the user's own where there is one."""

import os
import pickle
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from trainbudget_batch.errors import InputError
from trainbudget_batch.model.display import Display, counted, rounded, show, show_days
from trainbudget_batch.output.listings import as_text
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.resources import shipped
from trainbudget_batch.version import __version__

Templates = str | os.PathLike[str] | None


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than the rest of a small report. A cache that fails is only slower."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _compiled_templates() -> jinja2.BytecodeCache | None:
    """In the user's private folder for temporary files."""
    try:
        return _CompiledTemplates(pattern=f"trainbudget-{__version__}-{jinja2.__version__}-%s.cache")
    except (OSError, RuntimeError):
        return None


def _whole_dates(text: str) -> Markup:
    """A browser would break a line at a date's hyphen."""
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<time style="white-space:nowrap">\g<0></time>', str(escape(text))))


def render(template: str, context: dict[str, Any], templates: Templates = None) -> bytes:
    if templates is not None and not Path(templates).is_dir():
        raise InputError(
            f"--templates {templates}: There is no such folder. Name one that holds templates such as {template}."
        )
    built_in = jinja2.FileSystemLoader(shipped("templates"))
    own = [jinja2.FileSystemLoader(templates)] if templates is not None else []
    environment = jinja2.Environment(
        # A user's template can extend the one that it replaces, as built-in/report.html.
        loader=jinja2.ChoiceLoader([*own, built_in, jinja2.PrefixLoader({"built-in": built_in})]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        bytecode_cache=_compiled_templates(),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["as_text"] = as_text
    currency = context.get("currency")
    environment.filters |= {
        "amount": show,
        "money": lambda value: show(value, Display.MONEY, currency),
        "days": show_days,
        "rounded": rounded,
        "rounded_money": lambda value: rounded(value, Display.MONEY, currency),
        "counted": counted,
        "clip": one_line,
        "whole_dates": _whole_dates,
    }
    try:
        return environment.get_template(template).render(context, version=__version__).encode()
    except Exception as error:
        if templates is None:
            raise
        place = (
            f"{error.filename} line {error.lineno}"
            if isinstance(error, jinja2.TemplateSyntaxError)
            else f"--templates {templates}"
        )
        raise InputError(f"{place}: The template cannot be used: {error}. Compare it with the built-in one.") from error
