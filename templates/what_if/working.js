// An opened scenario: its figures and its working, as results/working.py gives them for the file.
const argumentsOf = (node) => (isCall(node) ? node.slice(1) : node?.args ?? []);
const variablesIn = (node) => (isVariable(node) ? [node] : argumentsOf(node).flatMap(variablesIn));

function withUnit(name, value) {
  const { display, unit } = fieldOf(name);
  return show(value, display, true) + (typeof value !== "number" ? "" : unit === "B" ? unit : ` ${unit}`.trimEnd());
}

// The formula with only the branches that this row took.
function narrow(row, node) {
  if (isConstant(node) || node.each) return node;
  if (isVariable(node)) return row.variable(node) === null ? null : node;
  if (!isCall(node)) return { ...node, args: node.args.map((arg) => narrow(row, arg)) };
  const [name, ...args] = node;
  if (name === "when") return narrow(row, args[row.valueOf(args[0]) ? 1 : 2]);
  if (name === "first_of") return narrow(row, args.find((arg) => row.valueOf(arg) !== null) ?? null);
  const [a, b] = (node = [name, ...args.map((arg) => narrow(row, arg))]).slice(1);
  if (node.slice(1).every(isConstant)) return row.valueOf(node);
  const neutral = { add: 0, subtract: 0, multiply: 1, divide: 1 }[name] ?? NaN;
  return b === neutral ? a : a === neutral && ["add", "multiply"].includes(name) ? b : node;
}

// The text of a narrowed formula, and how tightly it binds.
function words(node, showVariable) {
  const ATOM = OPERATORS.sqrt.binds, value = constantOf(node);
  if (isVariable(node)) return [showVariable(node), ATOM];
  if (typeof node === "number") return [Math.abs(node) >= 1e6 ? scientific(significant(node, 6)) : decimals(significant(node, 7), 12), ATOM];
  if (isConstant(node) || node.each) return [node?.each ? `its ${node.each}` : show(value ?? "none"), ATOM];
  const parts = argumentsOf(node).map((arg) => words(arg, showVariable)), plain = parts.map(([text]) => text).join(", ");
  if (!isCall(node)) return [node.keys ? `${node.table}[${plain}].${node.column}` : `sum over ${node.table}(${plain})`, ATOM];
  const { binds, joinsMany, words: pattern } = OPERATORS[node[0]];
  const isLooser = (inner, at) => binds < ATOM && (inner < binds || (inner === binds && (at > 0 || joinsMany)));
  const texts = parts.map(([text, inner], at) => (isLooser(inner, at) ? `(${text})` : text));
  if (joinsMany) return parts.length > 1 ? [texts.join(pattern), binds] : parts[0];
  return [pattern.replace(/\{(\d)\}/g, (_, at) => texts[at]), binds];
}

function workingOf(row, names) {
  const lines = new Map(), formulaOf = (name) => (FORMULAS.steps.has(name) ? narrow(row, FORMULAS.steps.get(name)) : name);
  // Follows names that only pass another's value on.
  const originOf = (name, formula = formulaOf(name)) => (isVariable(formula) && formula !== name ? originOf(formula) : name.replace(/^typed\./, ""));
  const numberOf = (name) => {
    const { display } = fieldOf(originOf(name)), value = row.variable(name);
    return show(value, display === "amount" && Math.abs(value) < 100 ? "exact" : display);
  };
  const visit = (name) => ifKnown(() => {
    const formula = formulaOf(name);
    if (lines.has(name) || isConstant(formula) || formula === name || (isVariable(formula) && fieldOf(name).isInput)) return;
    variablesIn(formula).map((each) => originOf(each)).filter((each) => each !== name).forEach(visit);
    lines.set(name, element("p", {}, `${fieldOf(name).label} `, element("code", { class: "soft" }, `= ${words(formula, originOf)[0]}`),
      element("br", {}), element("code", {}, words(formula, numberOf)[0]), " = ", element("b", {}, withUnit(name, row.variable(name)))));
  });
  names.forEach(visit);
  return [...lines.values()];
}

function detailOf(row) {
  const names = DATA.shown.filter((name) => ifKnown(() => row.figure(name) !== null));
  const lineOf = (name) => element("div", {}, element("dt", {}, fieldOf(name).label),
    element("dd", {}, withUnit(name, row.get(name)), fieldOf(name).display !== "date" && changeOf(row.get(name), row.file.get(name), fieldOf(name).display)));
  const topics = [...groupsOf(names, (name) => fieldOf(name).topic)];
  const blocks = topics.map(([topic, some]) => element("div", {}, element("h3", {}, topic), element("dl", {}, some.map(lineOf))));
  return [element("div", { class: "blocks" }, blocks), element("h3", {}, "Working"), element("div", { class: "working" }, workingOf(row, names))];
}
