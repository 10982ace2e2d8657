"use strict";
const filter = document.getElementById("filter");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const textOf = (row) => [...row.cells].map((cell) => cell.textContent).join(" ");

const clusters = all("#grid tbody tr").map((row) => ({
  row,
  name: row.cells[0].textContent,
  text: textOf(row).toLowerCase(),
}));
const entries = all("article").map((article) => ({
  article,
  names: all("li", article),
}));

// A fleet too big to see in the table gets a tile a cluster, with a stripe an add-on.
if (clusters.length > 20) {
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

// Every word must match. A cluster's whole name picks it alone, so eu-1 isn't eu-10.
function narrow() {
  const query = filter.value.trim().toLowerCase();
  const words = query.split(/\s+/);
  const named = clusters.find((cluster) => cluster.name.toLowerCase() === query);
  const shown = new Set();
  for (const cluster of clusters) {
    const match = named ? cluster === named : words.every((word) => cluster.text.includes(word));
    cluster.row.hidden = !match;
    if (cluster.tile) cluster.tile.hidden = !match;
    if (match) shown.add(cluster.name);
  }
  for (const { article, names } of entries) {
    for (const name of names) name.hidden = query !== "" && !shown.has(name.textContent);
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
