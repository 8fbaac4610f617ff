// Users' text reaches the page through textContent alone, so it is never markup.
const KEYS = { arrowleft: "left", arrowright: "right", l: "left", r: "right", t: "tie", s: "skip", u: "undo" };
const DOUBLE_CLICK_MS = 400;
const RETRY_MS = 1000;

const byId = (id) => document.getElementById(id);
const buttons = document.querySelectorAll("[data-reply]");
let turn = null;
let isWaiting = false;
let lastClick = -Infinity;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// The server drops a reply that it has already taken, so sending one again is safe.
async function post(body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    try {
      const response = await fetch("turn", request);
      if (response.headers.get("Content-Type") === "application/json") return await response.json();
      return { error: `The server said ${response.status} ${response.statusText}. Check the link, and reload.` };
    } catch {
      byId("problem").textContent = "The server cannot be reached. Keep this page open, and it will try again.";
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

async function send(body) {
  if (isWaiting) return;
  isWaiting = true;
  const received = await post(body);
  isWaiting = false;
  byId("problem").textContent = received.error ?? "";
  if (received.error) {
    if (!turn) askName();
    return;
  }
  turn = received;
  sessionStorage.setItem("judge", turn.judge);
  localStorage.setItem("judge", turn.judge);
  show();
}

function isPossible(reply) {
  return turn !== null && (reply === "undo" ? turn.n_own > 0 : turn.cards !== null);
}

function answer(reply) {
  if (!isPossible(reply)) return;
  const [left, right] = (turn.cards ?? []).map((card) => card.id);
  send({ judge: turn.judge, n_own: turn.n_own, reply, left, right });
}

// The next pair can appear between the two halves of a double click.
function click(reply, event) {
  const isSecond = event.detail > 0 && event.timeStamp - lastClick < DOUBLE_CLICK_MS;
  if (isSecond) return;
  lastClick = event.timeStamp;
  answer(reply);
}

function showCard(side, card) {
  const fields = element("dl");
  for (const [name, value] of card.fields) {
    if (card.fields.length > 1) fields.append(element("dt", { textContent: name }));
    fields.append(element("dd", { textContent: value, dir: "auto" }));
  }
  const pictures = card.picture ? [element("img", { src: card.picture, alt: `The ${side} picture` })] : [];
  byId(side).replaceChildren(...pictures, fields);
}

function show() {
  const { cards, budget, n_own, n_answers } = turn;
  byId("welcome").hidden = true;
  byId("asking").hidden = false;
  Object.assign(byId("rename"), { hidden: false, textContent: turn.judge });
  Object.assign(byId("bar"), { hidden: !budget, max: budget ?? 1, value: n_answers });
  const enough = turn.is_enough ? " · The results look settled" : "";
  byId("count").textContent = `Yours: ${n_own} · In all: ${n_answers}${budget ? ` of ${budget}` : ""}${enough}`;
  byId("cards").hidden = !cards;
  const reason = budget && n_answers >= budget ? "All answers are in." : "You have seen every pair.";
  Object.assign(byId("done"), { hidden: Boolean(cards), textContent: `${reason} Thank you.` });
  if (cards) ["left", "right"].forEach((side, place) => showCard(side, cards[place]));
  for (const button of buttons) button.disabled = !isPossible(button.dataset.reply);
  scrollTo(0, 0);
}

function askName() {
  turn = null;
  byId("asking").hidden = byId("rename").hidden = true;
  byId("welcome").hidden = false;
  byId("name").value ||= localStorage.getItem("judge") ?? "";
  byId("name").select();
  byId("name").focus();
}

byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  send({ judge: byId("name").value });
});
byId("rename").addEventListener("click", askName);
for (const button of buttons) button.addEventListener("click", (event) => click(button.dataset.reply, event));
for (const side of ["left", "right"]) {
  // Selecting some text is no vote.
  byId(side).addEventListener("click", (event) => getSelection().type === "Range" || click(side, event));
}
addEventListener("keydown", (event) => {
  const reply = KEYS[event.key?.toLowerCase()];
  if (!reply || !turn || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  answer(reply);
});

const judge = sessionStorage.getItem("judge");
if (judge) send({ judge });
else askName();
