// The page reads without this. It adds sorting and filtering to each table that has a tbody for each entry.
for (const table of document.querySelectorAll("table.sortable")) {
  const entries = [...table.tBodies];
  const headers = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator("en", { numeric: true });

  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = entries.map((entry) => {
        const cell = entry.rows[0].cells[column];
        const text = cell.textContent.trim();
        return { entry, key: "v" in cell.dataset ? Number(cell.dataset.v) : text, isBlank: text === "" || text === "–" };
      });
      keyed.sort((a, b) => a.isBlank - b.isBlank || sign * (typeof a.key === "number" ? a.key - b.key : collator.compare(a.key, b.key)));
      table.append(...keyed.map((each) => each.entry));
    });
  });

  const filter = document.getElementById(`${table.id}-filter`);
  if (!filter) continue;
  filter.hidden = false;
  const texts = entries.map((entry) => [...entry.rows[0].cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  filter.querySelector("input").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    entries.forEach((entry, at) => { entry.hidden = !words.every((word) => texts[at].includes(word)); });
    const shown = entries.filter((entry) => !entry.hidden).length;
    filter.querySelector("output").value = words.length ? `${shown} of ${entries.length} rows` : "";
  });
}

for (const link of document.querySelectorAll('a[href^="#s"]')) {
  link.addEventListener("click", () => {
    const entry = document.getElementById(link.hash.slice(1));
    if (entry) entry.hidden = false;
    entry?.querySelector("details.opener")?.setAttribute("open", "");
  });
}

for (const button of document.querySelectorAll("button[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const others = [...document.querySelector("main").children].filter((part) => part.id !== button.dataset.print);
    others.forEach((part) => part.classList.add("on-screen"));
    addEventListener("afterprint", () => others.forEach((part) => part.classList.remove("on-screen")), { once: true });
    print();
  });
}
