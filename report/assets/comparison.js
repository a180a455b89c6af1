// Filters the comparison's rows, and keeps a long table short until more is asked for.

const ROWS_AT_A_TIME = 200;
const rows = [...document.querySelectorAll(".compared tbody tr")];
const texts = rows.map((row) => row.textContent.toLowerCase());
const [words, verdict, more] = ["[name=words]", "[name=verdict]", ".more"].map((selector) =>
  document.querySelector(selector),
);
let most = ROWS_AT_A_TIME;

function update() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  let matches = 0;
  rows.forEach((row, i) => {
    const passes = ["", row.dataset.verdict].includes(verdict.value) && wanted.every((word) => texts[i].includes(word));
    row.hidden = !passes || ++matches > most;
  });
  more.hidden = matches <= most;
  more.textContent = `Show more (${matches - most} left)`;
}

for (const name of new Set(rows.map((row) => row.dataset.verdict))) verdict.append(new Option(name, name));
document.querySelector(".controls").addEventListener("input", update);
more.addEventListener("click", () => {
  most += ROWS_AT_A_TIME;
  update();
});
update();
