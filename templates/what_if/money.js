// The tables of options, commitments and subtotals. A row stands for the scenarios that the file put in it.
function moneyFigures(plan, { where, pool, line }) {
  const scenarios = plan.scenarios.filter((_, at) => where.every(([column, value]) => DATA.rows[column][at] === value));
  const isOption = DATA.comparedBy && where.length === 1 && !pool && !line;
  const figure = (name) => {
    if (pool) return plan.pools.figure(pool, plan.uses("total_cost", scenarios), name);
    const lines = DATA.pools?.hours[name] ? plan.pools.lines(plan.uses(name, scenarios)) : [];
    if (line) return lines.find(([label]) => label === line)?.[1] ?? 0;
    if (name === "late") return scenarios.filter((scenario) => scenario.get("meets_deadline") === false).length;
    const sum = plan.total(name, scenarios);
    return sum !== null && (isOption || !where.length) ? sum + (sumOf(lines.map(([, amount]) => amount)) ?? 0) : sum;
  };
  return (name) => (plan.isSound ? figure(name) : null);
}

const optionRows = () => DATA.money.flatMap((table) => table.rows).filter((row) => "name" in row);

// The options that have a total cost, the cheapest first.
function rankedOptions(plan) {
  const options = optionRows().filter((row) => row.isWhole).map((row) => ({ ...row, figure: moneyFigures(plan, row) }));
  const costed = options.map((each) => ({ ...each, cost: each.figure("total_cost"), late: each.figure("late") }));
  return costed.filter((each) => each.cost !== null).sort((a, b) => significant(a.cost, 12) - significant(b.cost, 12));
}

// As options_verdict in output/money.py words it.
function optionsVerdict(plan) {
  const ranked = rankedOptions(plan), [best, next] = ranked, money = (amount) => rounded(amount, "money");
  if (!best) return "No option has a total cost for all of its scenarios.";
  const onTime = ranked.find((each) => !each.late), unranked = optionRows().length - ranked.length;
  return [
    `The cheapest option is “${best.name}”, at ${money(best.cost)}${next ? `, which is ${money(next.cost - best.cost)} less than “${next.name}”` : ""}.`,
    best.purchase && `It takes a purchase of ${money(best.purchase)}, of which only the term's depreciation counts.`,
    best.late && `It has ${counted(best.late, "late scenario")}${onTime ? `; the cheapest with none is “${onTime.name}”, at ${money(onTime.cost)}` : ""}.`,
    unranked && `Not ranked, for an invalid scenario or a missing price: ${counted(unranked, "option")}.`,
  ].filter(Boolean).join(" ");
}

function commitmentSentence(plan) {
  const pools = plan.isSound ? plan.pools.paidFor(plan.uses("total_cost")) : [];
  const sums = ["committed_cost", "used_cost", "idle_cost", "overflow_cost"].map((name) => sumOf(pools.map((pool) => pool.get(name))));
  const [committed, used, idle, overflow] = sums.map((sum) => rounded(sum, "money"));
  return `${committed} is committed to pools: ${used} is used, and ${idle} is idle.${sums[3] ? ` Hours beyond the pools cost ${overflow} more.` : ""}`;
}

function showMoney(plan) {
  document.querySelector("#decision:not(.as-filed)")?.replaceChildren(optionsVerdict(plan));
  document.querySelector("#commitment:not(.as-filed)")?.replaceChildren(commitmentSentence(plan));
  for (const { id, columns, rows } of DATA.money) {
    const figures = rows.map((row) => moneyFigures(plan, row));
    const costs = figures.map((figure, at) => (rows[at].isWhole === false ? null : figure("total_cost")));
    const measure = measureOf(plan.total("total_cost"));
    const derived = {
      extra: (at) => (costs[at] === null ? null : costs[at] - Math.min(...costs.filter((cost) => cost !== null))),
      share: (at) => (plan.total(measure) ? (100 * figures[at](measure)) / plan.total(measure) : null),
      use_percent: (at) => (figures[at]("committed_cost") ? (100 * figures[at]("used_cost")) / figures[at]("committed_cost") : null),
    };
    [...byId(id).querySelector("tbody").rows].forEach((row, at) => columns.forEach(([name, display], column) => {
      if (display !== "text" && name !== "invalid") row.cells[column].textContent = inColumn(derived[name] ? derived[name](at) : figures[at](name), display);
    }));
  }
}
