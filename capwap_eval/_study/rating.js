const MOST_LISTED = 12; // of the skipped items
const total = data.items.length;
const say = (text) => (byId("status").textContent = text);
const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const folded = (name) => name.toLowerCase().replace(/\s+/g, " ");
const owner = (sheet) => (sheet.rater ? `by “${sheet.rater}”` : "without a name");
let current, position; // this tab's sheet and item

function change(edit) {
  changeSheet(current, edit);
  rememberSheet(current);
  showSheet();
}

function choose(chosen) {
  const item = position;
  say("");
  change((sheet) => (chosen.length ? (sheet.chosen[item] = chosen) : delete sheet.chosen[item]));
}

function showItem() {
  const item = data.items[position];
  const isPair = item.task !== "best";
  const options = item.captions.map((caption, index) => [[index], caption || element("i", {}, "(an empty caption)")]);
  if (isPair) options.push([[0, 1], element("i", {}, "They are equal")]);
  byId("heading").textContent = `Item ${position + 1} of ${total}: ${item.task}`;
  byId("prompt").textContent = data.prompts[item.task];
  byId("context").replaceChildren();
  if (item.question) {
    const line = (label, text) => element("p", {}, element("b", {}, label), text);
    byId("context").append(line("Question: ", item.question), line("Answer: ", item.answers.join("; or ")));
  }
  if (item.photograph !== null) {
    byId("context").append(element("img", { src: data.photographs[item.photograph], alt: "The photograph that the captions describe" }));
  }
  const onchange = () => choose([...byId("options").querySelectorAll(":checked")].flatMap((input) => JSON.parse(input.value)));
  byId("options").replaceChildren(
    ...options.map(([value, text]) => {
      const input = element("input", { type: isPair ? "radio" : "checkbox", name: "choice", value: JSON.stringify(value), onchange });
      return element("label", {}, input, element("span", { dir: "auto" }, text));
    }),
  );
  byId("previous").disabled = position === 0;
  byId("next").textContent = position === total - 1 ? "Finish" : "Next";
}

// All that another tab can change.
function showSheet() {
  const sheet = readSheet(current);
  const chosen = sheet.chosen[position] ?? [];
  for (const input of byId("options").querySelectorAll("input")) {
    input.checked = input.type === "radio" ? input.value === JSON.stringify(chosen) : chosen.includes(JSON.parse(input.value)[0]);
  }
  if (byId("rater").dataset.shown !== sheet.rater) byId("rater").value = byId("rater").dataset.shown = sheet.rater;
  const [rated, unsaved] = [ratedIn(sheet), unsavedIn(sheet).length];
  byId("count").textContent = `You have rated ${rated} of ${total} items.`;
  byId("progress").value = rated;
  byId("unsaved").textContent = unsaved ? `Not yet in a file: ${counted(unsaved, "rating")}.` : rated ? "All are in the file that you saved." : "";
  byId("who").textContent = `${sheet.rater ? `Rating as ${sheet.rater}` : "No name yet"}, ${rated} rated`;
  byId("unkept").hidden = !unkept.size;
  byId("withdraw").disabled = !chosen.length;
  byId("unrated").disabled = nextUnrated(sheet) === undefined;

  const skipped = unratedIn(sheet).filter((item) => item < sheet.passed);
  const lead = `You skipped ${counted(skipped.length, "item")}${skipped.length > MOST_LISTED ? `. The first ${MOST_LISTED}` : ""}:`;
  showList("skipped", lead, skipped.slice(0, MOST_LISTED).map((item) => [`Item ${item + 1}`, () => go(item)]));
  const others = allSheets().filter(([key, other]) => key !== current && ratedIn(other));
  showList("others", "Also kept in this browser:", others.map(([key, other]) => [`${counted(ratedIn(other), "rating")} ${owner(other)}`, () => openSheet(key)]));
}

// An unchanged list is left alone, so that it keeps the focus, and a tap that is under way.
function showList(id, lead, actions) {
  const parts = [element("span", {}, lead), ...actions.map((action) => button(...action))];
  byId(id).hidden = !actions.length;
  if (byId(id).textContent !== parts.map((part) => part.textContent).join("")) byId(id).replaceChildren(...parts);
}

function notify(text, ...buttons) {
  byId("notice").replaceChildren(...(text ? [element("p", { className: "caution buttons" }, element("span", {}, text), buttons)] : []));
}

const unratedIn = (sheet) => [...data.items.keys()].filter((item) => !sheet.chosen[item]);

function nextUnrated(sheet) {
  const others = unratedIn(sheet).filter((item) => item !== position);
  return others.find((item) => item > position) ?? others[0];
}

function moveTo(target, part) {
  ignoreSecondTap();
  byId(target).focus({ preventScroll: true });
  byId(part).scrollIntoView();
}

function go(item) {
  position = item;
  showItem();
  change((sheet) => Object.assign(sheet, { position: item, passed: Math.max(sheet.passed, item) }));
  moveTo("heading", "item");
}

function openSheet(key) {
  current = key;
  position = readSheet(key).position;
  ignoreSecondTap();
  notify("");
  say("");
  delete byId("rater").dataset.shown;
  showItem();
  change(() => {}); // finds out whether storage works
}

// Ratings stay with the name that they were given under, unless the rater says that they are theirs.
function takeName() {
  const [name, from, before] = [byId("rater").value.trim(), current, readSheet(current)];
  const rename = () => change((sheet) => (sheet.rater = name));
  if (!name) return void (byId("rater").value = before.rater);
  if (folded(name) === folded(before.rater)) return rename();
  const [known] = allSheets().find(([, sheet]) => folded(sheet.rater) === folded(name)) ?? [];
  if (!known && !before.rater) return rename();
  openSheet(known ?? newSheet());
  rename();
  if (!ratedIn(before)) return;

  const claim = (items, release) => () => {
    const { chosen, passed } = readSheet(from);
    const taken = Object.fromEntries(items.filter((item) => chosen[item]).map((item) => [item, chosen[item]]));
    change((sheet) => Object.assign(sheet, { chosen: { ...sheet.chosen, ...taken }, passed: Math.max(sheet.passed, passed), position: before.position }));
    release();
    openSheet(current);
    say(`${counted(Object.keys(taken).length, "rating")} moved to “${name}”. Save, and send only the new file.`);
    moveTo("rater", "saving");
  };
  const all = claim(Object.keys(before.chosen), () => emptySheet(from));
  const later = Object.keys(before.saved).length ? unsavedIn(before) : [];
  const onlyLater = claim(later, () => changeSheet(from, (sheet) => (sheet.chosen = { ...sheet.saved })));
  notify(
    `You are now rating as “${name}”. The ${counted(ratedIn(before), "rating")} ${owner(before)} will be kept apart from yours.`,
    button(before.rater ? `I am “${before.rater}”, and only corrected my name` : "They are mine", all),
    later.length && button(`I gave the newest ${later.length > 1 ? counted(later.length, "rating") : "rating"} myself`, onlyLater),
  );
}

function save() {
  const { rater, chosen } = readSheet(current);
  const ratings = Object.entries(chosen).map(([item, each]) => ({ item: Number(item), chosen: each }));
  if (!ratings.length) return say(`“${rater}” has no ratings yet, so nothing was saved. The items are below.`);
  const { format, format_version, study } = data;
  const content = JSON.stringify({ format, format_version, study, rater, ratings });
  const download = `ratings-${rater.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-")}.json`;
  element("a", { href: URL.createObjectURL(new Blob([content], { type: "application/json" })), download }).click();
  change((sheet) => (sheet.saved = { ...chosen }));
  say(`Your browser is saving ${download}, with ${ratings.length} of ${total} items rated.`);
}

function clear() {
  const sheet = readSheet(current);
  const unsaved = unsavedIn(sheet).length;
  const risk = !Object.keys(sheet.saved).length
    ? "Nothing has been saved to a file, so all will be lost."
    : unsaved
      ? `Not saved to a file, and so lost: ${counted(unsaved, "rating")}.`
      : "Check first that you have the file that you saved.";
  if (ratedIn(sheet) && !confirm(`Delete ${counted(ratedIn(sheet), "rating")} ${owner(sheet)} from this browser? ${risk}`)) return;
  emptySheet(current);
  startAfresh(); // on another sheet, which the last rater's tabs do not write to
}

function startAfresh() {
  openSheet(newSheet());
  moveTo("rater", "saving");
}

byId("item").onsubmit = (event) => {
  event.preventDefault();
  if (position < total - 1) return go(position + 1);
  change((sheet) => (sheet.passed = total));
  say("That was the last item. Now save your ratings.");
  moveTo("rater", "saving");
};
byId("saving").onsubmit = (event) => {
  event.preventDefault();
  takeName();
  save();
};
byId("withdraw").onclick = () => {
  choose([]);
  byId("heading").focus({ preventScroll: true });
};
byId("previous").onclick = () => go(position - 1);
byId("unrated").onclick = () => go(nextUnrated(readSheet(current)) ?? position);
byId("rater").onchange = takeName;
// Safari leaves the focus in the field when a caption is tapped, and the vote would go to the name before.
addEventListener("mousedown", (event) => event.target !== byId("rater") && byId("rater").blur());
byId("another").onclick = startAfresh;
byId("reset").onclick = clear;
addEventListener("storage", showSheet);
addEventListener("pageshow", showSheet); // a page that comes back from the history has missed those events
window.onbeforeunload = () => [...unkept.keys()].some((key) => unsavedIn(readSheet(key)).length) || undefined;

openSheet(rememberedSheet());
const found = readSheet(current);
if (ratedIn(found)) notify(`This browser already held ${counted(ratedIn(found), "rating")} ${owner(found)}. If you are someone else, press “New rater”.`);
