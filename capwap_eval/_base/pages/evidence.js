// A caption with its evidence marked in place. A finding is [verdict, place, text, details], and places count code points.

// Where spans overlap, the one that comes first here is shown. A supported claim is left unmarked.
const VERDICTS = {
  unsupported: "unsupported",
  unanswered: "unanswered",
  noted: "noted",
  partly: "partly answered",
  answered: "answered",
  supported: "supported",
};
const MARKED = Object.keys(VERDICTS).slice(0, -1);
const QUESTIONS = ["unanswered", "partly", "answered"];
const MOST_IN_SIGHT = 5;
const LONGEST_UNFOLDED = 120;

const holds = (outer, inner) => outer[0] <= inner[0] && inner[1] <= outer[1] && inner[1] - inner[0] < outer[1] - outer[0];
const hasWords = (characters) => characters.some((each) => /[\p{L}\p{N}]/u.test(each));
const placesOf = (findings, wanted) => findings.filter(([verdict, place]) => place && verdict === wanted).map(([, place]) => place);

// The words that were made up: the narrowest unsupported spans, less what the same metric supports within them.
// So "dog" stands out if there is no dog, and "black" if there is a dog but no black dog.
function madeUp(characters, lists) {
  const flags = new Uint8Array(characters.length);
  const unsupported = lists.flatMap(([, findings]) => placesOf(findings, "unsupported"));
  for (const [, findings] of lists) {
    const supported = placesOf(findings, "supported");
    for (const place of placesOf(findings, "unsupported")) {
      if (unsupported.some((other) => holds(place, other))) continue;
      const [start, end] = place;
      const own = new Uint8Array(end - start).fill(1);
      for (const inner of supported.filter((other) => holds(place, other))) own.fill(0, inner[0] - start, inner[1] - start);
      const phrase = characters.slice(start, end);
      if (!hasWords(phrase.filter((_, index) => own[index]))) own.fill(1);
      for (let [from, to, isOwn] of runs(own, 0, own.length)) {
        while (from < to && !phrase[from].trim()) from++;
        while (from < to && !phrase[to - 1].trim()) to--;
        if (isOwn) flags.fill(1, start + from, start + to);
      }
    }
  }
  return flags;
}

function* runs(values, start, end) {
  for (let next = start + 1; start < end; next++) {
    if (next === end || values[next] !== values[start]) {
      yield [start, next, values[start]];
      start = next;
    }
  }
}

function markedCaption({ text, scored }, lists) {
  if (!text.trim()) return [element("i", {}, "(empty)")];
  const characters = Array.from(text);
  const part = (start, end) => characters.slice(start, end).join("");
  const findings = lists.flatMap(([, own]) => own);
  const verdicts = new Int8Array(characters.length).fill(-1);
  for (let rank = MARKED.length - 1; rank >= 0; rank--) {
    for (const place of placesOf(findings, MARKED[rank])) verdicts.fill(rank, ...place);
  }
  const invented = madeUp(characters, lists);
  const marked = ([start, end, rank]) => {
    if (rank < 0) return part(start, end);
    const title = findings
      .filter(([verdict, place]) => verdict === MARKED[rank] && place && place[0] < end && start < place[1])
      .map(([verdict, , about, details]) => [`${VERDICTS[verdict]}: ${about}`, details].filter(Boolean).join(" — "))
      .join("\n");
    const pieces = [...runs(invented, start, end)].map(([from, to, is]) => (is ? element("strong", {}, part(from, to)) : part(from, to)));
    return element("mark", { className: `finding ${MARKED[rank]}`, title }, pieces);
  };
  const dropped = (start, end) => {
    if (!hasWords(characters.slice(start, end))) return part(start, end);
    const words = element("span", { className: "finding dropped" }, part(start, end));
    const summary = element("summary", {}, `${counted(end - start, "character")} that were not scored`);
    return end - start > LONGEST_UNFOLDED ? element("details", { className: "quiet" }, summary, words) : words;
  };
  const [start, end] = scored ?? [0, characters.length];
  return [dropped(0, start), ...[...runs(verdicts, start, end)].map(marked), dropped(end, characters.length)];
}

// Questions, and faults that have no place, are in sight. Every finding is one tap away.
function evidenceOf({ text }, lists) {
  const characters = Array.from(text);
  const item = ([verdict, place, about, details]) => {
    const phrase = place && !QUESTIONS.includes(verdict) ? characters.slice(place[0], Math.min(place[1], place[0] + 300)).join("") : "";
    const isRepeated = about.toLowerCase().includes(phrase.toLowerCase().replace(/\s+/g, " "));
    const parts = [!isRepeated && element("bdi", {}, `“${phrase}”`), about && element("bdi", {}, about), details && element("span", { className: "quiet" }, details)];
    const label = verdict !== "noted" && element("span", { className: `verdict ${verdict}` }, VERDICTS[verdict]);
    return element("li", {}, [label, ...parts].filter(Boolean).flatMap((each) => [each, " "]));
  };
  const findings = lists.flatMap(([, own]) => own);
  const inSight = findings.filter(([verdict, place]) => QUESTIONS.includes(verdict) || (verdict === "unsupported" && !place)).slice(0, MOST_IN_SIGHT);
  const tally = Object.entries(VERDICTS).flatMap(([verdict, name]) => {
    const count = findings.filter(([own]) => own === verdict).length;
    return count ? [verdict === "noted" ? counted(count, "note") : `${count} ${name}`] : [];
  });
  const whole = lists.flatMap(([heading, own, leftOut]) => [
    element("p", { className: "heading" }, heading),
    element("ul", {}, own.map(item), leftOut && element("li", {}, `and ${leftOut.toLocaleString("en")} more, which are not marked`)),
  ]);
  return element(
    "div",
    { className: "evidence" },
    inSight.length && element("ul", {}, inSight.map(item)),
    findings.length > inSight.length && element("details", {}, element("summary", {}, `Evidence: ${tally.join(", ")}`), whole),
  );
}

