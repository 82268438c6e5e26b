// One storyboard: its cards, its status and the choices made on it.
import { app } from "../../scripts/app.js";
import { drawCard } from "./cards.js";
import { Choices, choiceIn, renamed } from "./choices.js";
import { button, element, keepWheel, post } from "./dom.js";

const CHECK_DELAY = 800; // milliseconds after the last key
const noRun = () => ({ cards: [], lines: ["Press Run to see the storyboard."], notices: [] });

export class Board {
  #value = "{}";
  choices = new Choices("{}");
  run = noRun(); // the cards and facts of the last run, or of the one under way
  flag = undefined;
  open = new Set(); // shots whose list of other keyframes is open
  status = element("span", {});
  mistake = element("div", { className: "fw-mistake", role: "alert" });
  warning = element("div", { className: "fw-flag", role: "status" }); // what is wrong with the shot being sampled
  notices = element("div", { className: "fw-notices" });
  grid = element("div", { className: "fw-cards" });

  // `onRun` is told whenever `run` has changed.
  constructor(node, scriptBox, onRun) {
    Object.assign(this, { node, scriptBox, onRun });
    const file = element("input", { type: "file", accept: ".yaml,.yml,.json,.jsonl,.txt,.md" });
    file.onchange = async () => {
      this.openScript(await file.files[0].text());
      file.value = "";
    };
    const number = element("input", { type: "number", min: 1, placeholder: "Go to shot", ariaLabel: "Go to shot" });
    number.oninput = () => this.goToCard(number.valueAsNumber);
    const header = element("header", {}, this.status, number, button("Open a script…", "Start another film from a file", () => file.click()));
    this.root = keepWheel(element("div", { className: "fw-board" }, element("div", {}, header, this.mistake, this.warning, this.notices, this.grid)));
    scriptBox.onEdit = () => {
      clearTimeout(this.checking);
      this.checking = setTimeout(() => this.readScript().catch(this.complain), CHECK_DELAY);
    };
    this.draw();
  }

  get value() {
    return this.#value;
  }

  set value(text) {
    this.#value = typeof text === "string" ? text : "{}";
    this.choices = new Choices(this.#value);
  }

  widget(name) {
    return this.node.widgets.find((widget) => widget.name === name);
  }

  get scriptIsWired() {
    return this.node.inputs.some(({ name, link }) => name === "script" && link != null);
  }

  complain = (error) => app.extensionManager.toast.add({ severity: "error", summary: error.message });

  // Saves the choices and the cards in the workflow.
  save() {
    if (!this.choices.unreadable) this.#value = String(this.choices);
    this.node.properties.storyboard = JSON.parse(JSON.stringify(this.run));
    this.node.graph?.change();
    app.extensionManager.workflow.activeWorkflow?.changeTracker?.captureCanvasState();
  }

  choice(card) {
    return choiceIn(this.choices.shots, card);
  }

  // What was chosen for a card when it was made.
  appliedChoice(card) {
    return choiceIn(renamed(this.run.choices, this.run.renamed), card);
  }

  choose(card, change) {
    const choice = { ...this.choice(card), ...change };
    this.choices.unreadable = false;
    this.choices.set(card.number, {});
    this.choices.set(card.id, choice);
    this.choices.follow(this.run.outline);
    this.redraw(this.run.cards.findIndex(({ id }) => id === card.id));
    this.save();
  }

  openScript(text) {
    this.widget("script").value = text;
    this.widget("film_number").value = 1;
    this.widget("stop_after").value = 0;
    this.value = "{}";
    this.choices.outline = { film: `${Date.now()}-${Math.random()}`, shots: [] };
    this.flag = undefined;
    this.show(noRun());
    this.save();
    this.readScript().catch(this.complain);
  }

  // Asks how the text in the box is read, and shows any mistake. It gives each shot's lines by its id.
  async readScript() {
    const script = this.scriptBox.text;
    const { lines, mistake } = await post("script", { script, film_number: this.widget("film_number").value, outline: this.run.outline });
    if (script === this.scriptBox.text) this.showMistake(script.trim() ? mistake : undefined);
    return lines;
  }

  async goToLines(card) {
    const lines = await this.readScript();
    if (!lines) return this.mistake.querySelector("button")?.click();
    if (!lines[card.id]) throw new Error(`Shot ${card.number} is no longer in the script.`);
    this.scriptBox.goTo(...lines[card.id]);
  }

  goToCard(number) {
    const card = this.grid.children[number - 1];
    this.grid.querySelector(".fw-found")?.classList.remove("fw-found");
    card?.classList.add("fw-found");
    if (card) this.grid.scrollTop = card.offsetTop;
  }

  showMistake({ message, line, text } = {}) {
    const typedHere = line && !this.scriptIsWired;
    this.scriptBox.markMistake(typedHere ? line : 0);
    const parts = [
      message && element("p", {}, message),
      line && element("code", {}, `${line}  ${text}`),
      typedHere && button(`Go to line ${line}`, "Show it in the script", () => this.scriptBox.goTo(line)),
    ];
    this.mistake.replaceChildren(...parts.filter(Boolean));
  }

  show(run) {
    this.run = run;
    this.onRun(run);
    this.draw();
  }

  draw() {
    const top = this.grid.scrollTop;
    this.status.textContent = this.run.lines[0];
    this.drawNotices();
    this.grid.replaceChildren(...this.run.cards.map((card) => drawCard(this, card)));
    this.grid.scrollTop = top;
  }

  drawNotices() {
    const drawn = this.run.notices.map((notice) => {
      const unused = this.run.unused?.find((choice) => choice.notice === notice);
      if (unused && !this.choices.stillHas(unused)) return undefined;
      const forget = () => {
        this.choices.forget(unused);
        this.choices.follow(this.run.outline);
        this.draw();
        this.save();
      };
      return element("p", { className: "fw-notice" }, notice, " ", unused && button("Forget it", "Remove this choice", forget));
    });
    this.notices.replaceChildren(...drawn.filter(Boolean));
  }

  // Draws one card again, with the board and its lists scrolled as they were.
  redraw(index) {
    const old = this.grid.children[index];
    if (!old) return;
    const drawn = drawCard(this, this.run.cards[index]);
    const top = this.grid.scrollTop;
    const listTops = [...old.querySelectorAll(".fw-keyframes")].map((list) => list.scrollTop);
    old.replaceWith(drawn);
    drawn.querySelectorAll(".fw-keyframes").forEach((list, place) => (list.scrollTop = listTops[place] ?? 0));
    this.grid.scrollTop = top;
  }

  // Brings the choices to the ids and the outline of a run.
  follow(facts) {
    this.choices.shots = renamed(this.choices.shots, facts.renamed);
    if (this.choices.outline || Object.keys(this.choices.shots).length) this.choices.follow(facts.outline);
    this.showMistake();
  }

  // Until a run reaches a shot, its card is the earlier run's, marked as that, or an empty one.
  begin({ ids, ...facts }) {
    const earlier = new Map(this.run.cards.map((card) => [facts.renamed[card.id] ?? card.id, card]));
    const cards = ids.map((id, index) => ({ ...earlier.get(id), id, number: index + 1, waiting: true }));
    this.follow(facts);
    this.show({ ...facts, cards, lines: ["Running"], notices: facts.unused.map(({ notice }) => notice), unfinished: true });
  }

  // Takes a message of nodes/storyboard.py's LiveBoard, or word that the run has stopped.
  update({ begun, status, warning, card, mistake, stopped }) {
    if (begun) this.begin(begun);
    if (mistake) this.showMistake(mistake);
    if (mistake?.line && !this.scriptIsWired) this.scriptBox.goTo(mistake.line);
    if (status) this.status.textContent = status;
    if (begun || card || warning !== undefined) this.warning.textContent = warning ?? "";
    if (!this.run.unfinished) return; // it began before this page was loaded, or never began
    if (card && this.run.cards[card.number - 1]?.id === card.id) {
      this.run.cards[card.number - 1] = card;
      this.redraw(card.number - 1);
    }
    const made = this.run.cards.filter(({ waiting }) => !waiting).length;
    const progress = `${made} of ${this.run.cards.length} shots`;
    if (begun || card) this.run.lines = [`${progress} so far`];
    if (stopped) this.show({ ...this.run, lines: [`Stopped after ${progress}. Run carries on.`], unfinished: false });
    if (begun || stopped) this.save();
  }

  finish({ storyboard, repeated, repeated_lines, lines, notices, outline, renamed, choices, unused }) {
    const asReused = (card) => (card.state === "sampled" ? { ...card, state: "reused", why: "nothing changed" } : card);
    const cards = repeated ? storyboard.map(asReused) : [...storyboard];
    const facts = { outline, renamed, choices, unused };
    this.follow(facts);
    this.show({ ...facts, cards, lines: (repeated && repeated_lines) || lines, notices });
    this.save();
  }
}
