// An edit is one --set option, as {scope, field, sign, text}. A blank scope is every scenario, and a blank sign sets a value.
const keyOf = ({ scope, field, sign }, encode = String) => `${scope && `${encode(scope)}.`}${encode(field)}${sign}`;
const isSameInput = (a, b) => a.scope === b.scope && a.field === b.field;
const addressOf = (edits) => edits.map((edit) => `${keyOf(edit, encodeURIComponent)}=${encodeURIComponent(edit.text)}`);

// Of two edits of one input, the later counts.
function editsOf(pairs) {
  const edits = pairs.map(([key, text]) => {
    const [, scope = "", field, sign] = /^(?:(.*)\.)?(.*?)([*/+-]?)$/s.exec(key);
    return { scope, field, sign, text: String(text).trim() };
  });
  return edits.filter((edit) => edit === edits.findLast((other) => isSameInput(edit, other)));
}

// "−20 %" and "×0.8" are changes. In a field that is itself in per cent, "35 %" is a value.
function signAndText(typed) {
  const text = typed.replace("−", "-").replace(/^[×x]/, "*");
  const share = /^([+-])\s*(\d*\.?\d+)\s*%$/.exec(text), change = /^([*/])=?\s*(.*)$/.exec(text) ?? /^([+-])=\s*(.*)$/.exec(text);
  if (share) return { sign: "*", text: String(significant(1 + Number(share[1] + share[2]) / 100, 12)) };
  return change ? { sign: change[1], text: change[2] } : { sign: "", text: typed };
}

function asTyped({ sign, text }) {
  if (sign !== "*" || !(Number(text) > 0)) return sign ? `${sign}=${text}` : text;
  return `${text < 1 ? "−" : "+"}${significant(Math.abs(100 * text - 100), 6)} %`;
}

// The report's own --set options come first, unless a typed value takes their place.
function commandOf([verb, ...words], edits) {
  const kept = editsOf(DATA.set).filter((own) => !edits.some((edit) => !edit.sign && isSameInput(edit, own)));
  const settings = [...kept, ...edits].map((edit) => `${keyOf(edit)}=${edit.text}`);
  const options = settings.flatMap((text) => (text.startsWith("-") ? [`--set=${text}`] : ["--set", text]));
  const quoted = (word) => (/^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return ["trainbudget", verb, ...words, ...options].map(quoted).join(" ");
}
