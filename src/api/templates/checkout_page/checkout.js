// Sends each edit to the server, and brings the page in line with the answer. Without this, the form posts as usual.

const form = /** @type {HTMLFormElement} */ (document.getElementById("checkout"));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let isSending = false;
let isStale = false;
let isPressing = false;
let isLeaving = false;

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName);

/**
 * Makes `ours` like `theirs`. It keeps the elements that both have, so that focus and a click under way survive.
 * @param {Node} ours
 * @param {Node} theirs
 */
function morph(ours, theirs) {
  if (!(ours instanceof Element && theirs instanceof Element)) {
    if (ours.nodeValue !== theirs.nodeValue) ours.nodeValue = theirs.nodeValue;
    return;
  }
  for (const name of ours.getAttributeNames()) if (!theirs.hasAttribute(name)) ours.removeAttribute(name);
  for (const { name, value } of theirs.attributes) if (ours.getAttribute(name) !== value) ours.setAttribute(name, value);
  const unused = [...ours.childNodes];
  const children = [...theirs.childNodes].map((child) => {
    const at = unused.findIndex((node) => keyOf(node) === keyOf(child));
    if (at < 0) return child;
    const [kept] = unused.splice(at, 1);
    morph(kept, child);
    return kept;
  });
  for (const node of unused) node.remove();
  // Moving an element would take its focus away, so the others are arranged around the one that has it.
  const anchor = children.findIndex((child) => child.contains(document.activeElement));
  if (children.every((child, at) => ours.childNodes[at] === child)) return;
  if (anchor < 0) return ours.replaceChildren(...children);
  children[anchor].before(...children.slice(0, anchor));
  children[anchor].after(...children.slice(anchor + 1));
}

/** Returns the form's values, without a guess at the masked details, which is sent only on request. */
function values() {
  const all = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  all.delete("guess");
  return all;
}

/**
 * Gives a control the server's value, unless the person has typed in it since the request was sent.
 * @param {Element} control
 * @param {URLSearchParams} sent
 * @param {URLSearchParams} typed
 */
function follow(control, sent, typed) {
  if (control instanceof HTMLSelectElement) {
    control.selectedIndex = Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  } else if (control instanceof HTMLInputElement && control.id !== "guess") {
    control.checked = control.defaultChecked;
    const isUntouched = sent.get(control.name) === typed.get(control.name);
    if (isUntouched && control.type !== "checkbox" && control.value.trim() !== control.defaultValue) control.value = control.defaultValue;
  }
}

async function send() {
  if (isLeaving) return;
  isStale = isSending;
  if (isSending) return;
  isSending = true;
  const sent = values();
  try {
    const reply = await fetch(`${form.action}?live`, { method: "POST", body: sent });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const answer = page.querySelector("main");
    // On any failure the page stays as it is. Paying checks the total again.
    if (!reply.ok || isStale || !answer) return;
    // A press that began before this total was shown must not count as agreeing to it.
    if (isPressing) return addEventListener("pointerup", () => setTimeout(send, 500), { once: true });
    if (!page.getElementById("checkout")) return location.reload();
    const typed = values();
    morph(main, answer);
    for (const control of form.elements) follow(control, sent, typed);
  } catch {
    // The same holds if the network fails.
  } finally {
    isSending = false;
    if (isStale) await send();
  }
}

document.documentElement.classList.add("live");
addEventListener("pageshow", () => (isLeaving = false));
form.addEventListener("pointerdown", ({ target }) => (isPressing = target instanceof Element && target.matches(".main")));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isPressing = false));
form.addEventListener("change", ({ target }) => {
  if (target instanceof Element && target.id !== "guess") void send();
});
form.addEventListener("submit", (event) => {
  const isGuessing = document.activeElement?.id === "guess";
  isLeaving = isGuessing || !["default", "apply"].includes(event.submitter?.id ?? "");
  if (isLeaving) return;
  event.preventDefault();
  void send();
});
