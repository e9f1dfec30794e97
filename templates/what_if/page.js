// Writes a plan's figures into the page. FILE is the plan with no edits, which each change is measured from.
let FILE;
const changeOf = (value, before, name) => {
  const text = changeText(value, before, fieldOf(name).display);
  return text && element("small", { class: "change" }, ` ${text}`);
};
const tag = (kind, text) => element("span", { class: `tag ${kind}` }, text);

function showHeadlines(plan) {
  all("#answer .change").forEach((each) => each.remove());
  for (const figure of all("#answer [data-of]")) {
    const name = figure.dataset.field ?? figure.dataset.figure, value = plan.figure(figure.dataset.of, name);
    figure.dataset.value = value ?? "";
    figure.textContent = rounded(value, fieldOf(name).display);
    if (figure.dataset.field) figure.after(changeOf(value, FILE.figure(figure.dataset.of, name), name));
  }
  // Without a figure for a bad value, what the file showed stays in sight as a dash.
  for (const part of all("#answer .if-given")) {
    const { field, figure, of, value } = part.querySelector("[data-of]").dataset;
    part.dataset.wasHidden ??= part.hidden;
    part.hidden = value === "" && (part.dataset.wasHidden === "true" || (plan.isSound && FILE.figure(of, field ?? figure) !== null && !field));
  }
  for (const interval of all("#answer .interval")) interval.hidden = new Set(all("[data-of]", interval).map((end) => end.textContent)).size < 2;
  byId("best")?.replaceChildren(plan.pick?.scenario.name ?? NONE);
  byId("best")?.setAttribute("href", `#s${plan.pick?.scenario.position ?? ""}`);
  if (plan.pick) byId("best-at")?.replaceChildren(bestAt(plan.pick.roles));
  if (plan.pick) byId("best-for")?.replaceChildren(workloadLabel(plan.workloads[0]));
}

function showSetbacks(plan) {
  const notes = [...DATA.setbacks, [...DATA.atRisk, "warning"]].map(([key, one, several, tone = "error"]) => {
    const names = plan.selected.filter((scenario) => scenario.figure(key)).map((scenario) => `“${scenario.name}”`);
    const parts = names.length > DATA.named ? [...names.slice(0, DATA.named), `${show(names.length - DATA.named)} more`] : names;
    const listed = [parts.slice(0, -1).join(", "), parts.at(-1)].filter(Boolean).join(" and ");
    const sentence = names.length > 1 ? `${counted(names.length, "scenario")} ${several}: ${listed}.` : `${listed} ${one}.`;
    return names.length ? element("p", { class: `note ${tone}` }, sentence) : "";
  });
  byId("setbacks").replaceChildren(...notes);
}

function bestAt(roles) {
  const { onTime } = DATA.ranking;
  const plain = roles.filter((role) => !(role.endsWith(onTime) && roles.includes(role.slice(0, -onTime.length))));
  return plain.join(" and ").replace(/./, (letter) => letter.toUpperCase()) + (plain.length < roles.length ? ", and on time" : "");
}

const FILE_LABELS = all("#best-options tbody th b").map((label) => label.textContent);
function workloadLabel({ key }) {
  const values = JSON.parse(key), shown = (value) => show(value, "exact");
  const parts = DATA.ranking.work.map(([, , naming], at) => values[at] !== null && fill(naming, [shown(values[at])]));
  return FILE_LABELS[FILE.workloads.findIndex((each) => each.key === key)] ?? parts.filter(Boolean).join(", ");
}

function showBestOptions(plan) {
  const table = document.querySelector("#best-options table");
  if (!table || !DATA.coversSelection) return;
  const cellsOf = ({ scenario, roles }) => {
    const [cost, low, high, meets] = ["total_cost", "total_cost_low", "total_cost_high", "meets_deadline"].map((name) => scenario.get(name));
    const measures = new Set(DATA.ranking.roles.filter((role) => role.measure && roles.includes(role.name)).map((role) => role.measure));
    const figures = [...measures].map((name) => `, ${fieldOf(name).label.replace(/./, (letter) => letter.toLowerCase())} ${show(scenario.get(name), fieldOf(name).display)}`);
    return [
      element("td", { class: "text" }, bestAt(roles)),
      element("td", { class: "text" }, element("a", { href: `#s${scenario.position}` }, scenario.name),
        measures.size > 0 && [" ", element("small", {}, `${show(scenario.get("tokens_b"))}B tokens${figures.join("")}`)]),
      element("td", {}, element("b", {}, cost === null ? `${rounded(scenario.get("total_gpu_hours"))} GPU-hours` : rounded(cost, "money")),
        changeOf(cost, FILE.at.get(scenario.position).get("total_cost"), "total_cost"),
        low !== null && [element("br", {}), element("small", {}, `${rounded(low, "money")} to ${rounded(high, "money")}`)]),
      element("td", {}, showDays(scenario.get("elapsed_days"))),
      element("td", {}, meets === null ? NONE : meets ? tag("good", "on time") : tag("error", "late")),
    ];
  };
  const bodies = plan.workloads.map((workload) => {
    const head = element("th", { scope: "rowgroup", rowspan: workload.picks.length || 1 }, element("b", {}, workloadLabel(workload)), " ",
      element("small", {}, counted(workload.options.length, "option")), workload.remark && [" ", tag("warning", workload.remark)]);
    const rows = workload.picks.length ? workload.picks.map(cellsOf) : [[element("td", { colspan: 5 })]];
    return element("tbody", {}, rows.map((cells, at) => element("tr", {}, !at && head, cells)));
  });
  table.replaceChildren(table.tHead, ...bodies);
}

function writeCell(cell, name, value, before) {
  const { display, isInput } = fieldOf(name);
  let text = isInput ? show(value, display) : inColumn(value, display);
  if (name === "elapsed_days" && value !== null && value < 2) text += ` (${show(value * 24)} h)`;
  if (typeof value === "number") cell.dataset.v = value;
  else delete cell.dataset.v;
  cell.replaceChildren(value === false ? tag("error", "late") : text, ["total_cost", "total_gpu_hours", "elapsed_days"].includes(name) ? changeOf(value, before, name) : "");
}

function showTable(plan) {
  const table = byId("scenarios"), headers = [...table.tHead.rows[0].cells];
  const lines = plan.selected.map((scenario) => [scenario, byId(`s${scenario.position}`).rows[0]]);
  headers.forEach((header, column) => {
    const name = header.dataset.column;
    if (!name) return;
    header.dataset.wasHidden ??= header.hidden;
    header.hidden = header.dataset.wasHidden === "true" && plan.selected.every((scenario) => scenario.figure(name) === null);
    for (const [scenario, line] of lines) {
      line.cells[column].hidden = header.hidden;
      if (!header.hidden) writeCell(line.cells[column], name, scenario.figure(name), FILE.at.get(scenario.position).get(name));
    }
    const sum = table.tFoot?.rows[0].cells[column];
    if (sum) sum.hidden = header.hidden;
    if (sum && !header.hidden && name in DATA.sums) writeCell(sum, name, plan.total(name), FILE.total(name));
  });
  for (const [scenario, { cells: [head] }] of lines) {
    head.querySelector(".tag")?.remove();
    if (scenario.figure("fits_in_memory") === false) head.append(tag("warning", "does not fit in memory"));
  }
  table.dispatchEvent(new Event("rowschange"));
}

// Whatever is not marked as following the edits says that it does not, so a new part of the page is never wrong in silence.
function markWhatIsNotRedone(isEdited) {
  const partial = DATA.coversSelection ? "" : ", #best-options, #setbacks";
  const parts = all(`main > :not([data-live], header, footer), figure:not([data-live]), .as-filed${partial}`);
  for (const part of parts) part.classList.toggle("not-redone", isEdited && !part.parentElement.closest(".not-redone"));
}
