"""Each job beside its baseline, with its target and a check that both give the same figures."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks import bills, inputs, risks, searches, served
from benchmarks.measure import Command, Measure, in_turns

ROWS = 50_000
_IMPORTS = ("-c", "import polars, openpyxl, jinja2, yaml")
_COMPARED = {
    "gpu_hours": "Total GPU-hours",
    "days": "Elapsed days",
    "rental_cost": "Total cost (USD)",
    "adjusted_energy_kwh": "Energy with PUE (kWh)",
}


@dataclass(frozen=True)
class Outcome:
    job: str
    baseline: str
    ours: Measure
    theirs: Measure
    most_ratio: float
    most_megabytes: float = math.inf
    most_seconds: float = math.inf

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.theirs.seconds

    @property
    def holds(self) -> bool:
        is_within = self.ours.megabytes < self.most_megabytes and self.ours.seconds < self.most_seconds
        return is_within and self.ratio <= self.most_ratio


def _ours(*arguments: str | Path) -> Command:
    return ("-m", "trainbudget_batch", *arguments)


def _baseline(name: str, *arguments: str | Path) -> Command:
    return ("-m", f"benchmarks.baselines.with_{name}", *arguments)


def _require_same(ours: list[float], theirs: list[float]) -> None:
    if not ours or not all(math.isclose(a, b, rel_tol=1e-9) for a, b in zip(ours, theirs, strict=True)):
        raise RuntimeError("The two sides give different figures.")


def workbook(folder: Path, rounds: int) -> Iterator[Outcome]:
    source = inputs.workbook(folder / "sheet.xlsx", ROWS)
    targets = {name: folder / f"{name}.xlsx" for name in ("pandas", "polars")}
    baselines = [_baseline(name, source, target) for name, target in targets.items()]
    ours, pandas, polars = in_turns([_ours("run", source, "-o", folder / "out"), *baselines], rounds)
    written = pl.read_excel(folder / "out" / "sheet.xlsx", sheet_name="Scenarios", columns=list(_COMPARED.values()))
    for theirs in (pl.read_excel(target, columns=list(_COMPARED)) for target in targets.values()):
        for name, header in _COMPARED.items():
            _require_same(written[header].to_list(), theirs[name].to_list())
    job = f"{ROWS:,} rows of XLSX to the workbook and the report"
    yield Outcome(job, "pandas, values only", ours, pandas, 1 / 7, pandas.megabytes)
    yield Outcome(job, "polars, values only", ours, polars, 1 / 4)


def yaml(folder: Path, rounds: int) -> Iterator[Outcome]:
    source, target = inputs.listed(folder / "listed.yaml", ROWS), folder / "pandas.csv"
    commands = [_ours("run", source, "-o", folder / "out", "--format", "csv"), _baseline("pandas", source, target)]
    ours, theirs = in_turns(commands, rounds)
    tables = [pl.read_csv(path) for path in (folder / "out" / "listed.csv", target)]
    for name in _COMPARED:
        _require_same(*(table[name].to_list() for table in tables))
    yield Outcome(f"{ROWS:,} scenarios in YAML to CSV", "libyaml and pandas", ours, theirs, 1 / 2)


def search(folder: Path, rounds: int) -> Iterator[Outcome]:
    where = "days <= 30 and parameters_b >= 30 and tokens_b >= 1000"
    command = _ours(
        "run",
        inputs.grid(folder / "grid.yaml", 100),
        "--json",
        "--where",
        where,
        "--sort",
        "rental_cost",
        "--top",
        "10",
    )
    ours, theirs = in_turns([command, _baseline("numpy")], rounds * 2 + 1)
    _require_same([each["rental_cost"] for each in json.loads(ours.printed)["scenarios"]], json.loads(theirs.printed))
    yield Outcome("The best 10 of a grid of 100 million", "NumPy, a slice at a time", ours, theirs, 2, 400)
    (grid := folder / "unkind.yaml").write_text(inputs.UNKIND_GRID, encoding="utf-8")
    cases = {"rental_cost": ("where the condition rejects the best keys", 3), "days": ("by a key of every axis", 6)}
    for key, (case, target) in cases.items():
        command = _ours("run", grid, "--json", "--where", "days <= 30", "--sort", f"{key}:desc", "--top", "10")
        ours, theirs = in_turns([command, _baseline("numpy_unkind", key)], rounds * 2 + 1)
        _require_same([each[key] for each in json.loads(ours.printed)["scenarios"]], json.loads(theirs.printed))
        yield Outcome(f"The same size, {case}", "NumPy, a slice at a time", ours, theirs, target, 400)


def choices(folder: Path, rounds: int) -> Iterator[Outcome]:
    rows = searches.scenarios(1_000)
    command = _ours("run", searches.write(folder / "auto.json", rows), "--json")
    names = ("gpu_count", "tensor_parallel", "pipeline_parallel", "context_parallel", "expert_parallel", "recompute")
    chosen = json.loads(in_turns([command], 1)[0].printed)["scenarios"]
    typed = [row | {name: found[name] for name in names} for row, found in zip(rows, chosen, strict=True)]
    ours, theirs = in_turns([command, _ours("run", searches.write(folder / "typed.json", typed), "--json")], rounds)
    for name in ("total_cost", "peak_memory_gb"):
        _require_same(*([each[name] for each in json.loads(side.printed)["scenarios"]] for side in (ours, theirs)))
    job = "1,000 scenarios that choose their GPU count and layout, to JSON"
    yield Outcome(job, "The same with the choices typed", ours, theirs, 2.5, most_seconds=5)


def parquet(folder: Path, rounds: int) -> Iterator[Outcome]:
    grids = [inputs.grid(folder / f"grid{millions}.yaml", millions) for millions in (10, 1)]
    ours, theirs = in_turns([_ours("run", grid, "-o", folder / "out", "--format", "parquet") for grid in grids], rounds)
    # The smaller grid is the first tenth of the larger.
    costs = (
        pl.scan_parquet(folder / "out" / f"{grid.stem}.parquet").select("rental_cost").head(10**6) for grid in grids
    )
    _require_same(*(each.collect().to_series().to_list() for each in costs))
    yield Outcome("A grid of 10 million to Parquet", "The same with 1 million", ours, theirs, 11, 600)


def start_up(folder: Path, rounds: int) -> Iterator[Outcome]:
    small = _ours("run", inputs.listed(folder / "small.yaml", 12), "-o", folder / "out")
    run, help, version, imports = in_turns([small, _ours("--help"), _ours("--version"), _IMPORTS], rounds * 4 + 1)
    baseline = "Importing polars, openpyxl, Jinja2 and PyYAML"
    yield Outcome("12 scenarios to the workbook and the report", baseline, run, imports, 2)
    yield Outcome("`--help`", baseline, help, imports, 0.5)
    yield Outcome("`--version`", baseline, version, imports, 0.5)


def diff(folder: Path, rounds: int) -> Iterator[Outcome]:
    files = [inputs.listed(folder / f"{name}.yaml", ROWS, price) for name, price in (("old", 2), ("new", 3))]
    ours, theirs = in_turns([_ours("diff", *files, "--json"), _ours("check", *files)], rounds)
    found = json.loads(ours.printed)
    _require_same([len(found["changes"]), found["totals"]["total_cost"]["percent"]], [ROWS, 50])
    yield Outcome(f"`diff --json` of {ROWS:,} rows, one default changed", "`check` of both", ours, theirs, 3)


def growth(folder: Path, rounds: int) -> Iterator[Outcome]:
    sizes = (200_000, 20_000)
    sources = [inputs.workbook(folder / f"rows{count}.xlsx", count) for count in sizes]
    ours, theirs = in_turns([_ours("run", source, "-o", folder / "out") for source in sources], rounds)
    yield Outcome(
        f"{sizes[0]:,} rows of XLSX to the workbook and the report", "The same with a tenth", ours, theirs, 12
    )
    plans = [inputs.dated_plan(folder / f"plan{count}.yaml", count) for count in (20_000, 2_000)]
    ours, theirs = in_turns([_ours("run", plan, "-o", folder / "out") for plan in plans], rounds)
    job = "A plan of 20,000 dated lines to the workbook and the report"
    yield Outcome(job, "The same with a tenth", ours, theirs, 12, 12 * theirs.megabytes)
    grids = [inputs.grid(folder / f"search{millions}.yaml", millions) for millions in (1_000, 100)]
    selection = ("--json", "--where", "days <= 30", "--sort", "total_cost:desc", "--top", "10")
    ours, theirs = in_turns([_ours("run", grid, *selection) for grid in grids], rounds)
    yield Outcome("The top 10 of a grid of 1 billion", "The same with a tenth", ours, theirs, 12, 400)


def commitment(folder: Path, rounds: int) -> Iterator[Outcome]:
    """`check` writes nothing and gives no advice on a typed size, so it is the plainest run."""
    for kind, slack in (("with fixed dates", 0), ("that can move", 60)):
        plan = inputs.year_to_commit(folder / "year.yaml", 200, slack)
        (found,) = in_turns([_ours("run", plan, "--json")], 1)
        size = json.loads(found.printed)["pools"][0]["gpu_count"]
        typed = _ours("check", plan, "--set", f"main.gpu_count={size}")
        ours, theirs = in_turns([_ours("check", plan), typed], rounds)
        yield Outcome(
            f"The best size of a pool for 200 lines {kind}", "The same with that size typed", ours, theirs, 10
        )


def risk(folder: Path, rounds: int) -> Iterator[Outcome]:
    jobs = {False: "200 lines on a priced pool, with 20 risks", True: "The same with 40 runs at once, and fixed hours"}
    for is_unkind, job in jobs.items():
        plans = [risks.write(folder / f"{has}.yaml", has_risks=has, is_unkind=is_unkind) for has in (True, False)]
        ours, theirs = in_turns([_ours("run", plan, "--json", "--time-limit", "0") for plan in plans], rounds)
        drawn, plain = (json.loads(each.printed) for each in (ours, theirs))
        _require_same([drawn["totals"]["total_cost"], drawn["risk"]["draws"]], [plain["totals"]["total_cost"], 10_000])
        yield Outcome(f"{job}, to JSON with no search", "The same with no risks", ours, theirs, 3, 600)


def usage(folder: Path, rounds: int) -> Iterator[Outcome]:
    plan, export = inputs.usage(folder, 10**6)
    ours, theirs = in_turns([_ours("allocate", plan, "--usage", export, "--json"), _baseline("sacct", export)], rounds)
    _require_same([json.loads(ours.printed)["usage"]["gpu_hours"]], [float(theirs.printed)])
    yield Outcome("`allocate --usage` of a million Slurm jobs", "polars, their sum only", ours, theirs, 6, 1_000, 10)


def serve(folder: Path, rounds: int) -> Iterator[Outcome]:
    kinds = ("reserved.nodes={}", "price_per_gpu_hour*=0.{}", "tokens_b*=1.{}")
    edits = [kind.format(66 + at) for at in range(rounds) for kind in kinds]
    ours, theirs = served.edits_and_runs(Path(__file__).parents[1] / "scenarios/lab-year.yaml", edits, folder)
    yield Outcome("An edit of `lab-year.yaml` in `serve`", "`run` with that edit", ours, theirs, 1 / 3)


def bill(folder: Path, rounds: int) -> Iterator[Outcome]:
    cases = {
        "kind.csv": "A FOCUS bill of 5 million rows, as CSV",
        "unkind.csv": "The same, with other tags in every row and 50 patterns",
        "unkind.csv.gz": "That bill, gzipped",
        "unkind.parquet": "That bill, as Parquet",
    }
    for name, job in cases.items():
        is_unkind = name.startswith("unkind")
        source, plan = bills.bill(folder / name, 5_000_000, is_unkind), bills.plan(folder / "plan.yaml", is_unkind)
        baselines = _baseline("bill", source, "budget"), _baseline("bill", source)
        ours, by_tag, plain = in_turns([_ours("run", plan, "--actuals", source, "--json"), *baselines], rounds)
        _require_same([json.loads(ours.printed)["totals"]["spent_cost"]], [float(by_tag.printed)])
        source.unlink()
        yield Outcome(job, "polars, one cost by day and one tag", ours, by_tag, 3, 1_000)
        if not is_unkind:
            yield Outcome(job, "polars, the sum of one column", ours, plain, 3, 1_000)


JOBS: dict[str, Callable[[Path, int], Iterator[Outcome]]] = {
    job.__name__: job
    for job in (workbook, yaml, search, choices, parquet, start_up, diff, growth, commitment, risk, usage, bill, serve)
}
