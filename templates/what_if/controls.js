// The panel and the banner. The address is where the edits are kept.
let edits = [], plan = null;
const editOf = (field) => edits.find((edit) => edit.scenario === byId("scope").value && edit.field === field);

// A row in a priced pool may have no price of its own, so one price for all becomes the change that leads to it.
function forPools(edit) {
  if (!DATA.pools || edit.field !== DATA.price.field || edit.sign || edit.scenario) return edit;
  const prices = new Set((FILE ??= new Plan([])).scenarios.map((scenario) => scenario.get(edit.field)).filter(Boolean));
  const [price] = prices, { value, fault } = readEdit(edit);
  return prices.size === 1 && !fault ? { ...edit, sign: "*", text: String(significant(value / price, 12)) } : edit;
}

function setEdit(field, edit) {
  const others = edits.filter((each) => each !== editOf(field));
  // Of two ways to say one thing, the later counts.
  const isRival = (each) => edit && each.scenario === edit.scenario && INPUTS.get(field).clears.includes(each.field);
  update([...others.filter((each) => !isRival(each)), ...(edit ? [forPools(edit)] : [])]);
}

function update(next) {
  edits = next;
  writeAddress(edits);
  FILE ??= new Plan([]);
  plan = edits.length ? new Plan(edits) : FILE;
  for (const draw of [showHeadlines, showBestOptions, showTable, showMoney, showCharts, showDetails, showBanner, showInputs]) draw(plan);
  if (DATA.coversSelection) showSetbacks(plan);
  markWhatIsNotRedone(edits.length > 0);
}

function showBanner() {
  byId("edited").hidden = byId("edited-tag").hidden = !edits.length;
  byId("edits").replaceChildren(...edits.map((edit) => {
    const undo = element("button", { type: "button", class: "on-screen", "aria-label": `Undo ${describeEdit(edit)}` }, "Undo");
    undo.addEventListener("click", () => update(edits.filter((each) => each !== edit)));
    return element("li", {}, describeEdit(edit), undo);
  }));
  const problems = new Map();
  for (const scenario of plan.scenarios) {
    const held = scenario.edited.size && !scenario.faults.length ? scenario.messages("warning") : new Map();
    const known = held.size ? FILE.at.get(scenario.position).messages("warning") : held;
    const found = [...scenario.faults.map((text) => [text, text, "error"]), ...[...held].filter(([rule]) => !known.has(rule)).map(([rule, text]) => [rule, text, "warning"])];
    for (const [key, text, kind] of found) problems.set(key, { text, kind, name: scenario.name, ...problems.get(key), count: (problems.get(key)?.count ?? 0) + 1 });
  }
  const notes = [...problems.values()].slice(0, 6).map(({ text, kind, name, count }) => {
    const who = plan.edits.some((edit) => edit.fault === text) ? "" : `“${name}”${count > 1 ? ` and ${show(count - 1)} more` : ""}: `;
    return element("p", { class: `note ${kind}` }, who + text);
  });
  const idle = plan.isSound ? plan.edits.filter((edit) => !plan.scenarios.some((each) => each.edited.has(edit.field))) : [];
  notes.push(...idle.map((edit) => element("p", { class: "note warning" }, `${fieldOf(edit.field).label} has no value to change. Type one.`)));
  byId("edit-problems").replaceChildren(...notes);
  const kept = DATA.kept.filter((name) => plan.scenarios.some((scenario) => keptOf(scenario).includes(name))).map((name) => fieldOf(name).label);
  byId("kept").textContent = [
    kept.length && `Searches are not run again, so these stay as they were chosen for the file: ${kept.join(", ")}.`,
    ...DATA.caveats,
    !DATA.isWhole && "The batch is large, so the edits reach only the scenarios in the table, and a summary of the whole is left out.",
  ].filter(Boolean).join(" ");
  byId("copy-command").disabled = byId("download").disabled = !plan.isSound;
  byId("command").hidden = true;
  byId("copied").textContent = "";
}

function showInputs() {
  const scope = byId("scope").value, scenarios = (FILE ??= new Plan([])).scenarios.filter((scenario) => !scope || scenario.name === scope);
  for (const control of all("#inputs > div")) {
    const name = control.dataset.input, edit = editOf(name), [box, slider] = all("input, select", control);
    const values = [...new Set(scenarios.map((scenario) => scenario.get(name)).filter((value) => value !== null))].sort((a, b) => a - b);
    const ends = [values[0], values.at(-1)].map((value) => show(value ?? null, fieldOf(name).display));
    const own = !values.length ? "none" : ends[0] === ends[1] ? ends[0] : typeof values[0] === "number" ? ends.join(" to ") : "several";
    const { fault, value } = edit ? readEdit(edit) : {};
    if (box.options) box.options[0].textContent = `as in the file (${own})`;
    else box.placeholder = own;
    if (box !== document.activeElement || box.options) box.value = !edit ? "" : box.options ? value ?? "" : changeAsTyped(edit);
    box.setAttribute("aria-invalid", Boolean(fault));
    control.querySelector(".fault").textContent = fault ?? "";
    if (!slider) continue;
    slider.disabled = !values.some(Boolean);
    const factor = !edit || fault ? 1 : edit.sign === "*" ? value : !edit.sign && values.length === 1 ? value / values[0] : 1;
    if (slider !== document.activeElement) slider.value = 100 * factor - 100;
    slider.setAttribute("aria-valuetext", edit ? changeAsTyped(edit) : "as in the file");
    slider.dataset.only = values.length === 1 ? values[0] : "";
  }
}

function controlOf(input) {
  const id = `input-${input.name}`, isWhole = fieldOf(input.name).display === "whole";
  const box = input.options
    ? element("select", { id }, element("option", { value: "" }), input.options.map((option) => element("option", { value: option }, option)))
    : element("input", { id, type: "text", autocomplete: "off", maxlength: 60 });
  box.addEventListener("input", () => setEdit(input.name, box.value.trim() && typedEdit(byId("scope").value, input.name, box.value)));
  // Whole counts move in quarters, which keeps most of them whole.
  const slider = input.sizes && element("input", { type: "range", min: -75, max: 100, step: isWhole ? 25 : 1, value: 0, "aria-label": `Change ${input.header}` });
  slider?.addEventListener("input", () => {
    const factor = 1 + slider.value / 100, only = slider.dataset.only * factor;
    const typed = only ? String(isWhole ? Math.round(only) : significant(only, 4)) : `*${significant(factor, 6)}`;
    setEdit(input.name, factor !== 1 && typedEdit(byId("scope").value, input.name, typed));
  });
  return element("div", { "data-input": input.name }, element("label", { for: id }, input.header), box, slider, element("span", { class: "fault" }));
}

byId("inputs").append(...DATA.inputs.map(controlOf));
byId("scope").append(...(NAMES.length > 1 ? NAMES.map((name) => element("option", { value: name }, name)) : []));
byId("scope").addEventListener("input", showInputs);
byId("what-if").hidden = false;
byId("what-if").addEventListener("toggle", showInputs);
byId("scenarios").addEventListener("toggle", () => plan && showDetails(plan), true);
byId("reset").addEventListener("click", () => {
  update([]);
  byId("what-if").firstElementChild.focus();
});
byId("copy-command").addEventListener("click", async () => {
  byId("command").textContent = commandOf(plan);
  byId("command").hidden = false;
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copied").textContent = "Copied.";
  } catch {
    byId("copied").textContent = "The browser keeps its clipboard to itself. Copy it from here:";
  }
});
byId("download").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([yamlOf(plan)], { type: "application/yaml" }));
  element("a", { href, download: "what-if.yaml" }).click();
});

function followAddress() {
  const linked = editsOfAddress();
  if (JSON.stringify(linked) === JSON.stringify(edits)) return;
  byId("what-if").open ||= linked.length > 0;
  update(linked);
}
addEventListener("hashchange", followAddress);
followAddress();
