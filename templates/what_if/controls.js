// The panel and the banner. saved.js or served.js defines editedFile(), and answer(), which is called whenever the edits change.
const CONTROLS = byId("what-if-controls"), MAIN = CONTROLS.closest("main") ?? document.body;
while (CONTROLS.parentElement !== MAIN) CONTROLS.parentElement.after(CONTROLS);
let edits = [];

// The parts of a report that stand before the controls, and those that stand after them.
function partsOf(main) {
  const parts = [...main.children], at = parts.findIndex((part) => part.matches("#what-if-controls, :has(#what-if-controls)"));
  parts[at].querySelector("#what-if-controls")?.remove();
  return [parts.slice(0, at + (parts[at].id !== CONTROLS.id)), parts.slice(at + 1)];
}

// Everything but the controls leaves the document, so nothing of an earlier answer can stay.
function showParts([before, after]) {
  const nameOf = (part) => `${part.closest("[id]")?.id} ${part.firstElementChild?.textContent}`;
  const opened = new Set(all("details[open]", MAIN).map(nameOf));
  partsOf(MAIN).flat().forEach((part) => part.remove());
  CONTROLS.before(...before);
  CONTROLS.after(...after);
  for (const part of all("details", MAIN)) part.open ||= opened.has(nameOf(part));
  enhanceReport();
  fitTables();
}

const tableOf = (scope) => DATA.tables.find((table) => table.names.includes(scope)) ?? DATA.tables[0];
const inputOf = ({ scope, field }) => tableOf(scope)?.inputs.find((input) => input.name === field);

// The distinct values that the file gives an input in this scope.
function valuesOf(input, scope) {
  const { names } = tableOf(scope);
  return [...new Set(input.values.filter((value, at) => value !== null && (!scope || names[at] === scope)))].sort((a, b) => a - b);
}

const describe = (edit) => `${inputOf(edit)?.label ?? edit.field}: ${asTyped(edit)}, for ${edit.scope ? `“${edit.scope}”` : "every scenario"}`;

function update(next) {
  edits = next.map(onOwnSetting);
  MAIN.classList.toggle("is-edited", edits.length > 0);
  byId("edited").hidden = !edits.length;
  byId("edits").replaceChildren(...edits.map((edit) => {
    const undo = element("button", { type: "button", class: "on-screen", "aria-label": `Undo ${describe(edit)}` }, "Undo");
    undo.addEventListener("click", () => update(edits.filter((each) => each !== edit)));
    return element("li", {}, describe(edit), undo);
  }));
  byId("command").textContent = commandOf(DATA.command, edits);
  byId("copied").textContent = "";
  showValues();
  answer();
}

// A command takes one --set for an input. So a factor on a value that the report was made with becomes a new value.
function onOwnSetting(edit) {
  const isSet = edit.sign === "*" && editsOf(DATA.set).some((own) => isSameInput(own, edit));
  const values = isSet && inputOf(edit) ? valuesOf(inputOf(edit), edit.scope) : [], value = values[0] * edit.text;
  return values.length === 1 && value >= 0 ? { ...edit, sign: "", text: String(significant(value, 12)) } : edit;
}

function setEdit(input, typed) {
  const scope = byId("scope").value, edit = { scope, field: input.name, sign: "", text: typed, ...(input.isNumber && signAndText(typed)) };
  const isReplaced = (each) => isSameInput(each, edit) || (typed && each.scope === scope && input.clears.includes(each.field));
  update([...edits.filter((each) => !isReplaced(each)), ...(typed ? [edit] : [])]);
}

function controlOf(input) {
  const id = `input-${input.name}`, ends = [input.values[0], input.values.at(-1)].map((value) => show(value, input.display));
  const own = !input.values.length ? "none" : ends[0] === ends[1] ? ends[0] : input.options ? "several" : ends.join(" to ");
  const box = input.options
    ? element("select", { id }, element("option", { value: "" }, `as in the file (${own})`), input.options.map((each) => new Option(each, each)))
    : element("input", { id, type: "text", autocomplete: "off", maxlength: 60, placeholder: own });
  box.addEventListener("input", () => setEdit(input, box.value.trim()));
  // Whole counts move in quarters, which keeps most of them whole.
  const range = { type: "range", min: -75, max: 100, step: input.display === "whole" ? 25 : 1, "aria-label": `Change ${input.header}` };
  const slider = input.isNumber && input.values.some((value) => value > 0) ? element("input", range) : null;
  slider?.addEventListener("input", () => setEdit(input, Number(slider.value) ? `*${significant(1 + slider.value / 100, 6)}` : ""));
  return element("div", { "data-input": input.name }, element("label", { for: id }, input.header), box, slider);
}

function showValues() {
  for (const control of all("#inputs > div")) {
    const edit = edits.find((each) => isSameInput(each, { scope: byId("scope").value, field: control.dataset.input }));
    const [box, slider] = all("input, select", control);
    if (box !== document.activeElement || box.options) box.value = edit ? asTyped(edit) : "";
    if (slider && slider !== document.activeElement) slider.value = (edit?.sign === "*" && 100 * edit.text - 100) || 0;
    slider?.setAttribute("aria-valuetext", edit ? asTyped(edit) : "as in the file");
  }
}

function showInputs() {
  const scope = byId("scope").value, inputs = tableOf(scope)?.inputs ?? [];
  byId("inputs").replaceChildren(...inputs.map((input) => controlOf({ ...input, values: valuesOf(input, scope) })));
  showValues();
}

function showPanel() {
  const chosen = byId("scope").value, tables = DATA.tables.filter((table, at) => table.names.length > (at ? 0 : 1));
  const groupOf = ({ title, names }) => element("optgroup", { label: title }, names.map((name) => new Option(name, name, false, name === chosen)));
  byId("scope").replaceChildren(new Option("every scenario", ""), ...tables.map(groupOf));
  byId("what-if").hidden = !DATA.tables.length;
  showInputs();
}

showPanel();
byId("scope").addEventListener("input", showInputs);
byId("reset").addEventListener("click", () => {
  update([]);
  byId("what-if").firstElementChild.focus();
});
byId("download").addEventListener("click", async () => {
  const text = await editedFile(), href = text && URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  if (href) element("a", { href, download: "what-if.yaml" }).click();
});
byId("copy-command").addEventListener("click", async () => {
  getSelection().selectAllChildren(byId("command"));
  const copying = navigator.clipboard?.writeText(byId("command").textContent) ?? Promise.reject();
  byId("copied").textContent = await copying.then(() => "Copied.", () => "The browser refused. Copy the selected text.");
});
