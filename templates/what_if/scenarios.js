// The file's scenarios under a list of edits, by the formulas that results/what_if.py gives.
// Asking for a figure that they cannot give exactly throws UNKNOWN, and so withholds all that rests on it.
const UNKNOWN = Symbol("unknown");
const FORMULAS = new Formulas(DATA.formulas);
const ARITHMETIC = { "*": OPERATORS.multiply, "/": OPERATORS.divide, "+": OPERATORS.add, "-": OPERATORS.subtract };

function ifKnown(work) {
  try {
    return work();
  } catch (error) {
    if (error !== UNKNOWN) throw error;
  }
}

function need(condition) {
  if (!condition) throw UNKNOWN;
}

class Scenario extends Row {
  // `file` is the same scenario with no edits.
  constructor(at, file) {
    super(FORMULAS, { ...DATA.absent });
    for (const [column, values] of Object.entries(DATA.rows)) this.columns[column] = values[at];
    Object.assign(this, { file, name: this.columns.name, position: this.columns.position, edited: new Set(), faults: [] });
  }

  // What a search chose holds while the search's inputs are unchanged. What the schedule gave never does.
  variable(name) {
    const given = this.file && DATA.given[name];
    if (!given || this.known.has(name)) return this.known.has(name) ? this.known.get(name) : super.variable(name);
    const applies = (given.restsOn || this.isChecked) && this.get(given.when);
    need(!applies || given.restsOn?.every((column) => (this.variable(column) ?? false) === (this.file.variable(column) ?? false)));
    return this.known.set(name, applies ? super.variable(name) : null).get(name);
  }

  figure(key) {
    need(!this.isWithheld);
    return this.get(key);
  }

  // The stages of resolve/stages.py: values for all, values for this row, defaults, and then changes.
  edit(edits) {
    const own = edits.filter((edit) => edit.scope === this.name), ownValues = own.filter((edit) => !edit.sign);
    const forAll = edits.filter((edit) => !edit.scope).map((edit) => ({ ...edit, input: INPUTS.get(edit.field) }));
    this.write(forAll.filter(({ sign, input }) => !sign && this.get(input.reaches)));
    for (const mark of ownValues.flatMap(({ field }) => INPUTS.get(field).marks)) this.columns[mark] = true;
    this.write(ownValues);
    for (const { field, takes, taken, left } of DATA.defaults.filter(() => this.edited.size)) {
      if (this.get(takes) === this.file.get(takes)) continue;
      need(taken);
      Object.assign(this.columns, this.get(takes) ? taken : this.columns[`default.${field}`] && left);
      this.edited.add(field);
      this.known.clear();
    }
    const isPinned = ({ field, input }) => ownValues.some((edit) => [field, ...input.clears].includes(edit.field));
    this.write(forAll.filter((edit) => edit.sign && !isPinned(edit)).flatMap((edit) => this.changed(edit)));
    this.write(own.filter((edit) => edit.sign).flatMap((edit) => this.changed(edit)));
  }

  // A change as values, one for each way in which this row gives the input.
  changed({ scope, field, sign, value }) {
    const { ways, blankIsZero } = INPUTS.get(field);
    const values = ways.flatMap(([way, start, size]) => {
      const from = this.get(start) ?? (blankIsZero && "+-".includes(sign) ? 0 : null);
      if (from === null || this.columns[`bad.${way}`]) return [];
      const changed = significant(ARITHMETIC[sign].apply(from, value) * this.get(size), 14), fault = rangeFault(way, changed);
      need(fault !== undefined);
      if (fault) this.faults.push(fault);
      return [{ scope, field: way, sign, value: changed, keepsOthers: field === DATA.price }];
    });
    if (scope && !values.length) this.faults.push(`It has no ${field} of its own to change. Give it a value.`);
    return values;
  }

  // A null value stands for the input's keyword.
  write(values) {
    const put = (field, value, isKeyword) => Object.assign(this.columns, { [`typed.${field}`]: value, [`keyword.${field}`]: isKeyword, [`bad.${field}`]: false });
    for (const { field, keepsOthers } of values) if (!keepsOthers) INPUTS.get(field).clears.forEach((other) => put(other, null, false));
    for (const { scope, field, sign, value } of values) {
      put(field, value && fieldOf(field).display === "whole" ? Math.round(value) : value, value === null);
      if (!sign) this.columns[`default.${field}`] = false;
      if (!sign && !scope) this.columns[`absent.${field}`] = false;
      this.edited.add(field);
    }
    this.known.clear();
  }

  // Rules are checked before anything is scheduled.
  check() {
    const shown = (key) => show(this.get(key) ?? "none"), messageOf = (rule) => fill(rule.message, rule.values.map(shown));
    const rules = this.edited.size && !this.faults.length ? DATA.rules : [];
    this.faults.push(...rules.filter((rule) => rule.severity === "error" && this.get(rule.when)).map(messageOf));
    const isNew = (rule) => rule.severity === "warning" && this.get(rule.when) && !this.file.get(rule.when);
    this.warnings = rules.flatMap((rule) => ifKnown(() => isNew(rule) && messageOf(rule)) || []);
    this.isChecked = true;
    this.known.clear();
    return !this.faults.length;
  }

  // A name that was made of the scenario's figures states the new ones.
  rename() {
    for (const [field, naming] of Object.entries(DATA.namings).filter(([each]) => this.edited.has(each))) {
      const [before, after] = [this.file, this].map((row) => fill(naming, [row.columns[`typed.${field}`]]));
      this.name = this.name.split(", ").map((piece) => (piece === before ? after : piece)).join(", ");
    }
  }
}

class Batch {
  constructor(typed, file) {
    const edits = typed.map((edit) => ({ ...edit, ...(this.follows(edit) && readEdit(edit)) }));
    const tooMany = { fault: `That is over the limit of ${DATA.mostEdits} edits. Make the changes in the file.` };
    this.refused = edits.length > DATA.mostEdits ? [tooMany] : edits.filter((edit) => edit.fault || edit.value === undefined);
    this.scenarios = this.refused.length ? [] : DATA.rows.name.map((_, at) => new Scenario(at, file?.scenarios[at]));
    this.hasCells = !this.refused.length;
    for (const scenario of file ? this.scenarios : []) {
      const hasCells = ifKnown(() => scenario.edit(edits) ?? true);
      scenario.isWithheld = !hasCells || !ifKnown(() => scenario.check());
      this.hasCells &&= hasCells && !scenario.faults.length;
      if (!edits.some((edit) => edit.scope)) scenario.rename();
    }
    const movesOthers = (scenario) => DATA.movingOthers.some((key) => ifKnown(() => scenario.get(key)) !== scenario.file.get(key));
    if (file && this.scenarios.some(movesOthers)) this.scenarios.forEach((scenario) => { scenario.isWithheld = true; });
    this.edits = edits;
    this.isComplete = !this.refused.length && !edits.some((edit) => INPUTS.get(edit.field).mayMend);
    this.at = new Map(this.scenarios.map((scenario) => [scenario.position, scenario]));
    this.selected = this.scenarios.filter((scenario) => SELECTED.has(scenario.position));
  }

  follows({ scope, field, sign }) {
    const isOwnSetting = editsOf(DATA.set).some((own) => isSameInput(own, { scope, field }));
    const kind = scope ? DATA.rows.name.includes(scope) && "row" : sign ? "change" : "value";
    return INPUTS.get(field)?.follows.includes(kind) && !(sign && isOwnSetting);
  }

  // Only a total that is no more than the sum of its lines is in DATA.sums.
  sum(name, scenarios = this.scenarios) {
    need(this.isComplete && DATA.sums[name]);
    return sumOf(scenarios.map((scenario) => scenario.figure(DATA.sums[name].key)), DATA.sums[name].needsAll);
  }

  // The selected scenarios, for a statement about all of them.
  every() {
    need(this.isComplete && DATA.coversSelection);
    return this.selected;
  }

  // Each workload that has a choice, with the winner of each of the roles in model/ranking.py.
  ranked() {
    const { work, roles, isOption, isEligible, most } = DATA.ranking;
    const keyOf = (row, key) => (typeof row.figure(key) === "number" ? significant(row.figure(key), 12) : row.figure(key));
    const options = roles.length ? this.every().filter((row) => row.figure(isOption)) : [];
    const workloads = [...groupsOf(options, (row) => JSON.stringify(work.map(([key]) => keyOf(row, key))))];
    return workloads.filter(([, rows]) => rows.length > 1).slice(0, most).map(([key, rows]) => {
      const winners = new Map();
      for (const { name, where, least, insteadOf } of roles) {
        const order = (a, b) => least.map((each) => (keyOf(a, each) ?? Infinity) - (keyOf(b, each) ?? Infinity)).find(Boolean) ?? 0;
        const [winner] = rows.filter((row) => !winners.has(insteadOf) && row.figure(isEligible) && row.figure(where)).sort(order);
        if (winner) winners.set(name, winner);
      }
      return { values: JSON.parse(key), picks: groupsOf([...winners.keys()], (role) => winners.get(role)) };
    });
  }
}

function groupsOf(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

const SELECTED = new Set(DATA.selected);
