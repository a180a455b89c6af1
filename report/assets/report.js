// Brings the report to life. With several devices, one is in view at a time.

function startDevice(article) {
  const table = new LayerTable(article.querySelector(".layers"), readDevice(article));
  article.addEventListener("click", ({ target }) => {
    const link = target.closest("[data-layer], [data-layers]");
    if (link) table.choose((link.dataset.layer ?? link.dataset.layers).split(" ").map(Number));
  });
  addEventListener("resize", () => table.fitDetails());
}

function addDeviceTabs(nav, articles) {
  const select = (chosen) =>
    articles.forEach((article, index) => {
      article.hidden = article !== chosen;
      nav.children[index].setAttribute("aria-current", article === chosen);
    });
  nav.append(
    ...articles.map((article) =>
      html("button", { onclick: () => select(article) }, article.querySelector(".facts strong").textContent),
    ),
  );
  nav.hidden = false;
  select(articles.find((article) => article.querySelector(":target")) ?? articles[0]);
}

const articles = [...document.querySelectorAll(".device")];
articles.forEach(startDevice);
if (articles.length > 1) addDeviceTabs(document.querySelector(".devices"), articles);
watchHover(document.querySelector(".tooltip"));
