import re

import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import COMMITTED, POOL_PRICE, RESERVED, held, messages

pytestmark = pytest.mark.slow

WORK = [
    held("a", 8, 10, team="ML-Ops", labels={"phase": "one"}),
    held("b", 16, 10, team="ml ops", deadline_days=5, labels={"phase": "two"}),
    held("c", 8, 5),
]
QUOTES = [{"name": "dear", "price_per_gpu_hour": 3}, {"name": "cheap", "price_per_gpu_hour": 2}]
HOURS = 1_920 + 3_840 + 960


def test_subtotals_by_a_label_an_input_and_a_team(plan, cli):
    path = plan(kind="plan", pools=[RESERVED], scenarios=[row | {"deadline_days": 10} for row in WORK])
    found = cli("run", path, "--by", "phase,gpu_count", "--by", "team", "--json").json["subtotals"]
    idle = "Idle commitment"
    assert [(each["by"], each["value"], each["total_gpu_hours"]) for each in found] == [
        *[("phase", "one", 1_920), ("phase", "two", 3_840), ("phase", None, 960), ("phase", idle, 0)],
        *[("gpu_count", 8, 2_880), ("gpu_count", 16, 3_840), ("gpu_count", idle, 0)],
        *[("team", "ML-Ops", 5_760), ("team", None, 960), ("team", idle, 0)],
    ]
    assert found[3]["total_cost"] == approx(COMMITTED - HOURS * POOL_PRICE)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "phaze", "kind": "plan"}, "Did you mean phase"),
        ({"by": "phase"}, "Only a plan"),
        ({"compare_by": "phase"}, "in no option"),
    ],
)
def test_what_cannot_be_grouped_is_refused(plan, options, words):
    with pytest.raises(tb.InputError, match=words):
        tb.run(plan(scenarios=WORK), **options)


def test_options_come_cheapest_first_and_again_from_written_files(plan):
    batch = tb.run(plan(compare_by="quote", group_by=["phase"], scenarios=WORK, grid={"quote": QUOTES}))
    for each in (batch, *map(tb.run, batch.write_all("out", format="xlsx,json"))):
        assert each.options.select("name", "total_cost", "late").rows() == [
            ("cheap", 2 * HOURS, 1),
            ("dear", 3 * HOURS, 1),
        ]
        assert (each.totals, each.fits, set(each.problems["severity"])) == (None, False, {"warning"})
        assert each.subtotals.filter(value="two").select("option", "total_cost").rows() == [
            ("cheap", 7_680),
            ("dear", 11_520),
        ]


def test_an_option_with_an_invalid_scenario_is_never_the_cheapest(plan):
    pools = [RESERVED, {"name": "cloud", "gpu": "H100", "gpu_count": 64, "days": 99}]
    work = [held("a", 8, 1), held("b", 8, 1, gpus_per_node=4)]
    batch = tb.run(
        plan(
            compare_by="pool",
            pools=pools,
            defaults={"price": 1e3},
            scenarios=work,
            grid={"pool": ["reserved", "cloud"]},
        )
    )
    assert batch.options.select("name", "invalid").rows() == [("cloud", 0), ("reserved", 1)]
    assert batch.options["total_cost"][0] == 384_000


def test_a_limit_on_a_total_holds_for_each_option(plan):
    path = plan(compare_by="quote", scenarios=WORK, grid={"quote": QUOTES})
    assert [(v.name, v.value) for v in tb.run(path, max_total={"total_cost": 2.5 * HOURS}).violations] == [
        ("dear", 3 * HOURS)
    ]
    found = tb.diff(path, what_if={"price_per_gpu_hour+": 1}, max_total_increase={"total_cost": "40%"})
    assert [(each.name, each.value) for each in found.violations] == [("cheap", 50)]
    assert found.totals is None
    assert "Total cost: dear" in found.to_text()


def test_a_priced_pool_with_no_work_is_named(plan):
    pools, work = [RESERVED, RESERVED | {"name": "quote"}], [held("a", 8, 1, pool="reserved")]
    assert "the pool quote, which is paid for all the same" in messages(
        tb.run(plan(kind="plan", pools=pools, scenarios=work))
    )
    options = plan(compare_by="runs", pools=pools, scenarios=work, grid={"runs": [1, 2]})
    assert "the pool quote, so no option pays for it" in messages(tb.run(options))


def test_a_purchase_is_named_beside_its_depreciation(plan):
    owned = RESERVED | {"name": "owned", "price_per_node_month": None, "purchase_cost": 16e6, "life_years": 4}
    grid = {"pool": ["reserved", "owned"]}
    text = tb.run(plan(compare_by="pool", pools=[RESERVED, owned], scenarios=[held("a", 8, 1)], grid=grid)).to_text()
    assert "a purchase of $16" in " ".join(text.split())


def test_an_edited_pool_is_not_credited_with_idle_hours_that_more_work_takes(plan):
    pool = {"name": "r", "gpu": "H100", "gpu_count": 100, "days": 10, "price_per_gpu_hour": 2}
    path = plan(kind="plan", pools=[pool], scenarios=[held("a", 10, 10)])
    found = tb.diff(path, what_if={"price_per_gpu_hour*": 0.5, "gpu_count*": 9})
    # The run has 19,200 more hours at the mean price of $1.50, and pays $1 less on a mean of 12,000 hours.
    # 21,600 hours were idle at $2, and 2,400 are at $1.
    causes = {"gpu_count": 28_800, "pools": -12_000, "idle commitment in the pool r": 2_400 - 43_200}
    assert dict(found.causes.select("field", "change").rows()) == approx(causes)


TWO_POOLS = [{**RESERVED, "name": "A"}, {**RESERVED, "name": "B", "price_per_node_month": 10_000}]


def totals(batch):
    return dict(batch.options.select("name", "total_cost").rows())


@pytest.mark.parametrize("suffix", [None, "xlsx", "json"])
@pytest.mark.parametrize(
    ("parts", "choice", "cost"),
    [
        ({"pools": TWO_POOLS, "compare_by": "pool", "grid": {"pool": ["A", "B"]}}, {"pool": "B"}, 64 * 10_000 * 12),
        ({"compare_by": "vendor", "grid": {"vendor": QUOTES}}, {"vendor": "Cheap"}, HOURS * 2),
        (
            {"compare_by": "price_per_gpu_hour", "grid": {"price_per_gpu_hour": [2, 3]}},
            {"price_per_gpu_hour": "$3"},
            HOURS * 3,
        ),
    ],
)
def test_setting_what_is_compared_keeps_that_option_alone(plan, parts, choice, cost, suffix):
    path = plan(scenarios=WORK, **parts)
    if suffix:
        tb.run(path).write(path := path.with_suffix(f".{suffix}"))
    batch = tb.run(path, set=choice)
    assert batch.scenarios.height == 3
    assert list(totals(batch).values()) == [approx(cost)]


def test_setting_an_option_that_the_file_lacks_is_refused(plan):
    path = plan(scenarios=WORK, compare_by="vendor", grid={"vendor": QUOTES})
    with pytest.raises(tb.InputError, match=r"has no such option\. The options are dear, cheap"):
        tb.run(path, set={"vendor": "other"})


def test_an_option_pays_for_its_pool_though_its_work_is_cancelled(plan):
    work = [held("a", 8, 10, status="cancelled")]
    batch = tb.run(plan(pools=TWO_POOLS, compare_by="pool", grid={"pool": ["A", "B"]}, scenarios=work))
    assert totals(batch) == approx({"A": COMMITTED, "B": 64 * 10_000 * 12})


@pytest.mark.parametrize("change", [{"a.duration_days": 20}, {"a.duration_days*": 2}])
def test_a_scenario_is_changed_under_every_option(plan, change):
    batch = tb.run(plan(scenarios=WORK, compare_by="vendor", grid={"vendor": QUOTES}), set=change)
    assert totals(batch) == approx({"cheap": (HOURS + 1_920) * 2, "dear": (HOURS + 1_920) * 3})


def test_options_by_name_under_a_grid_are_the_same_from_written_files(plan):
    batch = tb.run(plan(compare_by="name", scenarios=WORK, grid={"runs": [1, 2]}, defaults={"price_per_gpu_hour": 1}))
    for path in ("p.yaml", *batch.write_all("out", format="xlsx,json")):
        assert totals(tb.run(path)) == {"c": 3 * 960, "a": 3 * 1_920, "b": 3 * 3_840}
        assert totals(tb.run(path, set={"name": "b"})) == {"b": 3 * 3_840}


def test_auto_keeps_to_a_pool_that_is_given_in_nodes(plan):
    pools = [{**RESERVED, "name": "small", "nodes": 1}, RESERVED]
    run = {"parameters_b": 7, "tokens_b": 140, "gpu_count": "auto", "deadline_days": 5, "pool": "small"}
    assert "allows only 8" in messages(tb.run(plan(pools=pools, scenarios=[run])))


def test_options_named_by_their_prices_say_that_a_change_left_the_names(plan):
    grid = {"price_per_gpu_hour": ["$2 per GPU-hour", "$24 per node-hour"]}
    path = plan(compare_by="price_per_gpu_hour", defaults={"gpus_per_node": 8}, scenarios=WORK, grid=grid)
    batch = tb.run(path, set={"price_per_gpu_hour*": 0.5})
    assert list(totals(batch).values()) == approx([HOURS, HOURS * 1.5])
    assert "names keep the figures" in messages(batch)


def test_a_smaller_pool_is_one_cause_of_what_auto_then_chooses(plan, cli):
    run = {"name": "a", "parameters_b": 7, "tokens_b": 140, "gpu_count": "auto", "deadline_days": 30}
    old, new = (
        plan(name, kind="plan", pools=[{**RESERVED, "nodes": nodes, "price_per_node_month": price}], scenarios=[run])
        for name, nodes, price in (("old.yaml", 64, 13_400), ("new.yaml", 32, 10_000))
    )
    text = cli("diff", old, new).out
    assert "the pool reserved" in text
    assert "largest" not in text


def test_a_diff_of_options_sums_no_cause_across_them(plan, cli):
    path = plan(scenarios=WORK, compare_by="vendor", grid={"vendor": QUOTES})
    text = cli("diff", path, "--what-if", "duration_days*=2").out
    assert f"{HOURS * 2:,}" in text
    assert f"{HOURS * 5:,}" not in text


def test_a_what_if_reaches_a_scenario_whose_name_holds_an_equals_sign(plan, cli):
    path = plan(kind="plan", scenarios=[held("lr=3e-4", 8, 10), held("b", 8, 10)])
    found = cli("diff", path, "--what-if", "lr=3e-4.duration_days=20", "--json").json
    assert [change["name"] for change in found["changes"]] == ["lr=3e-4"]
    assert found["totals"]["total_gpu_hours"]["percent"] == approx(50)


def test_a_free_option_is_the_cheapest_in_the_report(plan):
    path = plan(compare_by="price_per_gpu_hour", scenarios=WORK, grid={"price_per_gpu_hour": [2, 0]})
    text = re.sub(r"<[^>]+>", " ", tb.run(path).write("p.html").read_text(encoding="utf-8"))
    assert re.search(r"Its planned cost is\s+\$([\d,.]+)", text)[1] in ("0", "0.00")


def test_an_option_with_no_name_is_set_by_the_one_that_it_is_given(plan):
    offers = [{"gpu": "H100", "price_per_gpu_hour": 3}, {"gpu": "A100", "price_per_gpu_hour": 2}]
    batch = tb.run(plan(scenarios=WORK, compare_by="offer", grid={"offer": offers}), set={"offer": "A100"})
    assert totals(batch) == approx({"A100": 2 * HOURS})


DATED = {"kind": "plan", "start_date": "2027-01-01"}


@pytest.mark.parametrize("key", ["name", "Account", "Kind", "value", "position", "item", "period"])
def test_any_label_or_the_name_groups_a_workbook_and_a_ledger(plan, key):
    rows = [held(name, 8, 10, price_per_gpu_hour=2, labels={} if key == "name" else {key: name}) for name in "ab"]
    batch = tb.run(plan(**DATED, scenarios=rows), by=key)
    again = tb.run(batch.write("written.xlsx"))
    assert again.subtotals["total_cost"].to_list() == approx([3_840, 3_840])
    assert batch.ledger.group_by("line" if key == "name" else batch.ledger.columns[6]).len().height == 2


def test_options_by_name_have_a_budget_sheet(plan):
    rows = [held(name, 8, days, price_per_gpu_hour=2) for name, days in (("a", 10), ("b", 5))]
    written = tb.run(plan(**DATED, compare_by="name", scenarios=rows)).write("written.xlsx")
    assert tb.run(written).options["total_cost"].to_list() == approx([1_920, 3_840])


@pytest.mark.parametrize("field", ["pool", "team"])
def test_a_default_that_is_named_default_is_read_again(plan, field):
    pools = [{"name": name, "gpu": "H100", "gpu_count": 8, "days": 12} for name in ("default", "other")]
    batch = tb.run(plan(**DATED, pools=pools, defaults={field: "default"}, scenarios=[held("a", 8, 10)]))
    assert tb.run(batch.write("written.xlsx")).scenarios[field].to_list() == ["default"]
