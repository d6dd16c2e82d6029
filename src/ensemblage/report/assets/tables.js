"use strict";
// Sorting by any column, and a filter for long tables.

const FILTER_FROM = 11; // Rows.

function sortBy(table, heading) {
  const numeric = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : numeric;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const sign = descending ? -1 : 1;
  const collator = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!numeric) return sign * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a.dataset.value, b.dataset.value];
    // Empty cells go last in either direction.
    return x && y ? sign * (x - y) : !x - !y;
  });
  table.tBodies[0].append(...rows);
}

for (const table of document.querySelectorAll("table.sortable")) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
  const rows = [...table.tBodies[0].rows];
  if (rows.length >= FILTER_FROM) {
    const filter = document.createElement("input");
    filter.type = "search";
    filter.placeholder = filter.ariaLabel = `Filter these ${rows.length} rows`;
    const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
    filter.addEventListener("input", () => {
      rows.forEach((row, index) => (row.hidden = !texts[index].includes(filter.value.toLowerCase())));
    });
    table.parentNode.before(filter);
  }
}

// Phones show no scroll bars, so nothing else would tell of the columns out of sight.
const overflow = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    target.parentNode.classList.toggle("overflowing", target.scrollWidth > target.clientWidth + 1);
  }
});
for (const pane of document.querySelectorAll(".pane")) overflow.observe(pane);
