// What a layer opens to: its candidates by algorithm, and the commands that measure them again.

const CANDIDATE_TITLES = ["Time", "Interval", "Ratio", "Host time", "Workspace", "Error", ""];
const CANDIDATES_AT_FIRST = 3;
const FAILURES = ["wrong", "crashed", "timeout"];
const OUTCOMES = {
  ok: "Verified, but not timed in the finals",
  unsupported: "Unsupported",
  wrong: "Wrong result",
  crashed: "Crashed",
  timeout: "Timed out",
  over_limit: "Over a limit",
  pruned: "Dropped as slow, and not verified",
};

function commandBox(command) {
  const code = html("code", {}, command);
  const copy = async ({ currentTarget: button }) => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  };
  return html("div", { class: "command" }, code, html("button", { onclick: copy }, "Copy"));
}

const wideRow = (...children) => html("tr", {}, html("td", { colspan: CANDIDATE_TITLES.length + 1 }, ...children));

function candidateRow(candidate, layer, data) {
  const { provider, config, status, reason, us, isFinalist } = candidate;
  const roles = candidate.roles
    .split(" ")
    .filter((role) => role)
    .reverse();
  const outcome = isFinalist ? reason : [OUTCOMES[status], reason].filter((text) => text).join(": ");
  const claim =
    roles.includes("find") && candidate.claimedUs != null ? `Find claimed ${formatTime(candidate.claimedUs)}` : "";
  const remarks = [candidate.remarks, claim].filter((text) => text).join("; ");
  let command = null;
  const toggleCommand = ({ currentTarget: button }) => {
    command ??= wideRow(commandBox(layer.command + candidate.flags));
    if (command.isConnected) command.remove();
    else row.after(command);
    button.setAttribute("aria-expanded", command.isConnected);
  };
  const row = html(
    "tr",
    { class: isFinalist ? "candidate" : "candidate rejected" },
    html(
      "th",
      { scope: "row" },
      `${provider} `,
      html("code", {}, config),
      roles.map((role) => html("span", { class: `role ${role}` }, data.roles[role])),
      outcome && html("small", { class: FAILURES.includes(status) ? "alarm" : null }, outcome),
      remarks && html("small", {}, remarks),
    ),
    numberCell(formatTime(us)),
    numberCell(us == null ? "–" : formatInterval(candidate.lowUs, candidate.highUs)),
    numberCell(formatRatio(isFinalist ? us / layer.winnerUs : null)),
    numberCell(formatTime(candidate.hostUs)),
    numberCell(formatBytes(candidate.workspaceBytes)),
    numberCell(formatError(candidate.error)),
    numberCell(html("button", { "aria-expanded": false, onclick: toggleCommand }, "Command")),
  );
  return row;
}

// The fastest few, somebody's choices and failures are in view; the others are a click away.
function familyRows(name, candidates, layer, data) {
  const isNotable = (candidate, rank) =>
    rank < CANDIDATES_AT_FIRST || candidate.roles || FAILURES.includes(candidate.status);
  const rowsOf = (some) => some.map((candidate) => candidateRow(candidate, layer, data));
  const title = html(
    "th",
    { scope: "rowgroup", colspan: CANDIDATE_TITLES.length + 1 },
    name && symbol(name),
    data.algorithms[name] ?? "No candidate",
  );
  const heading = html("tr", { class: "family" }, title);
  const notable = candidates.filter(isNotable);
  const body = html("tbody", {}, heading, rowsOf(notable));
  if (notable.length < candidates.length) {
    const showAll = () => body.replaceChildren(heading, ...rowsOf(candidates));
    body.append(wideRow(html("button", { onclick: showAll }, `Show ${candidates.length - notable.length} more`)));
  }
  return body;
}

function layerDetails(layer, data) {
  const candidates = readCandidates(layer, data);
  const families = new Map();
  for (const candidate of candidates) {
    const family = candidate.config ? candidate.algorithm : "";
    if (!families.has(family)) families.set(family, []);
    families.get(family).push(candidate);
  }
  const winner = candidates.find((candidate) => candidate.roles.includes("winner"));
  layer.winnerUs = winner?.us; // on the device, which the table's time is not for a layer tuned for eager launches
  const table = html(
    "table",
    { class: "candidates" },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        html("th", {}, "Candidate"),
        CANDIDATE_TITLES.map((title) => html("th", { class: "number" }, title)),
      ),
    ),
    [...families].map(([name, members]) => familyRows(name, members, layer, data)),
  );
  return [
    html("p", { class: "aside" }, winner ? "To measure the winner again:" : "To try this layer again:"),
    commandBox(layer.command + (winner?.flags ?? "")),
    candidates.length > 0 ? html("div", { class: "scroll", tabindex: 0 }, table) : html("p", {}, "Nothing was tried."),
    layer.leftOut > 0 &&
      html("p", { class: "aside" }, `The results file has ${layer.leftOut} more, which did not reach the finals.`),
    tradeoffChart(candidates, data),
  ];
}
