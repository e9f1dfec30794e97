// An opened scenario under the edits, as templates/scenario.html and results/working.py give it for the file.
function block(title, lines) {
  const entries = lines.map(([label, ...figure]) => element("div", {}, element("dt", {}, label), element("dd", {}, figure)));
  return lines.length > 0 && element("div", {}, element("h3", {}, title), element("dl", {}, entries));
}

function sideTable(title, scenario, sweep, header, keyText, isOwn) {
  const columns = DATA.sideTables[sweep], { over } = SWEEPS[sweep];
  const rows = scenario.swept(sweep).map((row) => element("tr", isOwn(row.get(over)) ? { class: "own" } : {},
    [keyText(row.get(over)), ...columns.map(([name, , display]) => inColumn(row.get(name), display))].map((text) => element("td", {}, text))));
  const head = element("thead", {}, element("tr", {}, [header, ...columns.map(([, text]) => text)].map((text) => element("th", { scope: "col" }, text))));
  return rows.length > 0 && element("div", {}, element("h3", {}, title), element("div", { class: "scroll" }, element("table", {}, head, rows)));
}

function workingOf(scenario, names) {
  const narrowed = new Map(), lines = new Map();
  const formulaOf = (name) => {
    if (!narrowed.has(name)) narrowed.set(name, FORMULAS.steps.has(name) ? scenario.narrow(FORMULAS.steps.get(name)) : name);
    return narrowed.get(name);
  };
  // Follows names that only pass another's value on.
  const originOf = (name) => (isVariable(formulaOf(name)) && formulaOf(name) !== name ? originOf(formulaOf(name)) : name.replace(/^typed\./, ""));
  const numberOf = (name) => {
    const { display } = fieldOf(originOf(name)), value = scenario.variable(name);
    return show(value, display === "amount" && Math.abs(value) < 100 ? "exact" : display);
  };
  const visit = (name) => {
    const formula = formulaOf(name);
    if (lines.has(name) || isConstant(formula) || formula === name || (isVariable(formula) && fieldOf(name).isInput)) return;
    variablesIn(formula).map(originOf).filter((each) => each !== name).forEach(visit);
    lines.set(name, element("p", {}, `${fieldOf(name).label} `, element("code", { class: "soft" }, `= ${words(formula, originOf)[0]}`),
      element("br", {}), element("code", {}, words(formula, numberOf)[0]), " = ", element("b", {}, withUnit(name, scenario.variable(name)))));
  };
  names.forEach(visit);
  return [...lines.values()];
}

function detailOf(scenario) {
  if (scenario.faults.length) return scenario.faults.map((fault) => element("p", { class: "note error" }, fault));
  const before = FILE.at.get(scenario.position), isGiven = (name) => scenario.get(name) !== null;
  const line = (name) => [fieldOf(name).label, withUnit(name, scenario.get(name)), changeOf(scenario.get(name), before.get(name), name)];
  const inputs = [...new Set([...DATA.typed, ...INPUTS.keys()])].filter((name) => isGiven(name) && !DATA.shown.includes(name));
  const shown = DATA.shown.filter(isGiven), topics = [...new Set(shown.map((name) => fieldOf(name).topic))];
  const labels = Object.entries(DATA.labels).filter(([, column]) => scenario.columns[column] !== null).map(([header, column]) => [header, scenario.columns[column]]);
  const measure = scenario.get("total_cost") === null ? 1 : 2;
  const parts = DATA.parts.filter((part) => Math.abs(scenario.get(part[measure])) > 1e-9).map((part) => [part[0], withUnit(part[measure], scenario.get(part[measure]))]);
  return [
    element("div", { class: "blocks" }, block("Inputs", [...inputs.map(line), ...labels]),
      topics.map((topic) => block(topic, shown.filter((name) => fieldOf(name).topic === topic).map(line))),
      parts.length > 1 && block("From clean compute to the total", parts)),
    element("div", { class: "side-by-side" },
      sideTable("At other MFUs", scenario, "sensitivity", "MFU (%)", show, (mfu) => Math.abs(mfu - scenario.get("mfu_percent")) < 1e-9),
      sideTable("What the budget buys", scenario, "capacity", "Budget", (multiple) => `${show(multiple)} ×`, (multiple) => multiple === 1)),
    element("h3", {}, "Working"),
    element("div", { class: "working" }, workingOf(scenario, shown)),
  ];
}

// Only open ones are drawn. A scenario that no edit reaches keeps the file's own detail.
const FILE_DETAILS = new Map();
function showDetails(plan) {
  for (const opener of all("#scenarios .opener[open]")) {
    const body = opener.closest("tbody"), holder = body.querySelector(".detail > td > div"), scenario = plan.at.get(Number(body.id.slice(1)));
    if (!FILE_DETAILS.has(body)) FILE_DETAILS.set(body, [...holder.childNodes]);
    holder.replaceChildren(...(scenario.edited.size || scenario.faults.length ? detailOf(scenario) : FILE_DETAILS.get(body)));
  }
}
