// An edit is {scenario, field, sign, text}: the same as an option of --set, with "" for every scenario and for no sign.
const INPUTS = new Map(DATA.inputs.map((input) => [input.name, input]));
const NAMES = DATA.rows.name;
const ARITHMETIC = { "*": OPERATORS.multiply, "/": OPERATORS.divide, "+": OPERATORS.add, "-": OPERATORS.subtract };

// "−20 %" and "×0.8" are changes. In a field that is itself in per cent, "35 %" is a value.
function typedEdit(scenario, field, typed) {
  const text = typed.trim().replace("−", "-").replace(/^[×x]/, "*");
  const share = /^([+-])\s*(\d*\.?\d+)\s*%$/.exec(text), factor = /^([*/])=?\s*(.*)$/.exec(text) ?? /^([+-])=\s*(.*)$/.exec(text);
  if (!INPUTS.get(field).sizes || !(share || factor)) return { scenario, field, sign: "", text: typed.trim() };
  if (share) return { scenario, field, sign: "*", text: String(significant(1 + Number(share[1] + share[2]) / 100, 12)) };
  return { scenario, field, sign: factor[1], text: factor[2] };
}

function changeAsTyped({ sign, text }) {
  if (sign !== "*" || !(Number(text) > 0)) return sign ? `${sign}=${text}` : text;
  return `${text < 1 ? "−" : "+"}${significant(Math.abs(100 * text - 100), 6)} %`;
}

// The edit's value, or the product's message.
function readEdit({ scenario, field, sign, text }) {
  const input = INPUTS.get(field);
  if (!input) return { fault: `This page cannot change ${field}. Run trainbudget with --set for that.` };
  if (scenario && !NAMES.includes(scenario)) return { fault: `No valid scenario on this page is named ${scenario}.` };
  const fault = fill(input.unreadable, [text.slice(0, 60)]);
  if (sign && !input.sizes) return { fault };
  if (input.options) {
    const value = input.options.find((option) => option.toLowerCase() === text.toLowerCase());
    return value ? { value } : { fault };
  }
  if (!input.sizes) {
    const value = (Date.parse(text) - DAY_ZERO) / DAY;
    return /^2\d{3}-\d\d-\d\d$/.test(text) && value && show(value, "date") === text ? { value } : { fault };
  }
  const bare = DATA.sign && ["money", "rate"].includes(fieldOf(field).display) ? text.replace(DATA.sign, "") : text;
  const [, number, suffix] = /^(-?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+(?:e[+-]?\d+)?))\s*([a-z%]?)$/i.exec(bare.trim()) ?? [];
  const size = !suffix ? 1 : sign === "*" || sign === "/" ? { "%": 0.01 }[suffix] : input.sizes[suffix.toLowerCase()];
  const value = significant(Number(number?.replaceAll(",", "")) * size, 15);
  if (!Number.isFinite(value) || (sign === "/" && !value)) return { fault };
  return { value, fault: sign ? "" : rangeFault(input, value) };
}

function rangeFault(input, value) {
  const pattern = value > input.high ? input.tooHigh : value < input.low ? input.tooLow : "";
  const isBroken = fieldOf(input.name).display === "whole" && Math.abs(value - Math.round(value)) > 1e-9;
  return fill(pattern || (isBroken ? input.notWhole : ""), [show(value, "exact")]);
}

function describeEdit(edit) {
  const { value, fault } = readEdit(edit), label = INPUTS.has(edit.field) ? fieldOf(edit.field).label : edit.field;
  const text = edit.sign ? changeAsTyped(edit) : fault ? edit.text : withUnit(edit.field, value);
  return `${label}: ${text}, for ${edit.scenario ? `“${edit.scenario}”` : "every scenario"}`;
}
