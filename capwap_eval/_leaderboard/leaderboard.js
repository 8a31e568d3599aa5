function sortBy(heading) {
  const table = heading.closest("table");
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.sort;
  const sign = order === "ascending" ? 1 : -1;
  const compare = (a, b) => {
    if (heading.cellIndex === 0) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a.dataset.value, b.dataset.value];
    return x && y ? sign * (x - y) : !x - !y; // a cell with no result stays last
  };
  for (const body of table.tBodies) {
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
  }
  for (const each of heading.parentNode.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  byId("sorted").textContent = `Sorted by ${heading.querySelector(".name").textContent}, ${order}.`;
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const arrow = element("span", { className: "arrow" });
  arrow.setAttribute("aria-hidden", "true");
  heading.prepend(element("button", { type: "button", onclick: () => sortBy(heading) }, heading.querySelector(".name"), arrow));
}

const photographs = new Map(data.photographs);
const tasks = data.tasks.map((images) => new Map(images));
const shown = (column, value) => (value * column.scale).toFixed(column.digits);
const nameOf = (column, side) => data.systems[column.systems[side]];

function marked(caption, span) {
  if (!caption) return [element("i", {}, "(empty)")];
  if (!span) return [caption];
  const characters = Array.from(caption); // spans count code points
  const part = (start, end) => characters.slice(start, end).join("");
  return [part(0, span[0]), element("mark", {}, part(...span)), part(span[1])];
}

// Each side's captions; with a question's position, also the answer found in each.
function captionList(column, entry, image, sides, question) {
  const rows = sides.flatMap((side) =>
    image.captions[column.systems[side]].flatMap((caption, index) => {
      const [score, answer, span] = entry.answers?.[side][index][question] ?? [];
      const details = [nameOf(column, side)];
      if (typeof answer === "string") details.push(answer ? `answer “${answer}”` : "no answer");
      if (typeof score === "number") details.push(`score ${shown(column, score)}`);
      return [element("dt", {}, details.join(", ")), element("dd", { dir: "auto" }, marked(caption, span))];
    }),
  );
  return element("dl", {}, rows);
}

function example(column, entry, sides) {
  const image = tasks[column.task].get(entry.key);
  const description = image.references.length ? `, described by a person as: ${image.references[0]}` : "";
  const questions = entry.questions?.flatMap(([question, golds], position) => [
    element("p", {}, element("b", {}, question), ` People answered: ${[...new Set(golds)].join("; ")}`),
    captionList(column, entry, image, sides, position),
  ]);
  const references = image.references.map((text) => element("li", {}, text));
  return element(
    "li",
    { className: "example" },
    element("h4", {}, `Image ${image.id}: ${sides.map((side) => shown(column, entry.values[side])).join(" against ")}`),
    photographs.has(entry.key) && element("img", { src: photographs.get(entry.key), alt: `Photograph ${image.id}${description}` }),
    questions ?? captionList(column, entry, image, sides),
    references.length && element("details", {}, element("summary", {}, "References"), element("ul", {}, references)),
  );
}

function showExamples() {
  const column = data.columns[byId("pick-metric").value];
  const picked = ["first", "second"].map((id) => Number(byId(`pick-${id}`).value));
  const [a, b] = picked.map((system) => column.systems.indexOf(system));
  byId("sides").replaceChildren();
  if (picked[0] === picked[1] || a < 0 || b < 0) {
    byId("verdict").textContent = `Choose two different systems that have a result for ${column.name}.`;
    return;
  }
  const counts = [[a, b], [b, a]].map((sides) => {
    const lead = (entry) => entry.values[sides[0]] - entry.values[sides[1]];
    const entries = column.images.filter((entry) => lead(entry) > 0).sort((x, y) => lead(y) - lead(x)).slice(0, data.depth);
    const items = entries.map((entry) => example(column, entry, sides));
    const heading = element("h3", {}, `Where ${nameOf(column, sides[0])} scores higher`);
    byId("sides").append(element("div", {}, heading, items.length ? element("ol", {}, items) : element("p", {}, "On no image.")));
    return `${entries.length} where ${nameOf(column, sides[0])} scores higher`;
  });
  byId("verdict").textContent = `Showing images by ${column.name}: ${counts.join(", and ")}.`;
}

if (data.columns.length) {
  const choices = { metric: data.columns.map((column) => column.name), first: data.systems, second: data.systems };
  for (const [id, names] of Object.entries(choices)) {
    byId(`pick-${id}`).append(...names.map((name, index) => new Option(name, index)));
    byId(`pick-${id}`).onchange = showExamples;
  }
  byId("pick-second").value = 1;
  showExamples();
}
