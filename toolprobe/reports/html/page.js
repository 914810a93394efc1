"use strict";
// A model's text reaches the page only through textContent.
const byId = (id) => document.getElementById(id);
const table = byId("matrix");
const groups = [...table.tBodies].map((body) => ({ body, rows: [...body.querySelectorAll("[data-name]")] }));
const total = groups.reduce((sum, group) => sum + group.rows.length, 0);
const bars = [...document.querySelectorAll("[data-cause]")];
let cause = "";
let current = null;
let details = null;

function makeCurrent(button) {
  if (current) current.tabIndex = -1;
  current = button;
  if (current) current.tabIndex = 0;
}

function shownRows() {
  return [...table.querySelectorAll("[data-name]:not([hidden])")];
}

function filter() {
  const words = byId("text").value.toLowerCase().split(/\s+/);
  const show = byId("show").value;
  for (const { body, rows } of groups) {
    for (const row of rows) {
      const { name, outcome, causes } = row.dataset;
      const text = `${name} ${causes}`.toLowerCase();
      row.hidden = !(
        words.every((word) => text.includes(word)) &&
        (!cause || causes.split(" ").includes(cause)) &&
        (!show || show === outcome || show in row.dataset || show in body.dataset)
      );
    }
    body.hidden = rows.every((row) => row.hidden);
  }
  const shown = shownRows();
  byId("count").textContent = `${shown.length} of ${total} routes`;
  makeCurrent(shown[0]?.querySelector("button"));
}

function sort() {
  const key = byId("sort").value;
  const value = (row) => {
    const text = row.dataset[key];
    if (key === "outcome") return ["fail", "inconclusive", "pass"].indexOf(text);
    return key === "name" ? text.toLowerCase() : Number.isNaN(+text) ? Infinity : +text;
  };
  const compare = (a, b) => (value(a) > value(b)) - (value(a) < value(b));
  for (const { body, rows } of groups) body.append(...rows.sort(compare));
  table.append(...groups.sort((a, b) => compare(a.rows[0], b.rows[0])).map((group) => group.body));
  filter();
}

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addList(pairs, classOf) {
  const list = add(byId("facts"), "dl");
  for (const [label, text] of pairs) {
    add(list, "dt", label);
    add(list, "dd", text, classOf(label));
  }
}

function open(button) {
  details ??= JSON.parse(byId("details").textContent);
  const row = button.closest("tr");
  const column = [...row.querySelectorAll("button")].indexOf(button);
  const [facts, notes, transcript] = details[row.dataset.order][column];
  const probe = table.querySelectorAll("[data-probe]")[column].dataset.probe;
  byId("title").textContent = `${button.className.toUpperCase()} ${row.dataset.name} · ${probe}`;
  byId("title").className = button.className;
  byId("facts").replaceChildren();
  const styles = { Seen: "code", Evidence: "code command", Explain: "code command", Repeat: "code command" };
  addList([...facts, ...notes.map((note) => ["Note", note])], (label) => styles[label] ?? "");
  if (transcript.length) add(byId("facts"), "h3", "Conversation");
  addList(transcript, () => "code");
  makeCurrent(button);
  byId("detail").showModal();
}

table.addEventListener("click", (event) => {
  if (event.target.matches("button")) open(event.target);
});
table.addEventListener("keydown", (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move || !event.target.matches("button")) return;
  event.preventDefault();
  const rows = shownRows();
  const row = rows[rows.indexOf(event.target.closest("tr")) + move[0]];
  const next = row?.cells[event.target.parentElement.cellIndex + move[1]]?.querySelector("button");
  if (next) {
    makeCurrent(next);
    next.focus();
  }
});
for (const bar of bars) {
  bar.addEventListener("click", () => {
    cause = cause === bar.dataset.cause ? "" : bar.dataset.cause;
    for (const each of bars) each.setAttribute("aria-pressed", each.dataset.cause === cause);
    filter();
  });
}
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("text").addEventListener("input", filter);
byId("show").addEventListener("change", filter);
byId("sort").addEventListener("change", sort);
filter();
