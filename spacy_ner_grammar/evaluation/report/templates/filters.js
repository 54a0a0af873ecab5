"use strict";
const PAGE_SIZE = 50;
const section = document.getElementById("errors");
const form = document.getElementById("filters");
const more = document.getElementById("more");
const rows = Array.from(document.querySelectorAll("article.error"), (element) => ({
  ...element.dataset,
  element,
  subsets: element.dataset.subsets.split(","),
  text: textOf(textNodes(element.querySelector(".gold"))),
}));
// A notebook's frame has no address or history of its own.
const hasAddress = window === window.top;
let limit = PAGE_SIZE;

/** The nodes that hold a sentence's own words, without the labels between them. */
function textNodes(sentence) {
  const walker = document.createTreeWalker(sentence, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) {
    if (!walker.currentNode.parentElement.closest("small")) nodes.push(walker.currentNode);
  }
  return nodes;
}

function textOf(nodes) {
  return nodes.map((node) => node.data).join("");
}

/** Finds the typed words in any case, spacing and form of accents. Null if nothing is typed. */
function searchPattern(typed) {
  if (!typed.trim()) return null;
  const literal = typed.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const words = literal.replace(/\s+/g, "\\s+");
  return new RegExp(`${words.normalize("NFC")}|${words.normalize("NFD")}`, "giu");
}

function matches(row, wanted, pattern) {
  return (
    ["kind", "gold", "predicted"].every((name) => !wanted[name] || row[name] === wanted[name]) &&
    (!wanted.label || row.gold === wanted.label || row.predicted === wanted.label) &&
    (!pattern || row.text.search(pattern) >= 0)
  );
}

/** A range for each match in the sentence. A match may run across several nodes. */
function matchRanges(sentence, pattern) {
  const nodes = textNodes(sentence);
  function place(offset) {
    for (const node of nodes) {
      if (offset <= node.length) return [node, offset];
      offset -= node.length;
    }
  }
  return Array.from(textOf(nodes).matchAll(pattern), (match) => {
    const range = new Range();
    range.setStart(...place(match.index));
    range.setEnd(...place(match.index + match[0].length));
    return range;
  });
}

function highlight(shown, pattern) {
  const sentences = pattern ? shown.flatMap((row) => [...row.element.querySelectorAll("p")]) : [];
  const ranges = sentences.flatMap((sentence) => matchRanges(sentence, pattern));
  CSS.highlights?.set("match", new Highlight(...ranges));
}

function counter(shown, matching, total) {
  const number = (count) => count.toLocaleString("en");
  const filtered = matching < total ? ` that match, out of ${number(total)}` : "";
  return `Showing ${number(shown)} of ${number(matching)}${filtered}`;
}

function show(newLimit) {
  limit = newLimit;
  const wanted = Object.fromEntries(new FormData(form));
  const pattern = searchPattern(wanted.search);
  const subset = rows.filter((row) => row.subsets.includes(wanted.subset ?? ""));
  const matching = subset.filter((row) => matches(row, wanted, pattern));
  const shown = new Set(matching.slice(0, limit));
  for (const row of rows) row.element.hidden = !shown.has(row);
  highlight([...shown], pattern);
  document.getElementById("count").textContent = counter(shown.size, matching.length, subset.length);
  document.getElementById("empty").hidden = matching.length > 0 || rows.length === 0;
  more.hidden = matching.length <= limit;
  const hints = [...section.querySelectorAll("[data-for]")];
  const chosen = hints.find((hint) => hint.dataset.for === wanted.subset) ?? hints[0];
  for (const hint of hints) hint.hidden = hint !== chosen;
}

/** The address keeps the filters, so that they survive a reload and can be sent to others. */
function remember() {
  if (!hasAddress) return;
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
}

function setFilters(filters) {
  form.reset();
  for (const [name, value] of filters) {
    const field = form.elements.namedItem(name);
    if (field) field.value = value;
  }
}

function filtersChanged() {
  show(PAGE_SIZE);
  remember();
  // The filters stay in sight while the list scrolls, and the new first rows would be above the window.
  if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
}

function restore() {
  setFilters(new URLSearchParams(location.hash.slice(1)));
  show(PAGE_SIZE);
}

function follow(link) {
  // Back then returns to this place in the report, with its filters.
  if (hasAddress) history.pushState(null, "");
  const filters = Object.entries(link.dataset);
  if (filters.length) {
    setFilters(filters);
    filtersChanged();
  }
  const target = document.querySelector(link.getAttribute("href"));
  target.scrollIntoView();
  // The keyboard goes on from where the link leads.
  target.tabIndex = -1;
  const isList = target === section && !form.hidden;
  (isList ? form.elements[0] : target).focus({ preventScroll: true });
}

/** Sort a table's rows by a heading's column, lowest first. Choosing it again reverses them. */
function sortBy(heading) {
  const [headings, ...body] = heading.closest("table").rows;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const cell of headings.cells) cell.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) =>
    "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
  body.sort((a, b) => sign * compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex]));
  headings.after(...body);
}

for (const button of document.querySelectorAll("button.sort")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    follow(link);
  });
}
document.getElementById("clear").addEventListener("click", () => {
  setFilters([]);
  filtersChanged();
});
form.addEventListener("input", filtersChanged);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => show(limit + PAGE_SIZE));
window.addEventListener("popstate", restore);
form.hidden = rows.length === 0;
restore();
