// Users' text reaches the page through textContent, or as Markdown that the server has rendered with raw HTML off.
const KIND = document.body.dataset.kind;
const KEYS = { arrowleft: "left", arrowright: "right", l: "left", r: "right", a: "left", b: "right", t: "tie", s: "skip", u: "undo" };
const PICKS = { left: [0], right: [1], tie: [] };
const ENDINGS = {
  waiting: "Other judges hold the last questions. If one comes free, it will appear here.",
  full: "All answers are in. Thank you.",
  skipped: "Only the questions that you skipped are left.",
  done: "You have answered every question. Thank you.",
};
const GLANCE_MS = 400; // A reply that comes sooner was meant for the question before.
const RETRY_MS = 1000;
const POLL_MS = 3000;
const PLACE = location.pathname; // Each study keeps its own entries in the browser.

const byId = (id) => document.getElementById(id);
const buttons = document.querySelectorAll("[data-reply]");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let turn = null;
let key = sessionStorage.getItem(PLACE);
let isSending = false;
let isSeen = false;
let isLoaded = false;
let poll;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tell(problem) {
  byId("problem").textContent = problem;
}

// The server drops a reply that it has already taken, so sending one again is safe.
async function post(body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    try {
      const response = await fetch("turn", request);
      if (response.headers.get("Content-Type")?.startsWith("application/json")) return await response.json();
      if (response.status < 500) return { error: `The server said ${response.status}. Check the link, and reload.` };
    } catch {}
    tell("The server cannot be reached. Your answer is kept, and this page will try again.");
    await pause(RETRY_MS);
  }
}

async function send(body) {
  if (isSending) return;
  isSending = true;
  enable();
  const unsent = `${PLACE} unsent ${body.key}`;
  if (body.action) localStorage.setItem(unsent, JSON.stringify(body));
  let received = await post(body);
  localStorage.removeItem(unsent);
  tell(received.error ?? "");
  if (received.error && body.action) received = await post({ key: body.key });
  isSending = false;
  if (received.is_unknown || (received.error && !turn)) return welcome(null);
  if (received.error) return enable();
  key = body.key;
  sessionStorage.setItem(PLACE, key);
  localStorage.setItem(PLACE, JSON.stringify({ key, judge: received.judge }));
  show(received, Boolean(body.action));
}

function resume(known) {
  send(JSON.parse(localStorage.getItem(`${PLACE} unsent ${known}`)) ?? { key: known });
}

const checked = () => ["best", "worst"].flatMap((name) => [...document.querySelectorAll(`[name=${name}]:checked`)]);
const picks = () => [...new Set(checked().map((input) => Number(input.value)))];
const idsOf = (shown) => (shown?.cards ?? []).map((card) => card.id);

function isPossible(reply) {
  if (!turn || isSending || !isSeen || byId("asking").hidden) return false;
  if (reply === "undo") return turn.n_own > 0 || Boolean(turn.skipped);
  if (reply === "again") return turn.ending === "skipped";
  if (reply === "skip") return Boolean(turn.cards);
  const isPicked = reply !== "next" || picks().length === (KIND === "best-worst" ? 2 : 1);
  return Boolean(turn.cards) && isLoaded && isPicked;
}

// A disabled button would lose the keyboard's focus.
function enable() {
  for (const button of buttons) button.setAttribute("aria-disabled", !isPossible(button.dataset.reply));
}

function answer(reply) {
  if (!isPossible(reply)) return;
  const body = { key, n_own: turn.n_own, action: "answer", cards: idsOf(turn), picks: [] };
  if (reply === "next") body.picks = picks();
  else if (reply in PICKS) body.picks = PICKS[reply];
  else if (reply === "undo" && turn.skipped) Object.assign(body, { action: "unskip", cards: turn.skipped });
  else body.action = reply === "again" ? "unskip all" : reply;
  send(body);
}

function fieldList(fields, hasNames = fields.length > 1) {
  const list = element("dl");
  for (const { name, text, html } of fields) {
    list.append(element("dt", { textContent: name, className: hasNames ? "" : "unseen" }));
    list.append(element("dd", html ? { innerHTML: html, className: "markdown" } : { textContent: text, dir: "auto" }));
  }
  for (const block of list.querySelectorAll(".markdown > *")) block.dir = block.tagName === "PRE" ? "ltr" : "auto";
  for (const link of list.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  for (const block of list.querySelectorAll("pre, table")) block.tabIndex = 0;
  return list;
}

function pick(name, place, label, card) {
  const input = element("input", { type: "radio", name, value: place });
  input.setAttribute("aria-describedby", card);
  input.addEventListener("change", () => {
    tell(picks().length < checked().length ? "The best cannot also be the worst. Change one of them." : "");
    enable();
  });
  return element("label", {}, input, label);
}

function cardOf({ fields, picture }, place) {
  const letter = String.fromCharCode(65 + (place % 26));
  const isNone = !picture && fields.every((field) => field.text === "");
  const content = element("div", { id: `card-${place}` });
  if (picture) content.append(element("img", { src: picture, alt: `Picture ${letter}` }));
  content.append(isNone && KIND !== "pair" ? "None of these" : fieldList(fields));
  const card = element("section", { className: isNone ? "card none" : "card" }, content);
  card.setAttribute("aria-label", `Option ${letter}`);
  if (KIND === "pair") card.prepend(element("h2", { textContent: letter }));
  else if (KIND === "choice") card.append(pick("best", place, "Choose", content.id));
  else card.append(pick("best", place, "Best", content.id), pick("worst", place, "Worst", content.id));
  return card;
}

async function showQuestion(shown) {
  const cards = (shown.cards ?? []).map(cardOf);
  byId("shared").replaceChildren(...(shown.shared?.length ? [fieldList(shown.shared, true)] : []));
  byId("cards").replaceChildren(...cards);
  byId("asking").classList.toggle("long", Boolean(shown.is_long));
  scrollTo(0, 0);
  if (KIND !== "pair") byId("count").focus({ preventScroll: true });
  isSeen = isLoaded = false;
  const isCurrent = () => String(idsOf(turn)) === String(idsOf(shown)) && (cards[0]?.isConnected ?? true);
  pause(GLANCE_MS).then(() => {
    isSeen ||= isCurrent();
    enable();
  });
  const pictures = [...byId("cards").querySelectorAll("img")];
  byId("loading").hidden = !pictures.length;
  const results = await Promise.allSettled(pictures.map((picture) => picture.decode()));
  if (!isCurrent()) return;
  byId("loading").hidden = true;
  isLoaded = results.every((result) => result.status === "fulfilled");
  if (!isLoaded) tell(`A picture could not be loaded. Reload the page${KIND === "pair" ? ", or skip this pair" : ""}.`);
  enable();
}

function show(received, hasReplied) {
  const isNew = hasReplied || byId("asking").hidden || String(idsOf(received)) !== String(idsOf(turn));
  turn = received;
  const { n_own, n_done, n_wanted, ending } = turn;
  byId("welcome").hidden = true;
  byId("asking").hidden = byId("rename").hidden = false;
  byId("judge").textContent = turn.judge;
  Object.assign(byId("bar"), { hidden: !n_wanted, max: n_wanted ?? 1, value: n_done });
  const inAll = `Yours: ${n_own} · In all: ${n_done}${n_wanted ? ` of ${n_wanted}` : ""}`;
  byId("count").textContent = KIND === "pair" ? inAll : `Answered: ${n_done} of ${n_wanted}`;
  Object.assign(byId("done"), { hidden: !ending, textContent: ENDINGS[ending] ?? "" });
  byId("again").hidden = ending !== "skipped";
  if (isNew) showQuestion(turn);
  enable();
  clearTimeout(poll);
  if (ending === "waiting" || ending === "full") poll = setTimeout(() => byId("asking").hidden || send({ key }), POLL_MS);
}

function welcome(last) {
  byId("asking").hidden = byId("rename").hidden = true;
  byId("welcome").hidden = false;
  byId("resume").hidden = !last;
  if (last) Object.assign(byId("resume"), { textContent: `Go on as ${last.judge}`, onclick: () => resume(last.key) });
  byId(last ? "resume" : "name").focus();
}

byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  const random = [...crypto.getRandomValues(new Uint32Array(4))].join("-");
  send({ key: random, name: byId("name").value });
});
byId("rename").addEventListener("click", () => isSending || welcome({ key, judge: turn.judge }));
for (const button of buttons) button.addEventListener("click", () => answer(button.dataset.reply));
addEventListener("keydown", (event) => {
  const reply = KEYS[event.key?.toLowerCase()];
  const isScrolling = event.key?.startsWith("Arrow") && event.target.matches?.("pre, table");
  if (KIND !== "pair" || !reply || byId("asking").hidden || isScrolling) return;
  if (event.repeat || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  answer(reply);
});

if (key) resume(key);
else welcome(JSON.parse(localStorage.getItem(PLACE)));
