const ROWS_A_PAGE = 25;
const pictures = new Map(data.pictures);
const [search, metric, order, page] = ["search", "metric", "order", "page"].map(byId);
const folded = (text) => text.normalize("NFC").toLowerCase();

const captionsOf = new Map();
for (const row of data.rows) {
  row.number = (captionsOf.get(row.key) ?? 0) + 1;
  captionsOf.set(row.key, row.number);
  row.faults = row.evidence.flatMap(([, findings]) => findings).filter(([verdict]) => verdict === "unsupported" || verdict === "unanswered").length;
}

function rowView(row) {
  const values = data.metrics.map(({ name, scale }, index) => {
    const value = row.values[index] === null ? "no value" : (row.values[index] * scale).toLocaleString("en", { maximumFractionDigits: scale < 100 ? 3 : 1 });
    return element("li", { className: index === metric.selectedIndex ? "sorted" : "" }, `${name} `, element("b", {}, value));
  });
  const several = captionsOf.get(row.key) > 1 && element("span", { className: "quiet" }, ` caption ${row.number} of ${captionsOf.get(row.key)}`);
  const picture = pictures.has(row.key)
    ? element("img", { src: pictures.get(row.key), alt: `The picture of image ${row.id}` })
    : element("div", { className: "absent quiet" }, "No picture");
  const text = element(
    "div",
    {},
    element("div", { className: "about" }, element("h3", {}, "Image ", element("bdi", {}, row.id), several), element("ul", { className: "values" }, values)),
    element("div", { className: "caption", dir: "auto" }, markedCaption(row, row.evidence)),
    evidenceOf(row, row.evidence),
  );
  return element("li", { className: "row" }, pictures.size && picture, text);
}

// A caption without a value is last in either order. Of equal values, the one with more faults is the worse.
function sorted() {
  const index = metric.selectedIndex;
  const worstFirst = order.selectedIndex === 0 ? 1 : -1;
  if (!data.metrics[index]) return worstFirst > 0 ? data.rows : [...data.rows].reverse();
  const sign = data.metrics[index].direction === "lower" ? -1 : 1;
  return [...data.rows].sort((a, b) => {
    const [x, y] = [a.values[index], b.values[index]];
    return (x === null) - (y === null) || worstFirst * (sign * (x - y) || b.faults - a.faults);
  });
}

// The image with that very id comes first, then ids that hold the text, and then captions that have all its words.
function found(rows) {
  const query = folded(search.value.trim());
  if (!query) return rows;
  const bare = (id) => id.replace(/\.[a-z]{3,4}$/, "").replace(/^(coco_[a-z]+\d+_)?0+(?=\d+$)/, "");
  const words = query.split(/\s+/);
  const tiers = [[], [], []];
  for (const row of rows) {
    const [id, text] = (row.folded ??= [folded(row.id), folded(row.text)]);
    tiers[[bare(id) === bare(query), id.includes(query), words.every((word) => text.includes(word))].indexOf(true)]?.push(row);
  }
  return tiers.flat();
}

let listed = [];

function showPage() {
  const start = page.selectedIndex * ROWS_A_PAGE;
  const shown = listed.slice(start, start + ROWS_A_PAGE);
  byId("rows").replaceChildren(...shown.map(rowView));
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + ROWS_A_PAGE >= listed.length;
  const extent = shown.length < listed.length ? `${(start + 1).toLocaleString("en")} to ${(start + shown.length).toLocaleString("en")} of ` : "";
  const how = search.value.trim() ? " found" : `, ${order.value.toLowerCase()} by ${metric.value}`;
  byId("count").textContent = listed.length ? `${extent}${counted(listed.length, "caption")}${how}.` : "No caption has that id or those words.";
}

function list() {
  const names = { neither: ["Lowest first", "Highest first"], undefined: ["Ascending", "Descending"] }[data.metrics[metric.selectedIndex]?.direction];
  (names ?? ["Worst first", "Best first"]).forEach((name, index) => (order.options[index].textContent = name));
  listed = found(sorted());
  const pages = Math.max(1, Math.ceil(listed.length / ROWS_A_PAGE));
  page.replaceChildren(...Array.from({ length: pages }, (_, index) => new Option(`${index + 1} of ${pages}`)));
  byId("pages").hidden = pages === 1;
  showPage();
}

// The buttons are below the rows, so they send the reader back to the top. The list of pages keeps its focus.
function turn(step) {
  page.selectedIndex += step;
  showPage();
  byId("captions").focus({ preventScroll: true });
  byId("captions").scrollIntoView();
}

metric.append(...[...data.metrics.map(({ name }) => name), "position in the file"].map((name) => new Option(name)));
metric.selectedIndex = data.first;
byId("rows").classList.toggle("pictured", pictures.size > 0);
search.oninput = metric.onchange = order.onchange = list;
page.onchange = () => {
  showPage();
  byId("captions").scrollIntoView();
};
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
list();
