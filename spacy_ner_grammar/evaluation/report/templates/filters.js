"use strict";
const PAGE_SIZE = 50;
const form = document.getElementById("filters");
const more = document.getElementById("more");
const errors = Array.from(document.querySelectorAll("article.error"), (element) => {
  const sentence = element.querySelector(".gold").cloneNode(true);
  sentence.querySelectorAll("small").forEach((label) => label.remove());
  return { element, text: sentence.textContent.toLowerCase(), ...element.dataset };
});
let limit = PAGE_SIZE;

function matches(error, wanted) {
  return (
    ["kind", "gold", "predicted"].every((name) => !wanted[name] || error[name] === wanted[name]) &&
    (!wanted.label || error.gold === wanted.label || error.predicted === wanted.label) &&
    error.text.includes(wanted.search.toLowerCase())
  );
}

function show(newLimit) {
  limit = newLimit;
  const wanted = Object.fromEntries(new FormData(form));
  let count = 0;
  for (const error of errors) {
    error.element.hidden = !matches(error, wanted) || ++count > limit;
  }
  document.getElementById("count").textContent = `${count} of ${errors.length}`;
  more.hidden = count <= limit;
}

function choose(filters) {
  form.reset();
  for (const [name, value] of Object.entries(filters)) form.elements[name].value = value;
  show(PAGE_SIZE);
}

for (const link of document.querySelectorAll('a[href="#errors"]')) {
  link.addEventListener("click", () => choose(link.dataset));
}
document.getElementById("clear").addEventListener("click", () => choose({}));
form.addEventListener("input", () => show(PAGE_SIZE));
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => show(limit + PAGE_SIZE));
form.hidden = errors.length === 0;
show(PAGE_SIZE);
