"""Small plans whose figures can be worked out by hand."""

PLAN = """\
kind: plan
defaults: {gpu_count: 64, price_per_gpu_hour: 2}
scenarios:
  - {name: pilot, parameters_b: 7, tokens_b: 140}
  - {name: probe, parameters_b: 1, tokens_b: 20}
"""
SLIPPED = PLAN.replace("140", "1400")
# 6ND on an H100's 989 TFLOPS at 40 %, at $2 an hour.
PILOT = 6 * 7e9 * 140e9 / (989e12 * 0.4 * 3600) * 2
PROBE = PILOT / 49


def plan(*rows, head="kind: plan\ndefaults: {price_per_gpu_hour: 2}"):
    return f"{head}\nscenarios:\n" + "".join(f"  - {{{row}}}\n" for row in rows)


def hours(**named):
    """A plan in which each scenario costs $2 for each of its hours."""
    return plan(*(f"name: {name}, fixed_gpu_hours: {count}" for name, count in named.items()))


def statuses(outcome):
    return [(change["status"], change["name"]) for change in outcome.json["changes"]]


def drivers(outcome):
    return {each["field"]: each["change"] for each in outcome.json["changes"][0]["drivers"]}


def failures(outcome):
    return [(each["rule"], each["name"], each["value"]) for each in outcome.json["violations"]]
