// What the pack's widgets are made of.
import { api } from "../../scripts/api.js";

// Prompts are users' text, so everything goes in as text and never as HTML.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function button(label, title, onclick, { pressed, disabled = false } = {}) {
  const made = element("button", { type: "button", title, onclick, disabled }, label);
  if (pressed !== undefined) made.setAttribute("aria-pressed", pressed);
  return made;
}

// Over this element the wheel scrolls, and does not zoom the graph.
export function keepWheel(root) {
  root.dataset.captureWheel = "true";
  root.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { passive: true });
  return root;
}

export function viewURL(file) {
  return api.apiURL(`/view?${new URLSearchParams(file)}`);
}

// To a route of nodes/routes.py. A refusal is thrown with its message.
export async function post(route, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await (await api.fetchApi(`/filmweaver/${route}`, options)).json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

export function afterCall(object, method, action) {
  const original = object[method];
  object[method] = function (...parameters) {
    const result = original?.apply(this, parameters);
    action(...parameters);
    return result;
  };
}
