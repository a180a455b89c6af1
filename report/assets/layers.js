// The table of layers. It holds only the rows asked for, so thousands of layers stay quick.

const ROWS_AT_FIRST = 15;
const ROWS_AT_A_CLICK = 100;
const byName = new Intl.Collator("en", { numeric: true });

// A column's `value` sorts it, and is null where it is unknown.
function layerColumns(data, baseline) {
  const known = (value) => (Number.isFinite(value) ? value : null);
  const isLimit = baseline === "limit";
  const lost = ({ count, times }) => known(count * (times[baseline] - times.winner) * (isLimit ? -1 : 1));
  const mostLost = data.layers.reduce((most, layer) => Math.max(most, lost(layer) ?? 0), 0);
  const meter = (us) => us > 0 && html("span", { class: "meter", style: `width: ${(100 * us) / mostLost}%` });
  return {
    name: { title: "Layer", isText: true, value: (layer) => layer.name },
    count: { title: "Calls", isOptional: true, value: (layer) => layer.count, show: String },
    winner: {
      title: "Winner",
      isText: true,
      isOptional: true,
      value: ({ algorithm, provider }) => (provider ? `${data.algorithms[algorithm]} ${provider}` : null),
      show: (_, { algorithm, provider }) =>
        provider ? [symbol(algorithm), data.algorithms[algorithm], html("small", {}, provider)] : "–",
    },
    baseline: {
      title: data.roles[baseline] ?? "Measured ceilings",
      isOptional: true,
      value: (layer) => known(layer.times[baseline]),
      show: formatTime,
    },
    time: { title: data.roles.winner, value: (layer) => known(layer.times.winner), show: formatTime },
    limit: {
      title: "Of the limit",
      isOptional: true,
      value: ({ times }) => known(times.limit / times.winner),
      show: formatShare,
    },
    share: {
      title: "Share of time",
      isOptional: true,
      value: ({ count, times }) => known((count * times.winner) / data.totalUs),
      show: formatShare,
    },
    lost: {
      title: isLimit ? "Time over the limit" : "Time lost",
      value: lost,
      show: (us) => [formatTime(us), meter(us)],
    },
  };
}

function sortLayers(layers, column, isRising) {
  const compare = column.isText ? byName.compare : (a, b) => a - b;
  return layers
    .map((layer) => ({ layer, value: column.value(layer) }))
    .sort(
      (a, b) =>
        (a.value == null) - (b.value == null) ||
        (a.value == null ? 0 : compare(a.value, b.value) * (isRising ? 1 : -1)),
    )
    .map(({ layer }) => layer);
}

function cellClass(column) {
  return `${column.isText ? "" : "number"} ${column.isOptional ? "optional" : ""}`;
}

class LayerTable {
  constructor(section, data) {
    this.section = section;
    this.data = data;
    this.find = (selector) => section.querySelector(selector);
    this.sort = { key: "lost", isRising: false };
    this.chosen = null; // the indices of the only layers to list
    this.opened = new Set();
    this.fillControls();
    this.find(".controls").addEventListener("input", () => this.update());
    this.find(".reset").addEventListener("click", () => this.choose(null));
    this.find(".more").addEventListener("click", () => this.addRows(ROWS_AT_A_CLICK));
    this.update();
  }

  fillControls() {
    const { layers, roles, algorithms, baseline } = this.data;
    const options = (titles, isUsed) =>
      Object.entries(titles)
        .filter(([name]) => layers.some((layer) => isUsed(layer, name)))
        .map(([name, title]) => new Option(title, name));
    const winners = options({ ...algorithms, "": "No winner" }, (layer, name) => layer.algorithm === name);
    this.find("[name=winner]").append(new Option("Any", "any"), ...winners);
    const baselines = options(
      { ...roles, limit: "Measured ceilings" },
      (layer, name) => name !== "winner" && name in layer.times,
    );
    const select = this.find("[name=baseline]");
    select.append(...baselines);
    if (baselines.some((option) => option.value === baseline)) select.value = baseline;
    select.parentElement.hidden = baselines.length === 0;
    if (baselines.length === 0) this.sort.key = "share";
  }

  // Lists only these layers, or all for null. One alone is opened.
  choose(indices) {
    this.chosen = indices && new Set(indices);
    if (indices?.length === 1) this.opened.add(indices[0]);
    this.find("[name=words]").value = "";
    this.find("[name=winner]").value = "any";
    this.update();
    if (!indices) return;
    this.section.scrollIntoView();
    this.find(".layer button").focus({ preventScroll: true });
  }

  update() {
    const { layers } = this.data;
    const words = this.find("[name=words]").value.toLowerCase().split(/\s+/);
    const winner = this.find("[name=winner]").value;
    const passes = (layer) =>
      (this.chosen?.has(layer.index) ?? true) &&
      ["any", layer.algorithm].includes(winner) &&
      words.every((word) => layer.words.includes(word));
    this.columns = layerColumns(this.data, this.find("[name=baseline]").value || "limit");
    this.listed = sortLayers(layers.filter(passes), this.columns[this.sort.key], this.sort.isRising);
    const isFiltered = this.listed.length < layers.length;
    const totalUs = this.listed.reduce((sum, layer) => sum + layer.count * (layer.times.winner ?? 0), 0);
    this.find(".tally").textContent =
      `${isFiltered ? `${this.listed.length} of ` : ""}${countOf(layers.length, "layer")}, ${formatTime(totalUs)} with our choice.`;
    this.find(".reset").hidden = !isFiltered;
    this.find("thead").replaceChildren(
      html(
        "tr",
        {},
        Object.entries(this.columns).map(([key, column]) => this.titleCell(key, column)),
      ),
    );
    this.find("tbody").replaceChildren();
    this.rowCount = 0;
    this.addRows(ROWS_AT_FIRST);
  }

  titleCell(key, column) {
    const isSorted = this.sort.key === key;
    const sortByThis = () => {
      this.sort = { key, isRising: isSorted ? !this.sort.isRising : Boolean(column.isText) };
      this.update();
      this.find("[aria-sort] button").focus();
    };
    const order = this.sort.isRising ? "ascending" : "descending";
    return html(
      "th",
      { class: cellClass(column), "aria-sort": isSorted ? order : null },
      html("button", { onclick: sortByThis }, column.title),
    );
  }

  addRows(count) {
    for (const layer of this.listed.slice(this.rowCount, this.rowCount + count)) this.addRow(layer);
    this.rowCount = Math.min(this.listed.length, this.rowCount + count);
    const left = this.listed.length - this.rowCount;
    this.find(".more").hidden = left === 0;
    this.find(".more").textContent =
      left > ROWS_AT_A_CLICK ? `Show ${ROWS_AT_A_CLICK} more of ${left}` : `Show ${left} more`;
  }

  addRow(layer) {
    const button = html("button", {}, breakable(layer.name));
    const title = html(
      "th",
      { scope: "row" },
      button,
      layer.problem !== layer.name && html("small", {}, breakable(layer.problem)),
      !layer.provider &&
        html("small", { class: "alarm" }, layer.whyNoWinner),
    );
    const cells = Object.values(this.columns)
      .slice(1)
      .map((column) => html("td", { class: cellClass(column) }, column.show(column.value(layer), layer)));
    const row = html("tr", { class: "layer" }, title, cells);
    let details = null;
    const show = () => {
      const isOpen = this.opened.has(layer.index);
      button.setAttribute("aria-expanded", isOpen);
      if (!isOpen) return details?.remove();
      details ??= html("tr", { class: "opened" }, html("td", {}, layerDetails(layer, this.data)));
      row.after(details);
      this.fitDetails();
    };
    row.addEventListener("click", () => {
      if (!this.opened.delete(layer.index)) this.opened.add(layer.index);
      show();
    });
    this.find("tbody").append(row);
    show();
  }

  // A narrow screen hides columns, and a cell that spanned those too would bring them back.
  fitDetails() {
    const shown = [...this.find("thead tr").cells].filter((cell) => getComputedStyle(cell).display !== "none").length;
    for (const cell of this.section.querySelectorAll(".opened > td")) cell.colSpan = shown;
  }
}
