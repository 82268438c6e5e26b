// Draws one card of nodes/storyboard.py. `board` holds the choices, and takes changes to them.
// A card that is `waiting` has not been reached by the last run: it is an earlier run's, or has only its number.
import { drawsOnTheSame } from "./choices.js";
import { button, element, post, viewURL } from "./dom.js";
import { drawSent } from "./sent.js";

const same = (a, b) => a.shot === b.shot && a.frame === b.frame;

// A keyframe of the card `origin`, with its Pin and Exclude buttons. A reference image has neither.
function keyframe(board, card, { file, frame, purpose }, origin) {
  const source = origin && { shot: origin.id, frame };
  const toggle = (list, other, label, title) => {
    const choice = board.choice(card);
    const pressed = (choice[list] ?? []).some((chosen) => same(chosen, source));
    const without = (name) => (choice[name] ?? []).filter((chosen) => !same(chosen, source));
    const change = { [list]: pressed ? without(list) : [...without(list), source], [other]: without(other) };
    return button(label, title, () => board.choose(card, change), { pressed });
  };
  const from = origin ? `shot ${origin.number}, frame ${frame}` : "image";
  return element(
    "figure",
    {},
    element("img", { src: viewURL(file), alt: from, loading: "lazy", draggable: false }),
    element("figcaption", { title: purpose ?? "" }, purpose && element("b", {}, purpose), from),
    origin && toggle("pin", "exclude", "Pin", "Always draw on this frame"),
    origin && toggle("exclude", "pin", "Exclude", "Never draw on this frame"),
  );
}

// Every earlier keyframe. It is filled only when opened, as a long film has many.
function picker(board, card) {
  const all = element("div", { className: "fw-keyframes" });
  const details = element("details", { open: board.open.has(card.id) }, element("summary", {}, "Other keyframes"), all);
  const fill = () => {
    board.open[details.open ? "add" : "delete"](card.id);
    if (!details.open || all.hasChildNodes()) return;
    const earlier = board.run.cards.slice(0, card.number - 1);
    all.append(...earlier.flatMap((origin) => (origin.keyframes ?? []).map((frame) => keyframe(board, card, frame, origin))));
  };
  details.ontoggle = fill;
  fill();
  return details;
}

function sent(board, card) {
  const id = `sent ${card.id}`;
  const title = card.frames_to_sample ? "What the model will get" : undefined;
  return drawSent(card.sent, { open: board.open.has(id), ontoggle: ({ target }) => board.open[target.open ? "add" : "delete"](id) }, title);
}

function controls(board, card, take, lock) {
  const numbers = [...new Set([...Object.keys(card.takes).map(Number), card.script.take ?? 1, take])].sort((a, b) => a - b);
  const chosen = (number) => ({ take: number === card.script.take ? undefined : number });
  const go = (number) => () => board.choose(card, chosen(number));
  const [before, after] = [-1, 1].map((step) => numbers[numbers.indexOf(take) + step]);
  const result = card.takes[take]?.result;
  const toggleLock = async () => {
    if (!lock) await post("lock", { result });
    board.choose(card, { ...chosen(take), lock: lock ? undefined : result });
  };
  return element(
    "div",
    { className: "fw-controls" },
    button("‹", "The take before", go(before), { disabled: !!lock || !before }),
    element("span", {}, `Take ${take}`),
    button("›", "The next take", go(after), { disabled: !!lock || !after }),
    button("Retake", "Sample it again with other noise", go(numbers.at(-1) + 1), { disabled: !!lock || !result }),
    button(lock ? "Locked" : "Lock", "Keep this take whatever changes", () => toggleLock().catch(board.complain), {
      pressed: !!lock,
      disabled: !!card.script.lock || !(lock || result),
    }),
  );
}

function stateOf(board, card, take, lock) {
  if (card.waiting) return ["waiting", card.clip ? "Not reached yet. This is from an earlier run" : "Not reached yet"];
  if (card.state === "wired") return ["wired", "From the wired film"];
  if (card.state === "footage") return ["wired", `Footage: ${card.why}`];
  if (card.state === "planned") return ["pending", `Dry run: ${card.why}`];
  const was = card.state === "locked" || card.state === "stale";
  if (take !== card.take && card.takes[take]?.outdated && !lock) {
    return ["pending", `Take ${take} is from before a change. Lock it to keep it, or Run samples it afresh`];
  }
  if (take !== card.take) return ["pending", `Press Run to use take ${take}`];
  if (lock && lock !== card.result) return ["pending", "Press Run to use the locked take"];
  if (lock && !was) return ["locked", "Locked"];
  if ((was && !lock) || !drawsOnTheSame(board.choice(card), board.appliedChoice(card))) return ["pending", "Press Run to apply"];
  return [card.state, `${card.state[0].toUpperCase()}${card.state.slice(1)}: ${card.why}`];
}

// Shows a clip as large as the window allows, with the browser's scrubber.
function enlarge(title, src) {
  const video = element("video", { src, controls: true, autoplay: true, loop: true });
  const close = button("Close", "Or press Esc", () => dialog.close());
  const dialog = element("dialog", { className: "fw-viewer", ariaLabel: title }, element("header", {}, title, close), video);
  dialog.onclose = () => dialog.remove();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.onkeydown = (event) => event.stopPropagation(); // the player's keys are not the graph's
  document.body.append(dialog);
  dialog.showModal();
}

// The chosen take's clip. For a take that has not been sampled there is none to show.
function player(card, take) {
  const isOther = card.takes && take !== card.take;
  const file = isOther ? card.takes[take]?.clip : card.clip;
  if (!file) return undefined;
  const clip = element("video", {
    src: viewURL(file),
    poster: isOther ? "" : viewURL(card.keyframes[0].file),
    preload: isOther ? "auto" : "none",
    loop: true,
    title: "Click to play",
    onclick: () => (clip.paused ? clip.play() : clip.pause()),
  });
  return clip;
}

export function drawCard(board, card) {
  const scripted = !!card.script;
  const { take = card.script?.take ?? card.take, lock = card.script?.lock } = board.choice(card);
  const [state, why] = stateOf(board, card, take, lock);
  const clip = player(card, take);
  const beats = (card.beats ?? []).flatMap(({ prompt, lines = [], starts_at, mode_name = "" }) => [
    element("p", { title: mode_name }, starts_at > 0 && element("b", {}, `${starts_at.toFixed(2)} s `), prompt),
    ...lines.map((line) => element("p", {}, element("i", {}, line))),
  ]);
  const stills = (card.stills ?? []).map((file) => element("img", { src: viewURL(file), alt: "A start or end image" }));
  const drewOn = card.waiting ? [] : (card.drew_on ?? []);
  const flagged = card.clip && board.flag?.clip.filename === card.clip.filename;
  const flag = flagged ? `Weakest shot. ${board.flag.why}` : !card.waiting && take === card.take && card.verdict;
  return element(
    "section",
    { className: `fw-card fw-${state}` },
    element(
      "header",
      {},
      element("h4", {}, `Shot ${card.number}`),
      card.seconds && element("span", {}, [`${+card.seconds.toFixed(2)} s`, card.model].filter(Boolean).join(", ")),
      scripted && !board.scriptIsWired && button("Script", "Go to its lines", () => board.goToLines(card).catch(board.complain)),
      clip && button("View", "See it large, with a scrubber", () => enlarge(`Shot ${card.number}`, clip.src)),
    ),
    clip ?? element("div", { className: "fw-no-clip" }, ...stills),
    scripted && controls(board, card, take, lock),
    element("p", { className: "fw-why" }, why),
    flag && element("p", { className: "fw-flag" }, flag),
    element("div", { className: "fw-prompts" }, ...beats),
    ...(card.waiting ? [] : (card.notices ?? [])).map((notice) => element("p", { className: "fw-notice" }, notice)),
    element("div", { className: "fw-keyframes" }, ...drewOn.map((frame) => keyframe(board, card, frame, board.run.cards[frame.shot - 1]))),
    !card.waiting && (!scripted || take === card.take) && sent(board, card),
    scripted && card.number > 1 && picker(board, card),
  );
}
