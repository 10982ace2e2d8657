"use strict";
const filter = document.getElementById("filter");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const textOf = (row) => [...row.cells].map((cell) => cell.textContent).join(" ");

const clusters = all("#grid tbody tr").map((row) => ({
  row,
  name: row.cells[0].textContent,
  text: textOf(row).toLowerCase(),
}));
const known = new Set(clusters.map((cluster) => cluster.name));
const releases = all(".listing tbody tr").filter((row) => known.has(row.cells[0].textContent));
const entries = all("article").map((article) => ({
  article,
  names: all("li", article),
}));

// A fleet too big to see in the table gets a tile a cluster, with a stripe an add-on.
if (clusters.length > 20) {
  document.getElementById("legend").hidden = false;
  for (const cluster of clusters) {
    const tile = document.createElement("span");
    tile.title = textOf(cluster.row);
    tile.classList.toggle("bad", cluster.row.cells[2].classList.contains("bad"));
    for (const cell of all(".state", cluster.row)) {
      tile.appendChild(document.createElement("i")).className = cell.classList[1] ?? "";
    }
    tile.addEventListener("click", () => {
      filter.value = cluster.name;
      narrow();
    });
    cluster.tile = document.getElementById("map").appendChild(tile);
  }
}

// A word matches where no letter comes before it, so changed isn't unchanged.
// A cluster's whole name picks it alone, so eu-1 isn't eu-10.
function narrow() {
  const query = filter.value.trim().toLowerCase();
  const words = query.split(/\s+/).map((word) => {
    const boundary = /^[a-z]/.test(word) ? "(?<![a-z])" : "";
    return new RegExp(boundary + word.replace(/[^\w]/g, "\\$&"));
  });
  const matches = (text) => words.every((word) => word.test(text));
  const named = clusters.find((cluster) => cluster.name.toLowerCase() === query);
  const shown = new Set();
  for (const cluster of clusters) {
    const match = named ? cluster === named : matches(cluster.text);
    cluster.row.hidden = !match;
    if (cluster.tile) cluster.tile.hidden = !match;
    if (match) shown.add(cluster.name);
  }
  // A cluster that was left behind has no row, only its name.
  const isShown = (name) => (known.has(name) ? shown.has(name) : matches(name.toLowerCase()));
  for (const row of releases) row.hidden = !isShown(row.cells[0].textContent);
  for (const { article, names } of entries) {
    for (const name of names) name.hidden = !isShown(name.textContent);
    article.hidden = names.length > 0 && names.every((name) => name.hidden);
  }
  for (const section of all(".listing")) {
    const articles = all("article", section);
    section.hidden = articles.length > 0 && articles.every((article) => article.hidden);
  }
  document.getElementById("shown").textContent = query ? `${shown.size} of ${clusters.length}` : "";
}

const search = document.getElementById("search");
search.hidden = clusters.length === 0;
search.addEventListener("submit", (event) => event.preventDefault());
filter.addEventListener("input", narrow);
