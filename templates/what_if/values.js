// Reads the plainest spellings of a value. Any other is left to the command.
const INPUTS = new Map(Object.entries(DATA.inputs));
const fill = (message, values) => values.reduce((text, value) => text.replace("{}", () => value), message);
const fieldOf = (name) => DATA.fields[name] ?? { label: "Intermediate value", display: "amount", unit: "" };
const NUMBER = /^(-?)(?:([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)|(\d*\.?\d+(?:e[+-]?\d+)?|\d+,\d\d?)) ?([a-zA-Z%]*)$/;

// Gives the edit's `value`, or the command's `fault`, or neither where the page cannot tell.
function readEdit({ field, sign, text }) {
  const input = INPUTS.get(field), { options, display } = inputOf({ scope: "", field });
  if (sign && !input.sizes) return {};
  if (options) return { value: options.find((option) => option.toLowerCase() === text.toLowerCase()) };
  if (display === "date") {
    const value = (Date.parse(text) - DAY_ZERO) / DAY;
    return /^2\d{3}-\d\d-\d\d$/.test(text) && value && show(value, "date") === text ? { value } : {};
  }
  if (!sign && text.toLowerCase() === DATA.keywords[field]) return { value: input.takesKeyword ? null : undefined };
  if (!sign && /^[a-z ]+$/i.test(text)) return { fault: fill(input.unreadable, [text.slice(0, 60)]) };
  const isFactor = sign === "*" || sign === "/", isMoney = !isFactor && ["money", "rate"].includes(display);
  const [, minus, grouped, digits, suffix] = NUMBER.exec(isMoney && text[0] === DATA.sign ? text.slice(1) : text) ?? [];
  const size = !suffix ? 1 : Number((isFactor ? { "%": 0.01 } : input.sizes)[suffix] ?? NaN);
  const value = significant(Number(minus + (grouped?.replaceAll(",", "") ?? digits?.replace(",", "."))) * size, 15);
  if (!Number.isFinite(value) || (sign === "/" && !value)) return {};
  const fault = sign ? "" : rangeFault(field, value);
  return fault === undefined ? {} : { value, fault };
}

// The command's message, or "" for a value in range, or undefined where the range depends on the row.
function rangeFault(field, value) {
  const { low, high, tooLow, tooHigh, notWhole } = DATA.ranges[field];
  const isBroken = fieldOf(field).display === "whole" && Math.abs(value - Math.round(value)) > 1e-9;
  const message = value > high ? tooHigh : value < low ? tooLow : isBroken ? notWhole : "";
  return message && fill(message, [show(value, "exact")]);
}
