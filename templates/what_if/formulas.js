// Works out and words the steps that formula/to_javascript.py renders. It knows nothing of GPUs.
const isCall = Array.isArray;
const isVariable = (node) => typeof node === "string";
const isConstant = (node) => node === null || (typeof node === "object" ? "text" in node : !isVariable(node));
const constantOf = (node) => (node !== null && typeof node === "object" ? node.text : node);
const argumentsOf = (node) => (isCall(node) ? node.slice(1) : node?.args ?? []);
const variablesIn = (node) => (isVariable(node) ? [node] : argumentsOf(node).flatMap(variablesIn));

class Formulas {
  constructor({ steps, results, tables }) {
    Object.assign(this, { steps: new Map(Object.entries(steps)), results, tables, compiled: new Map() });
  }

  // A function of a row, and inside a sum of the table's entry at hand.
  compile(node) {
    if (isVariable(node)) return (row) => row.variable(node);
    if (isConstant(node)) return () => constantOf(node);
    if (!this.compiled.has(node)) this.compiled.set(node, isCall(node) ? this.compileCall(node) : this.compileTable(node));
    return this.compiled.get(node);
  }

  compileCall([name, ...nodes]) {
    const { apply, nulls } = OPERATORS[name];
    const args = nodes.map((each) => this.compile(each));
    // Only the branch taken is worked out, which saves most of the time.
    if (name === "when") return (row, entry) => args[args[0](row, entry) ? 1 : 2](row, entry);
    return (row, entry) => {
      const values = args.map((arg) => arg(row, entry));
      if (nulls === "PASS_ON" && values.includes(null)) return null;
      return apply(...(nulls === "COUNT_AS_FALSE" ? values.map(Boolean) : values));
    };
  }

  compileTable(node) {
    if (node.each) return (row, entry) => entry[node.each];
    const args = node.args.map((each) => this.compile(each));
    const columns = Object.entries(this.tables[node.table]);
    const entries = columns[0][1].map((_, at) => Object.fromEntries(columns.map(([name, values]) => [name, values[at]])));
    if (!node.keys) return (row) => sumOf(entries.map((entry) => args[0](row, entry)), true);
    const found = new Map();
    for (const entry of entries) {
      const key = JSON.stringify(node.keys.map((column) => entry[column]));
      found.set(key, found.has(key) ? null : entry[node.column]);
    }
    return (row) => {
      const key = args.map((arg) => arg(row));
      return key.includes(null) ? null : found.get(JSON.stringify(key)) ?? null;
    };
  }
}

class Row {
  constructor(formulas, columns) {
    Object.assign(this, { formulas, columns, known: new Map() });
  }

  variable(name) {
    if (!this.formulas.steps.has(name)) return this.columns[name] ?? null;
    if (!this.known.has(name)) this.known.set(name, this.valueOf(this.formulas.steps.get(name)));
    return this.known.get(name);
  }

  valueOf(node) {
    return this.formulas.compile(node)(this);
  }

  get(result) {
    return this.valueOf(this.formulas.results[result] ?? null);
  }

  // The formula with only the branches that this row took.
  narrow(node) {
    if (isConstant(node) || node.each) return node;
    if (isVariable(node)) return this.variable(node) === null ? null : node;
    if (!isCall(node)) return { ...node, args: node.args.map((arg) => this.narrow(arg)) };
    const [name, ...args] = node;
    if (name === "when") return this.narrow(args[this.valueOf(args[0]) ? 1 : 2]);
    if (name === "first_of") return this.narrow(args.find((arg) => this.valueOf(arg) !== null) ?? null);
    const [a, b] = (node = [name, ...args.map((arg) => this.narrow(arg))]).slice(1);
    if (node.slice(1).every(isConstant)) return this.valueOf(node);
    const neutral = { add: 0, subtract: 0, multiply: 1, divide: 1 }[name];
    if (neutral === undefined) return node;
    return b === neutral ? a : a === neutral && ["add", "multiply"].includes(name) ? b : node;
  }
}

// The text of a narrowed formula, and how tightly it binds.
function words(node, showVariable) {
  const ATOM = OPERATORS.sqrt.binds;
  if (isVariable(node)) return [showVariable(node), ATOM];
  if (isConstant(node)) return [showConstant(constantOf(node)), ATOM];
  if (node.each) return [`its ${node.each}`, ATOM];
  const parts = argumentsOf(node).map((arg) => words(arg, showVariable));
  const plain = parts.map(([text]) => text);
  if (!isCall(node)) {
    return [node.keys ? `${node.table}[${plain.join(", ")}].${node.column}` : `sum over ${node.table}(${plain[0]})`, ATOM];
  }
  const { binds, joinsMany, words: pattern } = OPERATORS[node[0]];
  const isLooser = (inner, at) => binds < ATOM && (inner < binds || (inner === binds && (at > 0 || joinsMany)));
  const texts = parts.map(([text, inner], at) => (isLooser(inner, at) ? `(${text})` : text));
  if (joinsMany) return parts.length > 1 ? [texts.join(pattern), binds] : parts[0];
  if (node[0] === "add" && texts[1].startsWith("-")) return [`${texts[0]} − ${texts[1].slice(1)}`, binds];
  return [pattern.replace(/\{(\d)\}/g, (_, at) => texts[at]), binds];
}

// Null if no value is there, or if one is missing from a sum that needs all.
function sumOf(values, needsAll) {
  const given = values.filter((value) => value !== null);
  return given.length && !(needsAll && given.length < values.length) ? given.reduce((a, b) => a + b) : null;
}
