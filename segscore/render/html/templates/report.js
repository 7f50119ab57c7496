const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function numberIn(cell) {
  return parseFloat(cell.textContent.replaceAll(",", "").replace("inf", "Infinity"));
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isName = heading.cellIndex < Number(table.className.replace("names-", ""));
  const entries = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: isName ? cell.textContent : numberIn(cell) };
  });
  // Undefined values come last in either direction.
  entries.sort((a, b) =>
    isName ? sign * byName(a.key, b.key) : isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) || 0,
  );
  table.tBodies[0].replaceChildren(...entries.map((entry) => entry.row));
}

function filterBy(table, query, output) {
  const words = query.toLowerCase().split(/\s+/);
  const rows = [...table.tBodies[0].rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  output.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

for (const box of document.querySelectorAll(".interactive")) {
  const [table, input, output] = ["table", "input", "output"].map((name) => box.querySelector(name));
  table.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(table, heading)));
  input.addEventListener("input", () => filterBy(table, input.value, output));
  filterBy(table, "", output);
}
