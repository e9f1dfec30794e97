// The priced pools under a list of edits, and what they add to a plan's total.
const POOL_FORMULAS = DATA.pools && new Formulas(DATA.pools.formulas);
const changesPrice = (edit) => edit.field === DATA.price.field && !!edit.sign;

const reachesPools = (edit) => !!edit.sign && !edit.scenario && !edit.fault && !!DATA.pools?.ways.some(([way]) => way === edit.field);

// A change of the price reaches each way to give it, in that way's own unit.
function changedPrices(row, ways, { sign, value }) {
  const starts = ways.map(([name, start, size]) => [name, row.get(start), row.get(size)]).filter(([, start]) => start !== null);
  return starts.map(([name, start, size]) => [name, significant(ARITHMETIC[sign].apply(start, value) * size, 14)]);
}

class Pools {
  constructor(edits) {
    this.rows = (DATA.pools?.rows ?? []).map((typed) => {
      const prices = edits.filter(reachesPools).flatMap((edit) => {
        if (changesPrice(edit)) return changedPrices(new Row(POOL_FORMULAS, typed), DATA.pools.ways, edit);
        return typed[edit.field] === null ? [] : [[edit.field, ARITHMETIC[edit.sign].apply(typed[edit.field], edit.value)]];
      });
      return { ...typed, ...Object.fromEntries(prices) };
    });
    this.prices = new Map(this.rows.map((typed) => [typed.name, new Row(POOL_FORMULAS, typed).get("price_per_gpu_hour")]));
    this.faults = [...this.prices.values()].some((price) => price < 0) ? [DATA.pools.belowZero] : [];
  }

  // `uses` has the pool and the GPU-hours of each scenario. An option pays only for the pools that it uses.
  paidFor(uses) {
    const rows = this.rows.map((typed) => {
      const asked = sumOf(uses.filter(([pool]) => pool === typed.name).map(([, hours]) => hours)) ?? 0;
      return new Row(POOL_FORMULAS, { ...typed, [DATA.pools.asked]: asked });
    });
    return rows.filter((row) => !DATA.comparedBy || uses.some(([pool]) => pool === row.columns.name));
  }

  figure(pool, uses, name) {
    return this.paidFor(uses).find((row) => row.columns.name === pool)?.get(name) ?? null;
  }

  // Each line's label and amount.
  lines(uses) {
    const rows = this.paidFor(uses);
    return (DATA.pools?.lines ?? []).map((label) => [label, sumOf(rows.map((row) => row.get(label))) ?? 0]);
  }

  beyondScenarios(uses) {
    return sumOf(this.lines(uses).map(([, amount]) => amount)) ?? 0;
  }

  // The file's pools, with the prices as changed.
  records() {
    return DATA.file.pools.map((record, at) => {
      const prices = DATA.pools.ways.map(([name]) => [name, this.rows[at][name]]).filter(([, price]) => price !== null);
      return { ...record, ...Object.fromEntries(prices) };
    });
  }
}
