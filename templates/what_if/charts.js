// The charts of an edited page, with the geometry of output/report/charts.py.
const MOST_BARS = 15;

function barChart(title, measure, amounts) {
  const widest = Math.max(...amounts.map(([, value]) => Math.abs(value))), { header, display } = fieldOf(measure);
  const barOf = ([name, value]) => element("div", {}, element("dt", {}, name),
    element("dd", { class: "track" }, element("i", { class: value < 0 ? "s2" : "s0", style: `width:${(100 * Math.abs(value)) / widest}%` })),
    element("dd", {}, rounded(value, display)));
  const cut = amounts.length > MOST_BARS && `: the largest ${MOST_BARS}`;
  return amounts.length > 1 && widest > 0 && element("figure", {}, element("figcaption", {}, element("h3", {}, title, cut)),
    element("p", { class: "unit" }, header), element("dl", { class: "bars" }, amounts.slice(0, MOST_BARS).map(barOf)));
}

function planCharts(batch) {
  const measure = ifKnown(() => batch.sum(DATA.cost)) ? DATA.cost : DATA.hours;
  const sumsBy = (labelOf) => [...groupsOf(batch.scenarios, labelOf)].map(([label, rows]) => [label, batch.sum(measure, rows)]).filter(([, sum]) => sum).sort((a, b) => b[1] - a[1]);
  const byGroup = ([title, key, names]) => () => barChart(title, measure, sumsBy((row) => (names ? new Map(names).get(row.file.get(key)) : show(row.figure(key) ?? "None"))));
  return [...DATA.groups.map(byGroup), ...(DATA.hasOptions ? [] : [() => barChart("By line", measure, sumsBy((row) => row.name))])].map(ifKnown);
}

function drawStacks(figure, batch) {
  const keys = JSON.parse(figure.dataset.stacks);
  for (const stack of all("[data-row]", figure)) {
    const values = keys.map((key) => rowOf(stack, batch).figure(key)), [peak, usable] = values.slice(-2);
    all("i", stack).forEach((part, at) => {
      part.style.width = `${usable > 0 ? (figure.dataset.card * values[at]) / usable : 0}%`;
      part.title = `${fieldOf(keys[at]).label}: ${rounded(values[at])} GB`;
    });
    stack.lastChild.textContent = `${rounded(peak)} of ${rounded(usable)} GB`;
    stack.lastChild.classList.toggle("over", peak > usable);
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

// The lines of a chart take a sweep, which only the engine has, so an edited chart has only its marks.
function drawPlot(figure, batch) {
  const { x, y, titles, fromZero } = JSON.parse(figure.dataset.plot);
  const [left, right, bottom, top] = figure.querySelector("svg").dataset.frame.split(" ").map(Number);
  const pointOf = (row) => [row.figure(x), row.figure(y)], marks = all("[data-row]", figure).map((mark) => [mark, rowOf(mark, batch)]);
  const points = marks.map(([, row]) => pointOf(row));
  if (figure.querySelector("polyline")) all("polyline, figcaption p", figure).forEach((part) => part.remove());
  need(!points.flat().includes(null));
  const across = scaleOf(points.map(([a]) => a), left, right, 8, true);
  const up = scaleOf(points.map(([, b]) => b), bottom, top, 6, fromZero), place = ([a, b]) => `${across.of(a)} ${up.of(b)}`;
  const axes = figure.querySelector(".axes"), axisTitles = all("text.strong", axes);
  [across, up].forEach((scale, at) => axisTitles[at].replaceChildren(titles[at], scale.isLog ? ", log scale" : ""));
  axes.replaceChildren(
    ...up.ticks.flatMap((tick) => [element("svg:path", { class: "grid", d: `M${left} ${up.of(tick)}H${right}` }),
      element("svg:text", { x: left - 7, y: up.of(tick), dy: 4, "text-anchor": "end" }, rounded(tick, "amount", true))]),
    ...across.ticks.flatMap((tick) => [element("svg:path", { class: "axis", d: `M${across.of(tick)} ${bottom}v4` }),
      element("svg:text", { x: across.of(tick), y: bottom + 18, "text-anchor": "middle" }, rounded(tick, "amount", true))]),
    element("svg:path", { class: "axis", d: `M${left} ${bottom}H${right}` }), ...axisTitles,
  );
  for (const [mark, row] of marks) {
    mark.setAttribute("d", mark.getAttribute("d").replace(/^M[^m]*/, `M${place(pointOf(row))}`));
    mark.classList.toggle("hollow", DATA.setbacks.some(([key]) => row.figure(key)));
    mark.firstChild.textContent = `${row.name}: ${[y, x].map((name) => `${fieldOf(name).label} ${rounded(row.get(name), fieldOf(name).display)}`).join(", ")}`;
  }
  const picked = batch.ranked().flatMap(({ picks }) => marks.filter(([, row]) => picks.has(row)).map(([, row]) => pointOf(row)));
  figure.querySelector(".rings").replaceChildren(...picked.map(([a, b]) => element("svg:circle", { class: "ring", cx: across.of(a), cy: up.of(b), r: 9 })));
}

// A chart's labels and colours stay, so it is withheld where a scenario is renamed or changes its series.
function rowOf(mark, batch) {
  const row = batch.at.get(Number(mark.dataset.row));
  need(row && row.name === row.file.name && DATA.series.every((key) => row.figure(key) === row.file.get(key)));
  return row;
}

const REPORT_CHARTS = all("figure:is([data-stacks], [data-plot]):has([data-row])");
const reportCharts = (batch) => REPORT_CHARTS.map((original) => ifKnown(() => {
  const figure = original.cloneNode(true);
  need(batch.isComplete);
  (figure.dataset.stacks ? drawStacks : drawPlot)(figure, batch);
  return figure;
}));
