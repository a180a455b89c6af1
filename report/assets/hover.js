// Shows a plot's <title> texts at once and in the page's style, in place of the browser's slow tooltip.

function watchHover(tooltip) {
  let hovered = null;
  const leave = () => {
    hovered?.classList.remove("hovered");
    hovered = null;
    tooltip.hidden = true;
  };
  const enter = (group) => {
    const title = group.querySelector(":scope > title");
    if (title) group.dataset.details = title.textContent;
    title?.remove();
    const [heading, ...lines] = group.dataset.details.split("\n");
    tooltip.replaceChildren(html("strong", {}, heading), ...lines.map((line) => html("div", {}, line)));
    group.classList.add("hovered");
    hovered = group;
    tooltip.hidden = false;
  };
  document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
    const group = target.closest?.("g:has(> title), g[data-details]");
    if (group !== hovered) leave();
    if (!group) return;
    if (!hovered) enter(group);
    const { width, height } = tooltip.getBoundingClientRect();
    tooltip.style.left = `${Math.max(8, Math.min(clientX + 14, document.documentElement.clientWidth - width - 8))}px`;
    tooltip.style.top = `${clientY + 18 + height < innerHeight ? clientY + 18 : clientY - 12 - height}px`;
  });
  document.addEventListener("scroll", leave);
}
