// The saved page. Its edits are kept after the # of its address, and an edit puts the report aside until it is undone.
const REPORT = partsOf(MAIN), HEADER = element("header", {}, element("h1", {}, document.querySelector("h1")?.textContent));
const hashParts = (areEdits) => location.hash.slice(1).split("&").filter((part) => part && part.includes("=") === areEdits);
let file, batch;

function answer() {
  const parts = [...hashParts(false), ...addressOf(edits)];
  history.replaceState(null, "", parts.length ? `#${parts.join("&")}` : location.pathname + location.search);
  if (!edits.length) return showParts(REPORT);
  if (REPORT[0][0]?.isConnected) scrollTo(0, 0);
  // The report goes first, so that no figure of the file's stays if the work below fails.
  if (!HEADER.isConnected) showParts([[HEADER], []]);
  file ??= checkedSums(new Batch([]));
  batch = new Batch(edits, file);
  const [before, after] = viewOf(batch, file);
  showParts([[HEADER, ...before], [...after, ...REPORT[1].filter((part) => part.tagName === "FOOTER")]]);
  byId("edit-problems").replaceChildren(...problemsOf(batch));
  byId("download").disabled = !batch.hasCells || !DATA.isWhole;
}

// A total is followed only if its lines add up to what the command gave for the file.
function checkedSums(file) {
  for (const [name, { total }] of Object.entries(DATA.sums)) {
    if (!(Math.abs(file.sum(name) - total) <= 1e-9 * Math.abs(total))) delete DATA.sums[name];
  }
  return file;
}

function editedFile() {
  const scenarios = batch.scenarios.map(({ name, columns, edited }) => {
    const valueOf = (field, value = columns[`typed.${field}`]) => (fieldOf(field).display === "date" && value ? show(value, "date") : value);
    const cells = [...new Set([...DATA.typed, ...edited])].map((field) => [field, columns[`keyword.${field}`] ? DATA.keywords[field] : valueOf(field)]);
    const given = (pairs) => Object.fromEntries(pairs.filter(([, value]) => (value ?? null) !== null));
    const labels = given(Object.entries(DATA.labels).map(([header, column]) => [header, columns[column]]));
    return { name, ...given(cells), ...(Object.keys(labels).length && { labels }) };
  });
  // A value that one scenario was given leaves the others' blanks as they were.
  const partly = [...INPUTS.keys()].filter((name) => DATA.absent[`absent.${name}`] && scenarios.some((record) => name in record));
  const assume = [...new Set([...(DATA.file.assume?.split("; ") ?? []), ...partly])].join("; ");
  // JSON is YAML, once the characters that YAML would fold or refuse are escaped.
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = (value) => JSON.stringify(value).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
  const flow = (record) => `\n  - {${Object.entries(record).map(([key, value]) => `${key}: ${json(value)}`).join(", ")}}`;
  const parts = Object.entries({ ...DATA.file, ...(assume && { assume }), scenarios });
  const lines = parts.map(([key, value]) => `${key}:${Array.isArray(value) ? value.map(flow).join("") : ` ${json(value)}`}\n`);
  return `# A what-if, saved from a report${DATA.invalid ? `, without its ${counted(DATA.invalid, "invalid scenario")}` : ""}.\n${lines.join("")}`;
}

function followAddress() {
  const decoded = (text) => text.replace(/(%[\da-f]{2})+/gi, (run) => new URLSearchParams(`text=${run}`).get("text"));
  const linked = editsOf(hashParts(true).map((part) => /^(.*?)=(.*)$/s.exec(part).slice(1).map(decoded)));
  if (JSON.stringify(linked) === JSON.stringify(edits)) return;
  byId("what-if").open ||= linked.length > 0 && innerWidth >= 1000;
  update(linked);
}

byId("serve-command").textContent = commandOf(DATA.serveCommand, []);
addEventListener("hashchange", followAddress);
followAddress();
