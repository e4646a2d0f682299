// Sorting. A column starts with its best value on top, and empty cells stay at the end.

const BEST_IS_LOW = ["rank", "rank_low", "seconds_per_image", "linf", "rms"];

function sortBy(table, header, ranked) {
  const numeric = header.classList.contains("number");
  const now = header.getAttribute("aria-sort");
  const rising = now ? now === "descending" : !numeric || BEST_IS_LOW.includes(header.dataset.column);
  const value = (row) => row.cells[header.cellIndex].dataset.value;
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const filled = ranked.filter((row) => value(row) !== "");
  filled.sort((a, b) => (rising ? 1 : -1) * compare(value(a), value(b)));
  table.tBodies[0].append(...filled, ...ranked.filter((row) => value(row) === ""));
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

for (const table of document.querySelectorAll(".board")) {
  const ranked = [...table.tBodies[0].rows];
  for (const header of table.tHead.rows[0].cells) {
    header.addEventListener("click", () => sortBy(table, header, ranked));
  }
}
