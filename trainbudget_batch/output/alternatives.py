"""What is said about scenarios that are compared, and never summed."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.tree import Node, first_of, given, when
from trainbudget_batch.model.display import Display, capitalised, counted, rounded, show
from trainbudget_batch.model.money import quotes
from trainbudget_batch.model.ranking import ON_TIME
from trainbudget_batch.model.registry import FIELDS, INPUTS
from trainbudget_batch.model.sizing import memory, peak_memory
from trainbudget_batch.model.work import loss
from trainbudget_batch.output.listings import ALARM, BRIEF, Listing
from trainbudget_batch.output.report.scenario_charts import scenario_charts
from trainbudget_batch.output.sections import Headline, Section, Sentence, Story
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import as_positions
from trainbudget_batch.results.best_options import PICKED, Row

MOST_ROWS, _ROWS_OF_LARGE, _ROWS_PRINTED, _LABELS = 2_000, 500, 20, 6
_WORK = ("runs", "parameters_b", "active_parameters_b", "tokens_b")
_PRICE, _HOURS_INTERVAL = "price_per_gpu_hour", ("total_gpu_hours_low", "total_gpu_hours_high")
_SHARED = (*_WORK, "method", "gpu", "gpu_count", "mfu_percent", _PRICE)
_DECISIVE = ("total_cost", "total_cost_low", "total_cost_high", "predicted_loss", "elapsed_days", "meets_deadline")
_PRINTED = [*(field.name for field in BRIEF), *_HOURS_INTERVAL]
_LISTED = [*_DECISIVE, "total_gpu_hours", *_SHARED, *_PRINTED, "gpus_for_deadline", "total_energy_kwh", "co2_tonnes"]
_QUOTES = {way.label.removeprefix("Price "): when(given(way.typed), way) for way in quotes.OTHER_PRICES}
_SPANS = {"total_cost": ("cost ", ""), "elapsed_days": ("take ", " days"), "total_gpu_hours": ("need ", " GPU-hours")}


def _leading(story: Story) -> tuple[str, Row] | None:
    """The first workload's top pick, or its counterpart that is on time, with its role. Or else the only scenario."""
    results = story.results
    if picks := results.overview.best.picks:
        top, rivals = picks[0]["roles"][0], (each for each in picks if each["workload"] == picks[0]["workload"])
        return next(((top + ON_TIME, each) for each in rivals if top + ON_TIME in each["roles"]), (top, picks[0]))
    return ("", results.rows(results.first_positions(1), PICKED).row(0, named=True)) if results.count == 1 else None


def answer(story: Story) -> Iterator[Sentence]:
    results, overview = story.results, story.results.overview
    if leading := _leading(story):
        yield _best(story, *leading)
    if results.count > 1:
        yield Sentence(f"The {results.count:,} scenarios each ", *_ranges(story), tone="" if leading else "lead")
    yield from _room_in_memory(story, leading[1]["position"]) if leading else ()
    yield from (Sentence(each, tone="error") for each in overview.setbacks)
    if count := overview.counts["at_risk"]:
        late = f"{'is' if count == 1 else 'are'} late at the slow end of the forecast"
        yield Sentence(f"{overview.those('at_risk')} {late}.", tone="warning")
    if overview.counts["published_law"]:
        yield Sentence(remarks.PUBLISHED_LAW, tone="soft")


def _ranges(story: Story) -> Iterator[str | Headline]:
    ranges = story.results.overview.ranges
    joints = [", ", " and ", "."][-len(ranges) :]
    for (field, (low, high)), joint in zip(ranges.items(), joints, strict=False):
        (verb, unit), least = _SPANS[field.name], story.headline(field.name, low)
        most = story.shown(field.name, high)
        yield from (verb, least, f" to {most}" * (most != least.text), unit, joint)


def _best(story: Story, role: str, row: Row) -> Sentence:
    """The figures of the only scenario are the headline. Among several, their range is."""
    figure = story.shown if role else story.headline
    said = {field.name: figure(field.name, row[field.name]) for field in PICKED if row[field.name] is not None}
    best, has_others = role.removesuffix(ON_TIME), story.results.overview.best.workload_count > 1
    option = f"The {best} option" if best.endswith("est") else f"The option with the {best}"
    option += " that is on time" * (best != role) + (f", for {row['workload']}," if has_others else "")
    parts: list[str | Headline] = [f"{option} is “{row['name']:.120}”. " * bool(role), "It comes to "]
    if "total_cost" in said:
        low, high = (str(said.get(f"total_cost_{end}")) for end in ("low", "high"))
        interval = f" ({low} to {high} over the 80 % interval of its forecast speed)" * (low != high)
        parts += [said["total_cost"], interval, " for "]
    parts += [said.get("total_gpu_hours", "no"), " GPU-hours"]
    parts += [", in ", said["elapsed_days"], " days"] if "elapsed_days" in said else []
    parts += [f" ({rounded(24 * days)} hours)"] if (days := row["elapsed_days"]) and days < 2 else []
    if "predicted_loss" in said:
        parts.append(f", and reaches a loss of {said['predicted_loss']} on {show(row['tokens_b'])}B tokens")
    return Sentence(*parts, ".", tone="lead")


def _room_in_memory(story: Story, position: int) -> Iterator[Sentence]:
    """Without a peak memory, only the model's state is known, which is worth saying of a choice of hardware."""
    results, hardware = story.results, [FIELDS["gpu"], FIELDS["gpu_count"]]
    wanted: dict[str, Node] = {
        "peak": peak_memory.PEAK_MEMORY_GB,
        "usable": peak_memory.USABLE_MEMORY_GB,
        "state": first_of(memory.STATE_GB_PER_GPU, memory.MODEL_STATE_GB / FIELDS["gpu_count"]),
        **{name: FIELDS[name] for name in ("gpu", "gpu_count", "gpu_memory_gb", "fits_in_memory")},
    }
    row = results.checked.rows(as_positions([position]), wanted).row(0, named=True)
    has_peak = None not in (row["peak"], row["usable"])
    used, room = (row["peak"], row["usable"]) if has_peak else (row["state"], row["gpu_memory_gb"])
    if None in (used, room, row["gpu_count"]) or used > room or row["fits_in_memory"] is False:
        return
    if has_peak or results.rows(results.first_positions(MOST_ROWS), hardware).n_unique(["gpu", "gpu_count"]) > 1:
        gpus = counted(row["gpu_count"], f"{row['gpu']} GPU" if row["gpu"] else "GPU")
        basis = "" if has_peak else " before activations, with its weights and optimizer sharded"
        spare = f"{rounded(room - used)} of {rounded(room)} GB to spare on each{basis}"
        yield Sentence(f"“{row['name']}” fits on {gpus}, with {spare}.")


def _best_at(roles: list[str]) -> str:
    """The cheapest of all is the cheapest on time too, if it is on time."""
    return capitalised(" and ".join(role for role in roles if role.removesuffix(ON_TIME) not in set(roles) - {role}))


def best_options(story: Story) -> Iterator[Section]:
    best = story.results.overview.best
    rows = [row | {"workload": capitalised(row["workload"]), "best_at": _best_at(row["roles"])} for row in best.picks]
    frame = pl.DataFrame(rows, infer_schema_length=None).drop("roles", strict=False)
    is_priced = any(row["total_cost"] is not None for row in rows)
    outlay = ["total_cost", "total_cost_low", "total_cost_high"] if is_priced else ["total_gpu_hours"]
    columns = ["workload", "best_at", "name", *outlay, "elapsed_days", "meets_deadline", "predicted_loss"]
    columns += ["lifetime_flops"] if story.results.program.applies(loss.INFERENCE_TOKENS_B.typed) else []
    table = story.table("Best options", frame, *columns)
    yield Section("best-options", "Best options", best.notes, [replace(table, is_exact=True)])


def scenario_table(story: Story, positions: pl.Series, names: list[str], labels: int) -> tuple[list[str], Listing]:
    """The table, and a sentence with the inputs that are the same in every row, which the table leaves out."""
    results, program = story.results, story.results.program
    unused = {
        "runs": not program.can_hold(FIELDS["runs"] > 1),
        "lifetime_flops": not program.applies(loss.INFERENCE_TOKENS_B.typed),
        **dict.fromkeys(_HOURS_INTERVAL, program.applies(FIELDS["total_cost"])),
    }
    wanted: dict[str, Node] = {name: FIELDS[name] for name in names if not unused.get(name)}
    formulas = {**wanted, **_QUOTES, "fits": memory.FITS_IN_MEMORY}
    rows = results.checked.rows(positions, formulas, results.typed.labels.values())
    quoted = [
        next((f"{show(price, Display.RATE, story.currency)} {unit}" for unit, price in row.items() if price), None)
        for row in rows.select(*_QUOTES).to_dicts()
    ]
    too_large = pl.when(~pl.col("fits")).then(pl.lit("does not fit in memory"))
    rows = rows.with_columns(too_large.alias(ALARM), quoted_as=pl.Series(quoted, dtype=pl.String))
    # A column of units would stand beside prices that are now all for a GPU-hour.
    own = [c for header, c in results.typed.labels.items() if not (any(quoted) and "unit" in header.lower())]
    table = story.table("Scenarios", rows, "name", ALARM, *wanted, "quoted_as", *own[:labels])
    shared = (field for field in INPUTS if field.name in _SHARED and field.name in table.columns and rows.height > 1)
    values = {field: rows[field.name][0] for field in shared if rows[field.name].n_unique() == 1}
    same = {
        f.name: f.naming.format(show(value, f.display, story.currency) if f.display.is_money else show(value))
        for f, value in values.items()
    }
    same |= {"parameters_b": f"{same['parameters_b']} parameters"} if "parameters_b" in same else {}
    sentence = f"The same in every row: {', '.join(same.values())}."
    return [sentence] if same else [], replace(table.without(*same), is_exact=True)


def scenarios(story: Story) -> Iterator[Section]:
    results = story.results
    picked, leading = results.overview.best.positions, _leading(story)
    first = results.first_positions(MOST_ROWS if results.count <= MOST_ROWS else _ROWS_OF_LARGE)
    listed = as_positions(dict.fromkeys([*first, *picked]))
    ringed = [leading[1]["position"], *picked] if leading else []
    yield Section("charts", "", charts=scenario_charts(story, listed, ringed))
    sentences, table = scenario_table(story, listed, _LISTED, _LABELS)
    yield Section("lines", "Scenarios", sentences, [table])


def for_terminal(story: Story) -> Iterator[Listing | str]:
    """A batch that is too large to rank in passing has only its first rows."""
    results = story.results
    for section in () if results.is_large else best_options(story):
        yield from (table for table in section.listings if table.frame.height > 1)
        yield from section.sentences
    # Several scenarios are told apart by their work and their price.
    names = [*_WORK, *_PRINTED, _PRICE] if results.count > 1 else _PRINTED
    sentences, table = scenario_table(story, results.first_positions(_ROWS_PRINTED), names, labels=1)
    yield replace(table, unlisted=results.count - table.frame.height)
    yield from sentences


STORY, ANSWER, PRINTED = Story, (answer,), (for_terminal,)
SECTIONS, FOR_PAGE = (best_options,), (scenarios,)
