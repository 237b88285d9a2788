// A modal dialog, and a passing message.

import { h, visible } from "./dom.js";

export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

let timer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = visible(text);
  clearTimeout(timer);
  timer = setTimeout(() => (element.textContent = ""), 4000);
}
