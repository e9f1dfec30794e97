// The page reads without this. It adds sorting and filtering to each table that has a tbody for each entry.
function enhanceTable(table) {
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
      table.tHead.after(...keyed.map((each) => each.entry));
    });
  });

  const filter = document.getElementById(`${table.id}-filter`);
  if (!filter) return;
  filter.hidden = false;
  const box = filter.querySelector("input");
  // A word must start where a word of the row does, so that H200 does not find GH200.
  const wordsOf = (text) => ` ${text.toLowerCase().replace(/(?<=\d),(?=\d{3})/g, "").replace(/[^\p{L}\p{N}.]+/gu, " ")}`;
  const apply = () => {
    const words = box.value.split(/\s+/).map((word) => wordsOf(word).trim()).filter(Boolean);
    for (const entry of entries) {
      const text = words.length ? wordsOf([...entry.rows[0].cells].map((cell) => cell.textContent).join(" ")) : "";
      entry.hidden = !words.every((word) => text.includes(` ${word}`));
    }
    const shown = entries.filter((entry) => !entry.hidden).length;
    filter.querySelector("output").value = words.length ? `${shown} of ${entries.length} rows, filtered by “${box.value.trim()}”` : "";
  };
  box.addEventListener("input", apply);
  // After Back, the browser refills the box only once the page has been shown.
  addEventListener("pageshow", () => setTimeout(apply));
  table.addEventListener("reveal", () => { box.value = ""; apply(); });
}

// The address may hold a what-if beside the link, as in #s3&tokens_b=200.
function openLinkedRow() {
  const link = location.hash.slice(1).split("&").find((part) => part && !part.includes("="));
  const target = link && document.getElementById(link);
  if (!target) return;
  if (target.hidden) target.closest("table")?.dispatchEvent(new Event("reveal"));
  if (target.tagName === "TBODY") target.querySelector("details.opener")?.setAttribute("open", "");
  target.scrollIntoView();
}
addEventListener("hashchange", openLinkedRow);
addEventListener("pageshow", () => setTimeout(openLinkedRow));
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link) return;
  event.preventDefault();
  const edits = location.hash.slice(1).split("&").filter((part) => part.includes("="));
  location.hash = [link.getAttribute("href").slice(1), ...edits].join("&");
  openLinkedRow();
});

function enhancePrintButton(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const others = [...document.querySelector("main").children].filter((part) => part.id !== button.dataset.print);
    others.forEach((part) => part.classList.add("on-screen"));
    addEventListener("afterprint", () => others.forEach((part) => part.classList.remove("on-screen")), { once: true });
    print();
  });
}

// The what-if calls this again whenever it has put in new parts.
function enhanceReport() {
  document.querySelectorAll("table.sortable:not(:has(th > button))").forEach(enhanceTable);
  document.querySelectorAll("button[data-print][hidden]").forEach(enhancePrintButton);
}
enhanceReport();
