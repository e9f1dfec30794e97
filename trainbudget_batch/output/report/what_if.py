"""What the page's scripts need in order to redo each part of a batch's report."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from trainbudget_batch.formula.to_javascript import operators
from trainbudget_batch.model.display import CURRENCY_SIGNS
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money.breakdown import PART_FIELDS, PARTS
from trainbudget_batch.model.ranking import IS_ELIGIBLE, IS_FREE, IS_OPTION, ON_TIME
from trainbudget_batch.model.registry import CAPACITY, SENSITIVITY
from trainbudget_batch.model.sizing.count_search import OTHER_COUNTS
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.speed.leverage import PLAUSIBLE_PERCENT
from trainbudget_batch.model.work import loss
from trainbudget_batch.output.report import memory_chart
from trainbudget_batch.output.side_tables import capacity_fields, sensitivity_fields
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import REMARKS, WORKLOADS_SHOWN, Overview, open_roles
from trainbudget_batch.results.records import arguments, file_records
from trainbudget_batch.results.setbacks import AT_RISK_VERBS, IS_AT_RISK, NAMED, SETBACKS
from trainbudget_batch.results.sweeps import leverage_sweep
from trainbudget_batch.results.what_if import WhatIf


def what_if_context(
    results: Results, overview: Overview, page: WhatIf, fields: Sequence[Field], listed: pl.Series
) -> dict[str, Any]:
    """`fields` are those of the table and the charts."""
    program = page.program
    page.keys([*fields, hardware.GPU, *(end for ends in intervals.INTERVALS.values() for end in ends)])
    page.keys(field for field in PART_FIELDS if program.applies(field))
    doubtful, leverage = leverage_sweep(program)
    sweeps = {"sensitivity": SENSITIVITY, "capacity": CAPACITY, "leverage": leverage}
    sweeps |= {"frontier": loss.FRONTIER} if program.applies(loss.PREDICTED_LOSS) else {}
    sweeps |= {"counts": OTHER_COUNTS} if results.program.can_hold(OTHER_COUNTS.rows) else {}
    page.keys(field for field in memory_chart.CHARTED if program.applies(field))
    sums = page.sums
    data = {
        "currency": results.currency,
        "sign": CURRENCY_SIGNS.get(results.currency),
        "selected": listed.to_list(),
        "coversSelection": len(listed) == results.count,
        "sums": {name: [page.key(node), needs_all] for name, (node, needs_all) in sums.items()},
        "parts": [[part.label, part.hours and part.hours.name, part.cost.name] for part in PARTS],
        "setbacks": [[page.key(flag.equals(False)), *verbs] for flag, verbs in SETBACKS.items()],
        "atRisk": [page.key(IS_AT_RISK), *AT_RISK_VERBS],
        "named": NAMED,
        "money": [],
        "ranking": {
            "work": [[page.key(key), field.name, field.naming] for field, key in overview.workload_keys.items()],
            "roles": [
                {
                    "name": role.name,
                    "where": page.key(role.where),
                    "least": page.keys(role.least),
                    "insteadOf": role.instead_of,
                    "measure": role.measure and page.key(role.measure),
                }
                for role in open_roles(results, program)
            ],
            **{
                name: page.key(node)
                for name, node in (("isOption", IS_OPTION), ("isEligible", IS_ELIGIBLE), ("isFree", IS_FREE))
            },
            "onTime": ON_TIME,
            "remarks": REMARKS,
            "most": WORKLOADS_SHOWN,
        },
        "sweeps": {name: page.sweep(sweep) for name, sweep in sweeps.items()},
        "sideTables": {
            name: [[field.name, field.header(results.currency), field.display.value] for field in columns]
            for name, columns in (
                ("sensitivity", sensitivity_fields(results.program)),
                ("capacity", capacity_fields(results.program)),
            )
        },
        "doubtful": [[field.label, PLAUSIBLE_PERCENT[field], field.name] for field in doubtful],
        "caveats": ["The scaling law is not fitted again."] * bool(results.file.fit),
        "command": arguments(results),
        "file": file_records(results),
    }
    return {"what_if": data | page.data(), "operators": operators()}
