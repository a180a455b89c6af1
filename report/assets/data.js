// Reads what report/page/layer_data.cpp wrote.

function readDevice(article) {
  const data = JSON.parse(article.querySelector("script").textContent);
  data.layers.forEach((layer, index) => {
    layer.index = index;
    layer.words =
      `${layer.name} ${layer.problem} ${layer.provider} ${data.algorithms[layer.algorithm] ?? ""}`.toLowerCase();
  });
  data.totalUs = data.layers.reduce((sum, layer) => sum + layer.count * (layer.times.winner ?? 0), 0);
  return data;
}

// A candidate is a row: the numbers of its texts, and then its figures.
const CANDIDATE_TEXTS = ["algorithm", "provider", "config", "status", "stage", "reason", "roles", "remarks", "flags"];
const CANDIDATE_FIGURES = ["us", "lowUs", "highUs", "hostUs", "claimedUs", "workspaceBytes", "error"];

function readCandidates(layer, data) {
  return layer.candidates.map((row) => {
    const candidate = {};
    CANDIDATE_TEXTS.forEach((name, i) => (candidate[name] = data.texts[row[i]]));
    CANDIDATE_FIGURES.forEach((name, i) => (candidate[name] = row[CANDIDATE_TEXTS.length + i]));
    candidate.isFinalist = candidate.status === "ok" && candidate.stage === "final" && candidate.us > 0;
    return candidate;
  });
}
