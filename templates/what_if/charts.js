// Draws the charts again, with the geometry of output/report/charts.py.
const measureOf = (cost) => (cost ? "total_cost" : "total_gpu_hours");

const barsFromZero = (amounts, measure) => amounts.map(([label, value]) => [label, 0, value ?? 0, rounded(value, fieldOf(measure).display), "s0"]);

// Each takes the plan, the labels that the file's own chart has, and the chart's arguments.
// Each gives its measure, and bars of [label, start, end, text, class].
const BARS = {
  breakdown(plan) {
    const measure = measureOf(plan.total("total_cost")), text = (value) => rounded(value, fieldOf(measure).display);
    const total = plan.total(measure), bars = [];
    let end = 0;
    const parts = DATA.parts.map(([label, hours, cost]) => [label, plan.total(measure === "total_cost" ? cost : hours)]);
    for (const [label, value] of [...parts, ...(measure === "total_cost" ? plan.pools.lines(plan.uses(measure)) : [])]) {
      if (!(Math.abs(value) > 1e-12 * total)) continue;
      bars.push([label, end, (end += value), (bars.length && value > 0 ? "+" : "") + text(value), value < 0 ? "s2" : bars.length ? "s1" : "s0"]);
    }
    return [measure, total === null ? [] : [...bars, ["Total", 0, total, text(total), "total"]]];
  },

  group(plan, labels, key, name) {
    const measure = measureOf(plan.total("total_cost")), groups = new Map();
    for (const scenario of plan.scenarios) {
      const group = (key in scenario.columns ? scenario.columns[key] : scenario.get(key)) ?? `No ${name}`;
      groups.set(group, [...(groups.get(group) ?? []), scenario]);
    }
    const sums = [...groups].map(([group, scenarios]) => [group, plan.total(measure, scenarios)]).sort((a, b) => b[1] - a[1]);
    const beyond = measure === "total_cost" ? plan.pools.lines(plan.uses(measure)).filter(([, amount]) => Math.abs(amount) > 0.005) : [];
    return [measure, barsFromZero([...sums, ...beyond], measure)];
  },

  table(plan, labels, id) {
    const { rows } = DATA.money.find((table) => table.id === id);
    const costs = labels.map((label, at) => [label, rows[at].isWhole === false ? null : moneyFigures(plan, rows[at])("total_cost")]);
    return ["total_cost", barsFromZero(costs, "total_cost")];
  },

  largest(plan, labels) {
    const measure = measureOf(plan.selected.some((scenario) => scenario.figure("total_cost")));
    const sized = plan.selected.filter((scenario) => scenario.figure(measure) !== null).sort((a, b) => b.get(measure) - a.get(measure));
    return [measure, barsFromZero(sized.slice(0, labels.length).map((each) => [each.name, each.get(measure)]), measure)];
  },

  leverage(plan) {
    const isPlan = "total_cost" in DATA.sums, measure = measureOf(plan.figure(isPlan ? "total" : "best", "total_cost"));
    const cases = (!plan.isSound ? [] : isPlan ? plan.scenarios : plan.best ? [plan.best] : []).map((scenario) => scenario.swept("leverage"));
    const bars = DATA.doubtful.map(([label, percent, name], at) => {
      // What a pool adds moves with the price, as its scenarios' charge does.
      const beyond = (index) => (!isPlan || !DATA.pools || measure !== "total_cost" ? 0 : (1 + (name === DATA.price.field) * (index % 2 ? percent : -percent) / 100) *
        plan.pools.beyondScenarios(cases.map((rows) => [rows[index].get("pool"), rows[index].get("total_gpu_hours")])));
      const ends = [2 * at, 2 * at + 1].map((index) => sumOf(cases.map((rows) => rows[index].get(measure))) + beyond(index)).sort((a, b) => a - b);
      return [`${label} ±\u00a0${percent}\u00a0%`, ...ends, ends.map((end) => rounded(end, fieldOf(measure).display)).join(" to "), "s0"];
    });
    return [measure, bars.filter(([, , , text]) => new Set(text.split(" to ")).size > 1).sort((a, b) => significant(b[2] - b[1], 12) - significant(a[2] - a[1], 12))];
  },
};

function drawBars(figure, plan) {
  const list = figure.querySelector(".bars");
  figure.dataset.labels ??= JSON.stringify(all("dt", list).map((label) => label.textContent));
  const [measure, bars] = BARS[figure.dataset.bars](plan, JSON.parse(figure.dataset.labels), ...JSON.parse(figure.dataset.arguments));
  const ends = bars.flatMap(([, start, end]) => [start, end]), low = Math.min(...ends), width = Math.max(...ends) - low || 1;
  figure.querySelector(".unit").textContent = fieldOf(measure).label;
  list.replaceChildren(...bars.map(([label, start, end, text, look]) => {
    const style = `margin-left:${(100 * (Math.min(start, end) - low)) / width}%;width:${(100 * Math.abs(end - start)) / width}%`;
    return element("div", {}, element("dt", {}, label), element("dd", { class: "track" }, element("i", { class: look, style })), element("dd", {}, text));
  }));
}

function drawStacks(figure, plan) {
  const keys = JSON.parse(figure.dataset.stacks);
  for (const row of all("[data-row]", figure)) {
    const values = keys.map((key) => plan.at.get(Number(row.dataset.row))?.figure(key) ?? null), [peak, usable] = values.slice(-2);
    all("i", row).forEach((part, at) => {
      part.style.width = `${usable > 0 ? (figure.dataset.card * values[at]) / usable : 0}%`;
      part.title = `${fieldOf(keys[at]).label}: ${rounded(values[at], "amount")} GB`;
    });
    row.lastChild.textContent = `${rounded(peak, "amount")} of ${rounded(usable, "amount")} GB`;
    row.lastChild.classList.toggle("over", usable !== null && peak > usable);
  }
}

function scaleOf(values, start, end, count, fromZero) {
  let low = Math.min(...values), high = Math.max(...values), ticks = [];
  const isLog = low > 0 && high / low > 30, at = isLog ? Math.log10 : Number;
  if (isLog) {
    [low, high] = [at(low) - 0.1, at(high) + 0.1];
    const decades = Math.ceil(high) - Math.floor(low) + 1;
    for (let decade = Math.floor(low); decade <= high; decade += Math.ceil(decades / 8)) {
      ticks.push(...(decades <= 4 ? [1, 2, 5] : [1]).map((step) => step * 10 ** decade).filter((tick) => at(tick) >= low && at(tick) <= high));
    }
  } else {
    if (fromZero || high <= low * (1 + 1e-9)) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
    const least = (high - low || 1) / count, power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 2.5, 5, 10].find((each) => each * power >= least * (1 - 1e-9));
    const first = Math.floor(low / step + 1e-9), last = Math.max(Math.ceil(high / step - 1e-9), first + 1);
    ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
    [low, high] = [first * step, last * step];
  }
  return { ticks, isLog, of: (value) => (start + ((end - start) * (at(value) - low)) / (high - low)).toFixed(1) };
}

function drawPlot(figure, plan) {
  const { x, y, titles, fromZero, xFromZero, marksPicks } = JSON.parse(figure.dataset.plot);
  if (!x) return;
  const [left, right, bottom, top] = figure.querySelector("svg").dataset.frame.split(" ").map(Number);
  const pointOf = (scenario) => [scenario.figure(x), scenario.figure(y)], isWhole = (point) => !point.includes(null);
  const marks = all("[data-row]", figure).map((mark) => [mark, plan.at.get(Number(mark.dataset.row))]);
  const curves = all("polyline", figure).map((line) => {
    const [position, sweep, across, up] = line.dataset.follows.split(" ");
    return [line, plan.at.get(Number(position)).swept(sweep).map((row) => [row.get(across), row.get(up)]).filter(isWhole)];
  });
  const points = [...marks.map(([, scenario]) => pointOf(scenario)).filter(isWhole), ...curves.flatMap(([, curve]) => curve)];
  const values = (at) => (points.length ? points.map((point) => point[at]) : [1]);
  const across = scaleOf([...values(0), ...(xFromZero ? [0] : [])], left, right, 8, true), up = scaleOf(values(1), bottom, top, 6, fromZero);
  const place = ([a, b]) => `${across.of(a)} ${up.of(b)}`;

  const axes = figure.querySelector(".axes"), [xTitle, yTitle] = all("text.strong", axes);
  [[xTitle, across], [yTitle, up]].forEach(([title, scale], at) => { title.textContent = titles[at] + (scale.isLog ? ", log scale" : ""); });
  axes.replaceChildren(
    ...up.ticks.flatMap((tick) => [element("svg:path", { class: "grid", d: `M${left} ${up.of(tick)}H${right}` }),
      element("svg:text", { x: left - 7, y: up.of(tick), dy: 4, "text-anchor": "end" }, rounded(tick, "amount", true))]),
    ...across.ticks.flatMap((tick) => [element("svg:path", { class: "axis", d: `M${across.of(tick)} ${bottom}v4` }),
      element("svg:text", { x: across.of(tick), y: bottom + 18, "text-anchor": "middle" }, rounded(tick, "amount", true))]),
    element("svg:path", { class: "axis", d: `M${left} ${bottom}H${right}` }), xTitle, yTitle,
  );
  for (const [line, curve] of curves) line.setAttribute("points", curve.map(place).join(" "));
  for (const [mark, scenario] of marks) {
    const point = pointOf(scenario);
    mark.style.display = isWhole(point) ? "" : "none";
    if (!isWhole(point)) continue;
    mark.setAttribute("d", mark.getAttribute("d").replace(/^M[^m]*/, `M${place(point)}`));
    mark.classList.toggle("hollow", Boolean(marksPicks) && DATA.setbacks.some(([key]) => scenario.get(key)));
    mark.firstChild.textContent = `${scenario.name}: ${[y, x].map((name) => `${fieldOf(name).label} ${rounded(scenario.get(name), fieldOf(name).display)}`).join(", ")}`;
  }
  const picked = marksPicks ? plan.workloads.flatMap((workload) => workload.picks.map((pick) => pointOf(pick.scenario))) : [];
  figure.querySelector(".rings").replaceChildren(
    ...picked.filter(isWhole).map(([a, b]) => element("svg:circle", { class: "ring", cx: across.of(a), cy: up.of(b), r: 9 })),
  );
}

function drawHeat(figure, plan) {
  const cells = all("td[data-row]", figure), values = cells.map((cell) => plan.at.get(Number(cell.dataset.row))?.figure(figure.dataset.heat) ?? null);
  const given = values.filter((value) => value !== null), low = Math.min(...given), high = Math.max(...given);
  cells.forEach((cell, at) => {
    const share = high <= low * (1 + 1e-9) ? 0.4 : low > 0 ? Math.log(values[at] / low) / Math.log(high / low) : values[at] / high;
    cell.className = values[at] === null ? "none" : `h${Math.min(5, Math.floor(share * 6))}`;
    cell.textContent = rounded(values[at], fieldOf(figure.dataset.heat).display);
  });
}

// The charts of a large batch draw scenarios that the page does not hold.
if (!DATA.isWhole && !DATA.coversSelection) all("figure[data-live]").forEach((figure) => figure.removeAttribute("data-live"));
if (!DATA.isWhole) all('figure[data-heat], [data-bars="breakdown"], [data-bars="table"]').forEach((figure) => figure.removeAttribute("data-live"));

function showCharts(plan) {
  for (const figure of all("figure[data-live]")) (figure.dataset.bars ? drawBars : figure.dataset.stacks ? drawStacks : figure.dataset.heat ? drawHeat : drawPlot)(figure, plan);
}
