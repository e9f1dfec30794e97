// On a phone, a table that would scroll, and so cut its numbers, shows each row as a block with its headers.
function fitTables() {
  if (!matchMedia("screen and (max-width: 600px)").matches) return;
  for (const table of document.querySelectorAll(".scroll > table:not(.stacks, .in-blocks)")) {
    if (table.offsetWidth <= table.parentElement.clientWidth + 1) continue;
    const headers = [...table.tHead.rows].at(-1).cells;
    for (const cell of table.querySelectorAll(":scope > :not(thead) > tr:not(.detail) > td:not(:first-child)")) {
      cell.dataset.label = headers[cell.cellIndex].textContent;
    }
    table.classList.add("in-blocks");
  }
}
fitTables();
addEventListener("resize", fitTables);
addEventListener("toggle", fitTables, true);
