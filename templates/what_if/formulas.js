// Works out the steps that formula/to_javascript.py renders. It knows nothing of GPUs.
const isCall = Array.isArray;
const isVariable = (node) => typeof node === "string";
const isConstant = (node) => node === null || (typeof node === "object" ? "text" in node : !isVariable(node));
const constantOf = (node) => (node !== null && typeof node === "object" ? node.text : node);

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
    // Only what decides the result is worked out, so a figure that is not known spoils no formula that passes it by.
    if (name === "when") return (row, entry) => args[args[0](row, entry) ? 1 : 2](row, entry);
    if (name === "first_of") return (row, entry) => args.reduce((found, arg) => found ?? arg(row, entry), null);
    if (name === "and" || name === "or") return (row, entry) => args[name === "and" ? "every" : "some"]((arg) => arg(row, entry));
    return (row, entry) => {
      const values = [];
      for (const arg of args) if (values.push(arg(row, entry)) && nulls === "PASS_ON" && values.at(-1) === null) return null;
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
}

// Null if no value is there, or if one is missing from a sum that needs all.
function sumOf(values, needsAll) {
  const given = values.filter((value) => value !== null);
  return given.length && !(needsAll && given.length < values.length) ? given.reduce((a, b) => a + b) : null;
}
