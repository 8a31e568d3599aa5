const storageKey = `capwap-ab-${data.study}`;
const fresh = () => ({ rater: "", position: 0, chosen: {} });
const say = (text) => (byId("status").textContent = text);
let state = fresh();
let unkept = false; // ratings that neither the browser nor a file holds

try {
  state = { ...state, ...JSON.parse(localStorage.getItem(storageKey)) };
} catch {
  say("This browser cannot keep your ratings. Save them before you close the page.");
}

function keep() {
  const rated = Object.keys(state.chosen).length;
  byId("count").textContent = `You have rated ${rated} of ${data.items.length} items.`;
  byId("progress").value = rated;
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    unkept = rated > 0;
  }
}

function choose() {
  const chosen = [...byId("options").querySelectorAll(":checked")].flatMap((input) => JSON.parse(input.value));
  if (chosen.length) state.chosen[state.position] = chosen;
  else delete state.chosen[state.position];
  keep();
}

function show() {
  const item = data.items[state.position];
  const isPair = item.task !== "best";
  const chosen = state.chosen[state.position] ?? [];
  const options = item.captions.map((caption, index) => [[index], caption || element("i", {}, "(an empty caption)")]);
  if (isPair) options.push([[0, 1], element("i", {}, "They are equal")]);
  byId("heading").textContent = `Item ${state.position + 1} of ${data.items.length}: ${item.task}`;
  byId("prompt").textContent = data.prompts[item.task];
  byId("context").replaceChildren();
  if (item.question) {
    const line = (label, text) => element("p", {}, element("b", {}, label), text);
    byId("context").append(line("Question: ", item.question), line("Answer: ", item.answers.join("; or ")));
  }
  if (item.photograph !== null) {
    byId("context").append(element("img", { src: data.photographs[item.photograph], alt: "The photograph that the captions describe" }));
  }
  byId("options").replaceChildren(
    ...options.map(([value, text]) => {
      const checked = isPair ? String(value) === String(chosen) : chosen.includes(value[0]);
      const input = element("input", { type: isPair ? "radio" : "checkbox", name: "choice", value: JSON.stringify(value), checked, onchange: choose });
      return element("label", {}, input, element("span", { dir: "auto" }, text));
    }),
  );
  byId("previous").disabled = state.position === 0;
  byId("next").textContent = state.position === data.items.length - 1 ? "Finish" : "Next";
  byId("rater").value = state.rater;
  keep();
}

function go(position) {
  state.position = position;
  show();
  byId("heading").focus();
}

byId("previous").onclick = () => go(state.position - 1);
byId("item").onsubmit = (event) => {
  event.preventDefault();
  if (state.position < data.items.length - 1) return go(state.position + 1);
  const skipped = data.items.length - Object.keys(state.chosen).length;
  say(`That was the last item${skipped ? `; you skipped ${skipped}` : ""}. Now save your ratings.`);
  byId("rater").focus();
};
byId("rater").oninput = () => {
  state.rater = byId("rater").value;
  keep();
};
byId("saving").onsubmit = (event) => {
  event.preventDefault();
  const ratings = Object.entries(state.chosen).map(([item, chosen]) => ({ item: Number(item), chosen }));
  const { format, format_version, study } = data;
  const content = JSON.stringify({ format, format_version, study, rater: state.rater.trim(), ratings });
  const download = `ratings-${state.rater.trim().replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  element("a", { href: URL.createObjectURL(new Blob([content], { type: "application/json" })), download }).click();
  unkept = false;
  say(`Your browser is saving ${download}, with ${ratings.length} of ${data.items.length} items rated.`);
};
byId("reset").onclick = () => {
  if (!confirm("Clear every rating on this page? Files that you saved stay as they are.")) return;
  state = fresh();
  say("");
  go(0);
};
window.onbeforeunload = () => unkept || undefined;

show();
