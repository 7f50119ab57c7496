const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const PRINTED_WIDTH = 690; // CSS pixels between the margins of A4

function nameColumns(table) {
  return Number(table.dataset.names);
}

function numberIn(cell) {
  return parseFloat(cell.textContent.replaceAll(",", "").replace("inf", "Infinity").replace("[", ""));
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const isName = heading.cellIndex < nameColumns(table);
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

// A word is looked for in names, never in scores. A number must be a whole number in a name: 8 finds case_08 but not
// case_18. Where some case has that number, labels that have it too do not count.
function matcher(word, names, caseColumn) {
  if (!/^\d+$/.test(word)) return (own) => own.some((name) => name.includes(word));
  const holds = (name) => (name.match(/\d+/g) ?? []).some((digits) => Number(digits) === Number(word));
  const isCase = caseColumn >= 0 && names.some((own) => holds(own[caseColumn]));
  return isCase ? (own) => holds(own[caseColumn]) : (own) => own.some(holds);
}

function filterBy(table, query, output) {
  const rows = [...table.tBodies[0].rows];
  const names = rows.map((row) => [...row.cells].slice(0, nameColumns(table)).map((cell) => cell.textContent.toLowerCase()));
  const caseColumn = [...table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === "Case");
  const matchers = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => matcher(word, names, caseColumn));
  rows.forEach((row, place) => (row.hidden = !matchers.every((matches) => matches(names[place]))));
  output.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

function savePlot(svg) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
  link.download = `${svg.getAttribute("aria-label").replace(/[^\p{L}\p{N}]+/gu, "-")}.svg`;
  link.click();
}

let folded = [];

function prepareToPrint() {
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
  for (const table of document.querySelectorAll("table")) {
    table.classList.add("measured");
    table.style.setProperty("--fit", Math.min(1, PRINTED_WIDTH / table.offsetWidth));
    table.classList.remove("measured");
  }
}

function foldAgain() {
  folded.forEach((details) => (details.open = false));
  folded = [];
}

for (const table of document.querySelectorAll("table")) {
  table.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(table, heading)));
}
for (const box of document.querySelectorAll(".filtered")) {
  const [table, input, output] = ["table", "input", "output"].map((name) => box.querySelector(name));
  input.addEventListener("input", () => filterBy(table, input.value, output));
  output.textContent = `${table.tBodies[0].rows.length} rows`;
}
for (const button of document.querySelectorAll(".save")) {
  button.addEventListener("click", () => savePlot(button.closest("figure").querySelector("svg")));
}
addEventListener("beforeprint", prepareToPrint);
addEventListener("afterprint", foldAgain);
matchMedia("print").addEventListener("change", (media) => (media.matches ? prepareToPrint() : foldAgain()));
