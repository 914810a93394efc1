// Keeps the view in the address, so that it can be linked to and Back restores it.
const CONTROLS = ["text", "show", "sort", "family"];
const FILTERS = ["text", "show", "cause", "family"];
const KEYS = [...CONTROLS, "cause", "route", "probe"];
const dialog = byId("detail");
let view = {};
let typing = false;

function change(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  const address = `#${new URLSearchParams(entries)}`;
  if (address !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", address);
  showView();
}

async function showView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const before = view;
  const now = (view = Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])));
  for (const key of CONTROLS) {
    const control = byId(key);
    if (control.options && ![...control.options].some(({ value }) => value === now[key])) now[key] = "";
    if (control.value !== now[key]) control.value = now[key];
  }
  for (const bar of byId("causes").querySelectorAll("button")) bar.setAttribute("aria-pressed", bar.dataset.cause === now.cause);
  if (now.family !== before.family) drawTable(now.family);
  if ([...FILTERS, "sort"].some((key) => now[key] !== before[key])) arrangeRows(now);
  const detail = await detailOf(now);
  if (view !== now) return; // The view changed while the details were being unpacked.
  if (!detail) return dialog.close();
  const [title, outcome, body] = detail;
  Object.assign(byId("title"), { textContent: title, className: outcome });
  byId("facts").replaceChildren(body);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  dialog.querySelector("button").focus();
}

document.addEventListener("click", (event) => {
  const changes = event.target.closest("button")?.change;
  if (changes) change(typeof changes === "function" ? changes() : changes);
});
for (const key of CONTROLS) {
  byId(key).addEventListener("input", () => {
    // A word that is typed letter by letter makes one entry in the browser's history.
    change({ [key]: byId(key).value }, { replace: key === "text" && typing });
    typing = key === "text";
  });
}
byId("text").addEventListener("blur", () => (typing = false));
byId("clear").change = Object.fromEntries(FILTERS.map((key) => [key, ""]));
byId("controls").addEventListener("submit", (event) => event.preventDefault());
// These run before the dialog closes, so that the address never names a dialog that has gone.
dialog.querySelector("button").change = { route: "", probe: "" };
dialog.addEventListener("cancel", () => change({ route: "", probe: "" }));
addEventListener("popstate", () => ((typing = false), showView()));

for (const name of families.keys()) add(byId("family"), "option", name).value = name;
byId("family").parentElement.hidden = !byFamily;
byId("show").querySelector("[value=regression]").hidden = !data.routes.some((route) => route.regression);
drawSummary();
showView();
