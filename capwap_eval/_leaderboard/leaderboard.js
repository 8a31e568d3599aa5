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
  heading.prepend(element("button", { type: "button", onclick: () => sortBy(heading) }, arrow, heading.querySelector(".name")));
}

const photographs = new Map(data.photographs);
const tasks = data.tasks.map((images) => new Map(images));
const shown = (column, value) => (value * column.scale).toFixed(column.digits);
const nameOf = (column, side) => data.systems[column.systems[side]];
const someOf = (listed, count) => (listed < count ? `${listed} of ${count.toLocaleString("en")}` : count);

// Each side's captions, with the metric's evidence.
function captionList(column, entry, image, sides) {
  return sides.flatMap((side) =>
    image.captions[column.systems[side]].flatMap((caption, index) => {
      const count = image.counts.captions[column.systems[side]];
      const label = nameOf(column, side) + (count > 1 ? `, caption ${index + 1} of ${count}` : "");
      const lists = entry.evidence[side][index];
      const text = element("dd", { className: "caption", dir: "auto" }, markedCaption(caption, lists));
      return [element("dl", {}, element("dt", {}, label), text), evidenceOf(caption, lists)];
    }),
  );
}

function example(column, entry, sides) {
  const image = tasks[column.task].get(entry.key);
  const description = image.references.length ? `, whose first reference is: ${image.references[0]}` : "";
  const references = image.references.map((text) => element("li", {}, text));
  return element(
    "li",
    { className: "example" },
    element("h4", {}, `Image ${image.id}: ${sides.map((side) => shown(column, entry.values[side])).join(" against ")}`),
    photographs.has(entry.key) && element("img", { src: photographs.get(entry.key), alt: `Photograph ${image.id}${description}` }),
    captionList(column, entry, image, sides),
    references.length && element("details", {}, element("summary", {}, `References: ${someOf(references.length, image.counts.references)}`), element("ul", {}, references)),
  );
}

// The images on which the first side leads, and on how many it does.
function side(column, sides) {
  const [high, low] = column.direction === "lower" ? [sides[1], sides[0]] : sides;
  const lead = (entry) => entry.values[high] - entry.values[low];
  const entries = column.images.filter((entry) => lead(entry) > 0).sort((x, y) => lead(y) - lead(x)).slice(0, data.depth);
  const count = column.higher[high][low];
  const claim = `${nameOf(column, sides[0])} scores ${column.direction === "lower" ? "lower (better)" : "higher"}`;
  const extent = count ? `Showing ${someOf(entries.length, count)}, with the largest difference first.` : "On no image.";
  const list = count && element("ol", {}, entries.map((entry) => example(column, entry, sides)));
  return { claim, count, view: element("div", {}, element("h3", {}, `Where ${claim}`), element("p", { className: "quiet" }, extent), list) };
}

const pickers = ["metric", "first", "second"].map((id) => byId(`pick-${id}`));

function showExamples() {
  const [metric, ...picked] = pickers.map((picker) => Number(picker.value));
  const column = data.columns[metric];
  const [a, b] = picked.map((system) => column.systems.indexOf(system));
  const sides = a === b || a < 0 || b < 0 ? [] : [side(column, [a, b]), side(column, [b, a])];
  byId("sides").replaceChildren(...sides.map((each) => each.view));
  const counts = sides.map((each) => `${each.claim} on ${each.count.toLocaleString("en")}`);
  const ties = sides.reduce((rest, each) => rest - each.count, column.compared).toLocaleString("en");
  byId("verdict").textContent = sides.length
    ? `Of ${counted(column.compared, "image")}, by ${column.name}, ${counts.join(", ")}, and they are equal on ${ties}.`
    : `Choose two different systems that have a result for ${column.name}.`;
}

// A browser would restore the pickers after Back without telling the page, so the page keeps the choice itself.
const keepChoice = () => history.replaceState(pickers.map((picker) => picker.selectedOptions[0].textContent), "");

if (data.columns.length) {
  const choices = [data.columns.map((column) => column.name), data.systems, data.systems];
  pickers.forEach((picker, place) => {
    picker.append(...choices[place].map((name, index) => new Option(name, index)));
    const kept = choices[place].indexOf(history.state?.[place]);
    picker.value = kept < 0 ? [0, 0, 1][place] : kept;
    picker.onchange = () => {
      showExamples();
      keepChoice();
    };
  });
  addEventListener("hashchange", keepChoice); // a link within the page makes another entry in the history
  showExamples();
}
