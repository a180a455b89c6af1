// Figures, written as report/figures.cpp writes them. An unknown one is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));

function formatFigure(value) {
  if (value === 0) return "0";
  return value.toFixed(Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(Math.abs(value) * 1.0005)))));
}

const formatTime = orDash((us) => {
  const [unit, size] = Math.abs(us) >= 999.5e3 ? ["s", 1e6] : Math.abs(us) >= 999.5 ? ["ms", 1e3] : ["µs", 1];
  return `${formatFigure(us / size)}\u00a0${unit}`;
});

function formatInterval(lowUs, highUs) {
  const [low, high] = [formatTime(lowUs), formatTime(highUs)];
  const unit = high.slice(high.indexOf("\u00a0"));
  return `${low.replace(unit, "")}–${high}`;
}

const formatRatio = orDash((ratio) => `${ratio < 1 ? ratio.toFixed(2) : formatFigure(ratio)}×`);

const formatShare = orDash((share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`);

const formatError = orDash((error) => (typeof error === "string" || error === 0 ? `${error}` : error.toExponential(1)));

const formatBytes = orDash((bytes) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number(formatFigure(bytes / 1024 ** power))}\u00a0${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

const countOf = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
