// One layer's verified candidates, by time and workspace. Both axes are logarithmic, so no workspace at all has a
// place of its own.

const TRADEOFF_HEIGHT = 170;

const everyNth = (values, most) => values.filter((_, i) => i % Math.ceil(values.length / most) === 0);

function timeAxis(candidates) {
  const times = candidates.flatMap(({ lowUs, us, highUs }) => [lowUs || us, us, highUs || us]);
  const [least, most] = [Math.min(...times) / 1.6, Math.max(...times) * 1.6];
  const place = (us) => TRADEOFF_HEIGHT * (1 - Math.log(Math.max(us, least) / least) / Math.log(most / least));
  const ticks = [];
  for (let power = Math.floor(Math.log10(least)); 10 ** power <= most; ++power) {
    ticks.push(...(most / least < 300 ? [1, 2, 5] : [1]).map((digit) => Number(`${digit}e${power}`)));
  }
  return {
    place,
    ticks: everyNth(
      ticks.filter((us) => us >= least && us <= most),
      8,
    ),
  };
}

function workspaceAxis(candidates) {
  const powers = candidates
    .filter(({ workspaceBytes }) => workspaceBytes > 0)
    .map(({ workspaceBytes }) => Math.log2(workspaceBytes));
  if (powers.length === 0) return { place: () => 50, ticks: [0] };
  const least = Math.floor(Math.min(...powers));
  const half = Math.max(1, Math.ceil((Math.max(...powers) - least) / 2));
  const place = (bytes) => (bytes > 0 ? 32 + (30 * (Math.log2(bytes) - least)) / half : 6);
  return { place, ticks: [0, 2 ** least, 2 ** (least + half), 2 ** (least + 2 * half)] };
}

function tradeoffChart(all, data) {
  const candidates = all.filter(
    (candidate) => candidate.status === "ok" && candidate.us > 0 && candidate.workspaceBytes != null,
  );
  if (candidates.length < 2) return null;
  const time = timeAxis(candidates);
  const workspace = workspaceAxis(candidates);
  const x = (bytes) => `${workspace.place(bytes)}%`;
  const across = (y, style) => svg("line", { class: style, x1: 0, x2: "100%", y1: y, y2: y });
  const point = ({ provider, config, algorithm, us, lowUs, highUs, workspaceBytes, isFinalist }) =>
    svg(
      "g",
      { opacity: isFinalist ? null : 0.4 },
      svg(
        "title",
        {},
        `${provider} ${config}\n${formatTime(us)}${isFinalist ? "" : " in screening"}, workspace ${formatBytes(workspaceBytes)}`,
      ),
      svg("line", {
        class: `series ${algorithm}`,
        x1: x(workspaceBytes),
        x2: x(workspaceBytes),
        y1: time.place(lowUs),
        y2: time.place(highUs),
      }),
      mark(algorithm, x(workspaceBytes), time.place(us)),
    );
  const plot = svg(
    "svg",
    { class: "plot", role: "img", "aria-label": "Time against workspace", width: "100%", height: TRADEOFF_HEIGHT },
    time.ticks.flatMap((us) => [
      across(time.place(us), "grid"),
      svg(
        "text",
        { class: "tick", x: -7, y: time.place(us) + 4, "text-anchor": "end" },
        us >= 1e6 ? `${us / 1e6}M` : us >= 1e4 ? `${us / 1e3}k` : `${us}`,
      ),
    ]),
    across(TRADEOFF_HEIGHT, "axis"),
    workspace.ticks.map((bytes) =>
      svg(
        "text",
        { class: "tick", x: x(bytes), y: TRADEOFF_HEIGHT + 18, "text-anchor": "middle" },
        bytes ? formatBytes(bytes) : "none",
      ),
    ),
    svg("text", { class: "axis-title", x: -48, y: -16 }, "µs a call"),
    svg("text", { class: "axis-title", x: "50%", y: TRADEOFF_HEIGHT + 40, "text-anchor": "middle" }, "workspace"),
    candidates.reverse().map(point),
  );
  const legend = Object.entries(data.algorithms)
    .filter(([name]) => candidates.some((candidate) => candidate.algorithm === name))
    .map(([name, title]) => html("li", {}, symbol(name), title));
  if (!candidates.every((candidate) => candidate.isFinalist))
    legend.push(html("li", {}, "Faint: timed in screening only"));
  return html(
    "figure",
    { class: "chart" },
    html("figcaption", {}, html("strong", {}, "Time against workspace")),
    html("div", { class: "frame" }, plot),
    html("ul", { class: "legend" }, legend),
  );
}
