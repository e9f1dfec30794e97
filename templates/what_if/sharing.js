// The edits as an address, as a command and as a file.
const MOST_EDITS = 500;

function editsOfAddress() {
  const decoded = (text) => {
    try { return decodeURIComponent(text); } catch { return text; }
  };
  const edits = location.hash.slice(1).split("&").filter((part) => part.includes("=")).slice(0, MOST_EDITS).map((part) => {
    const at = part.indexOf("="), [, scenario, field, sign] = /^(?:(.*)\.)?(.*?)([*/+-]?)$/s.exec(decoded(part.slice(0, at)));
    return { scenario: scenario ?? "", field, sign, text: decoded(part.slice(at + 1)).trim() };
  });
  return edits.filter((edit, at) => !edits.slice(at + 1).some((later) => later.scenario === edit.scenario && later.field === edit.field));
}

function writeAddress(edits) {
  const links = location.hash.slice(1).split("&").filter((part) => part && !part.includes("="));
  const parts = edits.map(({ scenario, field, sign, text }) => `${scenario && `${encodeURIComponent(scenario)}.`}${encodeURIComponent(field)}${sign}=${encodeURIComponent(text)}`);
  history.replaceState(null, "", [...links, ...parts].length ? `#${[...links, ...parts].join("&")}` : location.pathname + location.search);
}

const plain = (name, value) => (fieldOf(name).display === "date" ? show(value, "date") : value);
// What a search chose is written as typed, since the page did not search again.
const keptOf = (scenario) => DATA.kept.filter((name) => (scenario.columns[`typed.${name}`] ?? null) === null && scenario.get(name) !== null);

function commandOf(plan) {
  const forAll = plan.edits.filter((edit) => !edit.scenario);
  // An edit for all may rename scenarios that have no name of their own, or take an axis away.
  const namesRows = forAll.length < plan.edits.length || plan.scenarios.some((scenario) => keptOf(scenario).length);
  const eachRow = forAll.some((edit) => INPUTS.get(edit.field).needsEachRow) || (namesRows && DATA.hasGeneratedNames);
  const setting = ({ scenario, field, sign, value }) => `${scenario && `${scenario}.`}${field}${sign}=${sign ? value : plain(field, value)}`;
  // Only a change for all reaches a pool.
  const settings = forAll.filter((edit) => !eachRow || reachesPools(edit)).map(setting);
  for (const scenario of plan.scenarios) {
    // A change that found no value would be refused.
    const tookEffect = (edit) => (changesPrice(edit) ? DATA.price.ways.map(([way]) => way) : [edit.field]).some((field) => scenario.edited.has(field));
    settings.push(...plan.edits.filter((edit) => !eachRow && edit.scenario === scenario.name && tookEffect(edit)).map(setting));
    const edited = [...scenario.edited].filter((field) => eachRow && scenario.columns[`typed.${field}`] !== null);
    const values = [...edited.map((field) => [field, scenario.columns[`typed.${field}`]]), ...keptOf(scenario).map((field) => [field, scenario.get(field)])];
    settings.push(...values.map(([field, value]) => `${scenario.name}.${field}=${plain(field, value)}`));
  }
  const quoted = (word) => (/^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const options = settings.flatMap((text) => (text.startsWith("-") ? [`--set=${text}`] : ["--set", text]));
  return ["trainbudget", "run", ...DATA.command, ...options].map(quoted).join(" ");
}

function yamlOf(plan) {
  const scenarios = plan.scenarios.map((scenario) => {
    const record = { name: scenario.name }, kept = keptOf(scenario);
    for (const name of new Set([...DATA.typed, ...scenario.edited, ...kept])) {
      const value = kept.includes(name) ? scenario.get(name) : scenario.columns[`keyword.${name}`] ? DATA.keywords[name] : scenario.columns[`typed.${name}`] ?? null;
      if (value !== null) record[name] = plain(name, value);
    }
    const labels = Object.entries(DATA.labels).map(([header, column]) => [header, scenario.columns[column]]).filter(([, text]) => text !== null);
    return labels.length ? { ...record, labels: Object.fromEntries(labels) } : record;
  });
  // A value that one scenario was given leaves the others' blanks as they were.
  const partly = [...INPUTS.keys()].filter((name) => plan.scenarios[0].columns[`absent.${name}`] && scenarios.some((record) => name in record));
  const assume = [DATA.file.assume, ...partly].filter(Boolean).join("; ");
  const parts = { ...DATA.file, ...(assume && { assume }), ...(DATA.pools && { pools: plan.pools.records() }), scenarios };
  // JSON is YAML, once the characters that YAML would fold or refuse are escaped.
  const json = (value) => JSON.stringify(value).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const flow = (record) => `{${Object.entries(record).map(([key, value]) => `${key}: ${json(value)}`).join(", ")}}`;
  const lines = Object.entries(parts).map(([key, value]) => (Array.isArray(value) ? `${key}:\n${value.map((record) => `  - ${flow(record)}`).join("\n")}` : `${key}: ${json(value)}`));
  return `# A what-if, saved from a report.\n${lines.join("\n")}\n`;
}
