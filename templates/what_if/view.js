// What an edited page shows in place of the report. `file` is the batch with no edits, which changes are measured from.
const FILTER = byId("scenarios-filter")?.cloneNode(true);
const headerRow = (headers) => element("thead", {}, element("tr", {}, headers));

// A plan's headline is a sum, and that of alternatives is the range of the selected ones.
function headlineOf(batch, name) {
  if (DATA.isPlan) return [DATA.hasOptions ? need(false) : batch.sum(name)];
  const values = batch.every().map((row) => row.figure(name)).filter((value) => value !== null);
  return values.length ? [Math.min(...values), Math.max(...values)] : [null];
}

function cards(batch, file) {
  return element("dl", { class: "cards" }, DATA.headlines.map((name) => {
    const [[value, most], [before]] = [batch, file].map((each) => ifKnown(() => headlineOf(each, name)) ?? []);
    const { header, display } = fieldOf(name), label = header + (most > value ? ", from" : "") + (DATA.invalid && DATA.isPlan ? ", incomplete" : "");
    const figure = element("span", { "data-field": name, "data-value": value ?? "" }, rounded(value, display));
    return element("div", {}, element("dt", {}, label),
      element("dd", {}, figure, changeOf(value, before, display), most > value && element("small", {}, `to ${rounded(most, display)}`)));
  }));
}

function setbacks(batch) {
  return DATA.setbacks.map(([key, one, several]) => ifKnown(() => {
    const names = batch.every().filter((row) => row.figure(key)).map((row) => `“${row.name}”`);
    const listed = `${counted(names.length, "scenario")} ${several}: ${names.slice(0, 3).join(", ")}${names.length > 3 ? " and others" : ""}.`;
    return names.length > 0 && note("error", names.length > 1 ? listed : `${names[0]} ${one}.`);
  }));
}

function cellOf(row, { name, isLarge }) {
  const { display, isInput } = fieldOf(name), value = ifKnown(() => row.figure(name));
  const figure = isLarge && value ? decimals(value, 0) : show(value, display === "amount" && !isInput ? "money" : display);
  const text = value === false ? element("span", { class: "tag error" }, "no") : figure;
  return element("td", typeof value === "number" ? { "data-v": value } : {}, text, !isInput && changeOf(value, row.file.get(name), display));
}

// A column with no figure is left out, and one with large figures has no decimals.
function columnsOf(batch) {
  return [...new Set([...DATA.columns, ...batch.edits.map((edit) => edit.field)])].flatMap((name) => {
    const values = batch.selected.map((row) => ifKnown(() => row.figure(name)) ?? null);
    return values.some((value) => value !== null) ? { name, isLarge: !fieldOf(name).isInput && values.some((value) => value >= 1e5) } : [];
  });
}

const headerOf = ({ name }) => element("th", { scope: "col", "data-column": name }, fieldOf(name).header);
const textHeader = (text) => element("th", { scope: "col", class: "text name" }, text);

function bestOptions(batch) {
  const columns = columnsOf(batch).filter(({ name }) => DATA.columns.includes(name));
  const rows = batch.ranked().flatMap(({ values, picks }) => {
    const label = DATA.ranking.work.flatMap(([, naming], at) => (values[at] === null ? [] : fill(naming, [show(values[at], "exact")]))).join(", ");
    const rowOf = (...cells) => element("tr", {}, element("th", { scope: "row" }, label), cells);
    if (!picks.size) return rowOf(element("td", { class: "text", colspan: 2 + columns.length }, DATA.ranking.noPick));
    return [...picks].map(([row, roles]) => rowOf(element("td", { class: "text" }, roles.join(", ")),
      element("td", { class: "text" }, element("a", { href: `#s${row.position}` }, row.name)), columns.map((column) => cellOf(row, column))));
  });
  const table = element("table", {}, headerRow([["Workload", "Best at", "Scenario"].map(textHeader), columns.map(headerOf)]), element("tbody", {}, rows));
  return rows.length > 0 && element("section", { id: "best-options" }, element("h2", {}, "Best options"), element("div", { class: "scroll" }, table));
}

function scenarioTable(batch) {
  const columns = columnsOf(batch), bodies = batch.selected.map((row) => {
    const opener = element("details", { class: "opener" }, element("summary", {}, row.name)), detail = element("div", {});
    opener.addEventListener("toggle", () => detail.replaceChildren(...(opener.open && !row.isWithheld ? detailOf(row) : [])));
    return element("tbody", { id: `s${row.position}` },
      element("tr", {}, element("th", { scope: "row" }, opener), columns.map((column) => cellOf(row, column))),
      element("tr", { class: "detail" }, element("td", { colspan: 1 + columns.length }, detail)));
  });
  const table = element("table", { class: "sortable", id: "scenarios" }, headerRow([textHeader(DATA.rowNoun), columns.map(headerOf)]), bodies);
  return columns.length > 0 && element("section", {}, element("h2", {}, `${DATA.rowNoun}s`),
    !DATA.coversSelection && note("", "These are the rows that the report listed, in the file's order. With the edits, the command may list others."),
    bodies.length > 1 && FILTER?.cloneNode(true),
    element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": `${DATA.rowNoun}s` }, table));
}

function problemsOf(batch) {
  const notes = batch.refused.map((edit) => (edit.fault ? note("error", edit.fault) : note("", `This page cannot follow the edit “${keyOf(edit)}=${edit.text}”, so it shows no figures.`)));
  const found = batch.scenarios.flatMap((row) => [...row.faults.map((text) => [text, "error", row]), ...(row.warnings ?? []).map((text) => [text, "warning", row])]);
  for (const [text, [[, tone, row], ...others]] of groupsOf(found, ([text]) => text)) {
    notes.push(note(tone, `“${row.name}”${others.length ? ` and ${show(others.length)} more` : ""}: ${text}`));
  }
  const isIdle = batch.hasCells && !batch.scenarios.some((row) => row.edited.size);
  return isIdle ? [note("warning", "No scenario has such a value to change. Type one.")] : notes.slice(0, 6);
}

// The parts before the controls, and those after them.
function viewOf(batch, file) {
  const charts = [...(DATA.isPlan ? planCharts(batch) : []), ...reportCharts(batch)];
  const before = [element("section", { id: "answer" }, cards(batch, file), element("div", { id: "setbacks" }, setbacks(batch)))];
  return [before, [ifKnown(() => bestOptions(batch)), element("div", { class: "pair" }, charts), scenarioTable(batch)].filter(Boolean)];
}
