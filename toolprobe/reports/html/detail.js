// Fills the dialog for a cell, a probe or a family of probes.
const COMMAND_FACTS = ["Explain", "Evidence"];
let details = null;

// The details are JSON or, in a large report, the base64 of its gzip.
async function loadDetails() {
  const text = byId("details").textContent;
  if (text.startsWith("{")) return JSON.parse(text);
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function addFacts(parent, facts) {
  const list = add(parent, "dl");
  for (const [label, text] of facts) {
    add(list, "dt", label);
    if (COMMAND_FACTS.includes(label)) addCode(add(list, "dd"), text, label);
    else add(list, "dd", text, label === "Seen" ? "quote" : "");
  }
}

// Returns the dialog's title, its outcome and its content, or null if the address names nothing.
async function detailOf(view) {
  const row = data.routes.findIndex(({ route }) => route === view.route);
  const column = data.probes.findIndex(({ id }) => id === view.probe);
  const family = view.probe.endsWith("/*") && families.get(view.probe.slice(0, -2));
  const body = document.createDocumentFragment();
  const title = [data.routes[row]?.route, view.probe].filter(Boolean).join(" · ");
  if (column < 0) {
    if (!family) return null;
    addFamily(body, data.routes[row], family);
    return [title, "", body];
  }
  addFacts(body, [["Asks", data.probes[column].asks], ["Why", data.probes[column].why]]);
  if (row < 0) return [title, "", body];
  const cell = cellOf(data.routes[row], column);
  details ??= loadDetails();
  addResult(body, view, cell, (await details)[`${row},${column}`]);
  return [`${cell.outcome.toUpperCase()} ${title}`, cell.outcome, body];
}

function addFamily(body, route, probes) {
  const list = add(body, "ul", "", "family");
  const order = (index) => route ? ["fail", "inconclusive", "pass", "skipped"].indexOf(cellOf(route, index).outcome) : 0;
  for (const index of [...probes].sort((a, b) => order(a) - order(b))) {
    const { id, asks, gating } = data.probes[index];
    const cell = route && cellOf(route, index);
    const item = addLink(add(list, "li"), "", cell?.outcome ?? "", { probe: id });
    add(item, "b", id + (gating ? "" : " (informational)"));
    if (cell) add(item, "span", labelOf(cell), "ink");
    add(item, "small", asks);
  }
}

function addResult(body, view, cell, detail) {
  if (!detail) {
    const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
    addFacts(body, [["Result", [labelOf(cell), cell.help].filter(Boolean).join(", ")]]);
    if (cell.outcome === "skipped") return;
    add(body, "p", "A report this large leaves this exchange out. Whoever has the run can print it:");
    addCode(body, `${data.show} --model ${quoted(view.route)} --probe ${quoted(view.probe)}`, "the show command");
    return;
  }
  addFacts(body, detail.facts);
  if (detail.trials.length > 1) addTrials(body, detail.trials);
  if (detail.request) addExchange(body, detail);
}

function addTrials(body, trials) {
  add(body, "h3", "Trials");
  const list = add(body, "ol", "", "trials");
  for (const [outcome, cause, seen, retried] of trials) {
    const item = add(list, "li", "", outcome);
    add(item, "span", `${MARKS[outcome]} ${cause || (retried ? "pass, on the retry" : "pass")}`, "ink");
    if (seen) add(item, "small", seen);
  }
}

// Indents JSON without parsing its numbers, so that they stay exactly as they were sent.
function indented(text) {
  if (!/^\s*[{[]/.test(text) || text.trim().includes("\n")) return text;
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(20, Math.max(0, depth)))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{[]|[}\]]|, ?/g, (token) => {
    if (token === "{" || token === "[") return (depth += 1, token + newLine());
    if (token === "}" || token === "]") return (depth -= 1, newLine() + token);
    return token[0] === "," ? `,${newLine()}` : token;
  });
}

function addExchange(body, { request, reply, curl, transcript }) {
  add(body, "h3", "The request that decided it");
  addCode(body, indented(request), "the request");
  add(body, "h3", "The reply");
  addCode(body, indented(reply) || "No reply came.", "the reply");
  add(body, "h3", "Send it again, with your own key in the variable");
  addCode(body, `${curl} <<'END_OF_REQUEST'\n${request.replaceAll("\n", " ")}\nEND_OF_REQUEST\n`, "the curl command");
  const whole = add(body, "details");
  add(whole, "summary", "The whole trial, with long messages shortened");
  const list = add(whole, "dl");
  for (const [who, text] of transcript) {
    add(list, "dt", who);
    add(list, "dd", text, "quote");
  }
}
