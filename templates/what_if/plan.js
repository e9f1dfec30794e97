// The file's scenarios under a list of edits, with the sums and rankings that results/ gives.
const FORMULAS = new Formulas(DATA.formulas);
const SWEEPS = Object.fromEntries(
  Object.entries(DATA.sweeps).map(([name, sweep]) => [name, { ...sweep, setting: new Formulas(sweep.setting), shown: new Formulas(sweep.shown) }]),
);

class Scenario extends Row {
  constructor(at, pools) {
    super(FORMULAS, { ...DATA.absent });
    for (const [column, values] of Object.entries(DATA.rows)) this.columns[column] = values[at];
    Object.assign(this, { pools, name: NAMES[at], position: DATA.rows.position[at], edited: new Set(), faults: [] });
  }

  variable(name) {
    return name === DATA.pools?.price ? this.pools.prices.get(this.get(DATA.pools.of)) ?? null : super.variable(name);
  }

  // In the order of the command line: values, then defaults, then relative changes.
  edit(forAll, own) {
    const [values, ownValues] = [forAll, own].map((some) => some.filter((edit) => !edit.sign));
    const took = DATA.defaults.map((each) => this.get(each.takes));
    this.apply(values.filter(({ field }) => this.get(INPUTS.get(field).reaches)));
    for (const mark of ownValues.flatMap(({ field }) => INPUTS.get(field).marks)) this.columns[mark] = true;
    this.apply(ownValues);
    DATA.defaults.forEach((each, at) => this.get(each.takes) !== took[at] && this.settleDefault(each, !took[at]));
    const isPinned = ({ field }) => ownValues.some((edit) => edit.field === field || INPUTS.get(edit.field).clears.includes(field));
    this.apply(forAll.filter((edit) => edit.sign && !isPinned(edit)));
    this.apply(own.filter((edit) => edit.sign));
  }

  settleDefault({ field, cells }, takes) {
    if (takes && !cells) this.faults.push(`With that change it takes the default ${field}, which this page cannot give it. Run trainbudget with --set for that.`);
    else if (takes) Object.assign(this.columns, cells, { [`default.${field}`]: true });
    else if (this.columns[`default.${field}`]) this.columns[`typed.${field}`] = this.columns[`keyword.${field}`] = null;
    this.known.clear();
  }

  // All of them start from the same figures, as on the command line.
  apply(every) {
    const edits = every.filter((edit) => !changesPrice(edit)), change = every.find(changesPrice);
    const prices = change ? changedPrices(this, DATA.price.ways, change) : [];
    const values = edits.map(({ field, sign, value }) => {
      if (!sign) return value;
      // A bad value that is only warned of stays as it is.
      if (this.columns[`text.${field}`]) return null;
      const countsAsZero = "+-".includes(sign) && INPUTS.get(field).low === 0 && fieldOf(field).unit === "%";
      const own = this.columns[`typed.${field}`] ?? this.get(INPUTS.get(field).start) ?? (countsAsZero ? 0 : null);
      return own === null ? null : significant(ARITHMETIC[sign].apply(own, value), 15);
    });
    edits.forEach(({ scenario, field, sign }, at) => {
      if (values[at] === null) return;
      const input = INPUTS.get(field), fault = sign && rangeFault(input, values[at]);
      if (fault) this.faults.push(fault);
      for (const other of input.clears.filter((name) => !edits.some((edit) => edit.field === name))) {
        this.columns[`typed.${other}`] = this.columns[`keyword.${other}`] = null;
      }
      this.columns[`typed.${field}`] = fieldOf(field).display === "whole" ? Math.round(values[at]) : values[at];
      this.columns[`keyword.${field}`] = this.columns[`default.${field}`] = false;
      if (!scenario && !sign) this.columns[`absent.${field}`] = false;
      this.edited.add(field);
    });
    for (const [name, price] of prices) {
      this.faults.push(...[rangeFault(INPUTS.get(name) ?? INPUTS.get(DATA.price.field), price)].filter((fault) => fault && (price < 0 || INPUTS.has(name))));
      this.columns[`typed.${name}`] = price;
      this.edited.add(name);
    }
    if (every.length) this.known.clear();
  }

  messages(severity) {
    const shown = (value) => (value === null ? "none" : show(value));
    const held = DATA.rules.filter((rule) => rule.severity === severity && this.get(rule.when));
    return new Map(held.map((rule) => [rule, fill(rule.message, rule.values.map((key) => shown(this.get(key))))]));
  }

  figure(name) {
    return this.faults.length ? null : this.get(name);
  }

  // A row for each candidate, or none where the sweep does not apply.
  swept(name) {
    const { inputs, applies, over, values, setting, shown } = SWEEPS[name];
    const own = Object.fromEntries(Object.entries(inputs).map(([column, key]) => [column, this.get(key)]));
    if (this.faults.length || !own[applies]) return [];
    const candidates = values.map((value) => {
      const row = new Row(setting, { ...own, [over]: isVariable(value) ? own[value] : value });
      return new Row(shown, { ...row.columns, ...Object.fromEntries(Object.keys(setting.results).map((key) => [key, row.get(key)])) });
    });
    return candidates.filter((row) => row.get("where")).sort((a, b) => a.get(over) - b.get(over));
  }
}

class Plan {
  constructor(edits) {
    const read = edits.map((edit) => ({ ...edit, ...readEdit(edit) }));
    this.pools = new Pools(read);
    const faults = [...read.map((edit) => edit.fault).filter(Boolean), ...this.pools.faults];
    const forAll = read.filter((edit) => !edit.scenario);
    this.edits = read;
    this.scenarios = NAMES.map((name, at) => {
      const scenario = new Scenario(at, this.pools), own = read.filter((edit) => edit.scenario === name);
      if (faults.length) scenario.faults = faults;
      else scenario.edit(forAll, own);
      if (scenario.edited.size && !scenario.faults.length) scenario.faults = [...scenario.messages("error").values()];
      return scenario;
    });
    this.at = new Map(this.scenarios.map((scenario) => [scenario.position, scenario]));
    this.selected = DATA.selected.map((position) => this.at.get(position));
    this.isSound = this.scenarios.every((scenario) => !scenario.faults.length);
    this.workloads = this.isSound && DATA.coversSelection ? this.rank() : [];
    const picks = this.workloads[0]?.picks ?? [];
    this.pick = picks.find((pick) => pick.roles.includes(picks[0].roles[0] + DATA.ranking.onTime)) ?? picks[0];
    this.best = this.pick?.scenario ?? (this.selected.length === 1 ? this.selected[0] : null);
  }

  total(name, scenarios = this.scenarios) {
    const [key, needsAll] = DATA.sums[name] ?? [name, false];
    const sum = this.isSound && DATA.isWhole ? sumOf(scenarios.map((scenario) => scenario.get(key)), needsAll) : null;
    const paysPools = sum !== null && scenarios === this.scenarios && DATA.pools?.hours[name];
    return paysPools ? sum + this.pools.beyondScenarios(this.uses(name)) : sum;
  }

  uses(cost, scenarios = this.scenarios) {
    return DATA.pools ? scenarios.map((scenario) => [scenario.get(DATA.pools.of), scenario.get(DATA.sums[DATA.pools.hours[cost]][0])]) : [];
  }

  figure(of, name) {
    if (of === "total") return this.total(name);
    if (of === "option") return rankedOptions(this)[0]?.figure(name) ?? null;
    if (!this.isSound || !DATA.coversSelection) return null;
    if (of === "best") return this.best?.get(name) ?? null;
    const values = this.selected.map((scenario) => scenario.get(name)).filter((value) => value !== null);
    return values.length ? Math[of === "least" ? "min" : "max"](...values) : null;
  }

  rank() {
    const { work, roles, isOption, isEligible, isFree, remarks, most } = DATA.ranking;
    const keyOf = (scenario, key) => (typeof scenario.get(key) === "number" ? significant(scenario.get(key), 12) : scenario.get(key));
    const groups = new Map();
    for (const scenario of roles.length ? this.selected.filter((each) => each.get(isOption)) : []) {
      const key = JSON.stringify(work.map(([name]) => keyOf(scenario, name)));
      (groups.get(key) ?? groups.set(key, []).get(key)).push(scenario);
    }
    return [...groups].filter(([, options]) => options.length > 1).slice(0, most).map(([key, options]) => {
      const winners = new Map();
      for (const role of roles) {
        if (winners.has(role.insteadOf)) continue;
        const order = (a, b) => role.least.map((name) => (keyOf(a, name) ?? Infinity) - (keyOf(b, name) ?? Infinity)).find(Boolean) ?? a.position - b.position;
        const open = options.filter((each) => each.get(isEligible) && each.get(role.where));
        if (open.length) winners.set(role.name, open.reduce((a, b) => (order(a, b) <= 0 ? a : b)));
      }
      const picks = [...new Set(winners.values())].map((scenario) => ({ scenario, roles: [...winners.keys()].filter((role) => winners.get(role) === scenario) }));
      const meets = picks.map((pick) => pick.scenario.get("meets_deadline")), free = options.filter((each) => each.get(isFree)).length;
      const holds = { no_pick: !picks.length, all_late: meets.includes(false) && !meets.includes(true), some_free: free > 0 && free < options.length };
      return { key, options, picks, remark: Object.keys(remarks).filter((name) => holds[name]).map((name) => remarks[name]).join(" ") };
    });
  }
}
