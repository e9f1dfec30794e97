"""Fills a template, the user's own where there is one."""

import os
import re
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from trainbudget_batch.errors import InputError
from trainbudget_batch.model.display import Display, counted, rounded, show
from trainbudget_batch.output.listings import TextTable, as_text, cause_name
from trainbudget_batch.output.terminal.problems import grouped
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.resources import shipped
from trainbudget_batch.version import __version__

Templates = str | os.PathLike[str] | None


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than the rest of a small report. A cache that is full is only slower."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _whole_dates(text: str) -> Markup:
    """A browser would break a line at a date's hyphen."""
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<time style="white-space:nowrap">\g<0></time>', str(escape(text))))


def _environment(templates: Templates) -> jinja2.Environment:
    built_in = jinja2.FileSystemLoader(shipped("templates"))
    own = [jinja2.FileSystemLoader(templates)] if templates is not None else []
    # A user's template can extend the one that it replaces, as built-in/report.html.
    loader = jinja2.ChoiceLoader([*own, built_in, jinja2.PrefixLoader({"built-in": built_in})])
    strict = jinja2.StrictUndefined
    found = jinja2.Environment(loader=loader, autoescape=True, undefined=strict, trim_blocks=True, lstrip_blocks=True)
    with suppress(OSError, RuntimeError):
        # It is in the user's private folder for temporary files.
        found.bytecode_cache = _CompiledTemplates(pattern=f"trainbudget-{__version__}-{jinja2.__version__}-%s.cache")
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    found.globals |= {"as_text": as_text, "grouped": grouped, "cause_name": cause_name, "version": __version__}
    found.filters |= {"amount": show, "rounded": rounded, "counted": counted, "clip": one_line}
    found.filters |= {"whole_dates": _whole_dates, "money": lambda value, code: show(value, Display.MONEY, code)}
    return found


_built_in_environment = cache(partial(_environment, None))
"""Kept, so that a server loads the templates once."""


def render(template: str, context: dict[str, Any], templates: Templates = None) -> bytes:
    if templates is not None and not Path(templates).is_dir():
        fix = f"Name one that holds templates such as {template}."
        raise InputError(f"--templates {templates}: There is no such folder. {fix}")
    try:
        environment = _built_in_environment() if templates is None else _environment(templates)
        return environment.get_template(template).render(context).encode()
    except Exception as error:
        if templates is None:
            raise
        is_placed = isinstance(error, jinja2.TemplateSyntaxError)
        place = "{filename} line {lineno}".format_map(vars(error)) if is_placed else f"--templates {templates}"
        raise InputError(f"{place}: The template cannot be used: {error}. Compare it with the built-in one.") from error


def notebook_html(*parts: str | TextTable) -> str:
    """A result as a notebook shows it: sentences, and the first rows of its tables."""
    return render("notebook.html", {"parts": parts}).decode()
