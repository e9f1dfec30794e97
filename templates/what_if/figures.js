// Rounds figures as model/display.py does. A test holds the two to the same text.
const NONE = "–";
const DAY_ZERO = Date.UTC(1899, 11, 30), DAY = 86_400_000;
const formats = new Map();

function decimals(value, most, least = 0) {
  const key = `${most} ${least}`;
  if (!formats.has(key)) {
    formats.set(key, new Intl.NumberFormat("en-US", { maximumFractionDigits: most, minimumFractionDigits: least, roundingMode: "halfEven" }));
  }
  return formats.get(key).format(value);
}

const scientific = (value, places) => value.toExponential(places).replace("e+", "e");
const significant = (value, digits) => Number(value.toPrecision(digits));

function magnitude(value, display) {
  if (value && (display === "flops" || value >= 1e15)) return scientific(value, 3);
  if (value && value < 1e-6) return scientific(value, 2);
  if (value && value < 0.01) return decimals(significant(value, 3), 9);
  if (display === "money") return decimals(value, 2, 2);
  return decimals(value, display === "exact" || display === "rate" ? 4 : 2, display === "rate" ? 2 : 0);
}

function signed(value, text, display, inCurrency) {
  if (inCurrency && ["money", "rate"].includes(display)) text = DATA.sign ? DATA.sign + text : `${text} ${DATA.currency}`;
  return value < 0 ? `-${text}` : text;
}

function show(value, display = "amount", inCurrency = false) {
  if (typeof value !== "number") return value === true ? "yes" : value === false ? "no" : value ?? NONE;
  if (display === "date") return new Date(DAY_ZERO + value * DAY).toISOString().slice(0, 10);
  return signed(value, magnitude(Math.abs(value), display), display, inCurrency);
}

function rounded(value, display = "amount", isShort = false) {
  if (typeof value !== "number" || ["rate", "date"].includes(display) || (display === "exact" && Math.abs(value) < 100)) return show(value, display, true);
  const size = significant(Math.abs(value), 3);
  const [unit, suffix] = [[1e12, "T"], [1e9, "B"], [1e6, "M"], [1e3, "k"]].find(([each]) => size >= each) ?? [1, ""];
  let text = magnitude(isShort || size >= 1e3 ? significant(Math.abs(value), 4) : size, "exact");
  if (size >= 1e15) text = scientific(size);
  else if (size >= (isShort ? 1e3 : 1e4)) text = significant(size / unit, 3) + suffix;
  else if (display === "money" && size < 100) text = magnitude(Math.abs(value), display);
  return signed(value, text, display, true);
}

const counted = (count, noun) => `${show(count)} ${noun}${show(count) === "1" ? "" : "s"}`;

// The change from the file's figure, or nothing where there is none to see.
function changeOf(value, before, display) {
  if (typeof value !== "number" || typeof before !== "number" || Math.abs(value - before) <= 1e-9 * Math.abs(before)) return "";
  const sign = value > before ? "+" : "−", size = Math.abs(value - before);
  const share = before > 0 ? ` (${sign}${rounded((100 * size) / before)} %)` : "";
  return element("small", { class: "change" }, ` ${sign}${rounded(size, display)}${share}`);
}

// Text from the file or the address only ever becomes a text node or an attribute's value.
function element(tag, attributes, ...children) {
  const made = tag.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4)) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(3).filter((child) => child || child === 0));
  return made;
}

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const note = (tone, text) => element("p", { class: `note ${tone}` }, text);
