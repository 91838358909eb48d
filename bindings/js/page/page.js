// The page: it sends what the person gave to the verifier, in a worker, and draws the answer. Input reaches the
// document only as text nodes.

import { load } from "../native.js";

/** @typedef {{name: string, status: "passed" | "failed" | "skipped", why?: string, needs?: string}} Check */
/** @typedef {{kind: "sentence" | "claim" | "disclosure", text: string}} Fact */
/** @typedef {{title: string, chain: string | null, signed_by: string | null, facts: Fact[], checks: Check[]}} Part */
/**
 * @typedef {object} Verdict
 * @property {"accept" | "refuse"} verdict
 * @property {string} message
 * @property {string | null} ap2_error
 * @property {Part[]} report
 * @property {boolean} [is_incomplete]
 * @property {boolean} [has_own_keys]
 * @property {object} [account] Present for a dispute file that verifies.
 * @property {number} [entries] Present for a ledger export that verifies.
 */

const MAX_MEGABYTES = 100;
const STATUS_WORDS = { passed: "Passed", failed: "Failed", skipped: "Skipped" };

const byId = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {string} selector A tag, with any classes after dots.
 * @param {(Node | string | false | undefined)[]} children
 */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children) {
    // Control and direction characters could make a token's text look like the page's own.
    if (child) node.append(typeof child === "string" ? child.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, "\ufffd") : child);
  }
  return node;
}

const sentence = (/** @type {string} */ text) => text.replace(/^[a-z](?=[a-z']* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

/** @param {Check} check */
function drawCheck({ name, status, why, needs }) {
  const note = why ?? (needs && `It needs the ${needs.replace("_keys", "'s keys")}.`);
  return element(`li.${status}`, element("b", STATUS_WORDS[status]), element("span", name), note && element("span.why", note));
}

/** @param {Part} part */
function drawContents({ facts, checks }) {
  const items = (/** @type {string} */ kind) => facts.filter((fact) => fact.kind === kind).map((fact) => element("li", fact.text));
  const folded = (/** @type {string} */ title, /** @type {HTMLElement[]} */ lines) =>
    lines.length > 0 && element("details", element("summary", `${title} (${lines.length})`), element("ul.claims", ...lines));
  const sentences = items("sentence");
  return [
    sentences.length > 0 && element("ul", ...sentences),
    checks.length > 0 && element("ul.checks", ...checks.map(drawCheck)),
    folded("What was disclosed", items("disclosure")),
    folded("Claims", items("claim")),
  ];
}

/** @param {Part} part */
function drawPart(part) {
  if (!part.signed_by) return element("section", element("h2", part.title), ...drawContents(part));
  const failed = part.checks.some((check) => check.status === "failed") ? ".failed" : "";
  const title = part.chain ? sentence(`${part.title.split(", ")[1]} `).replace(" .", "") : part.title;
  const isInDoubt = part.checks.some((check) => check.name.includes("signed") && check.status !== "passed");
  const signer = element("p.signer", `${isInDoubt ? "Must be signed" : "Signed"} by ${part.signed_by}`);
  return element(`${part.chain ? "div" : "section"}.token${failed}`, element("h3", title), signer, ...drawContents(part));
}

/** @param {Part[]} parts */
function drawReport(parts) {
  const chains = [["checkout", "What to buy"], ["payment", "How to pay"]].flatMap(([chain, about]) => {
    const tokens = parts.filter((part) => part.chain === chain).map(drawPart);
    const linked = tokens.flatMap((token, at) => (at ? [element("p.hands-on", "↓ names the key that may sign next"), token] : token));
    return tokens.length ? element("section", element("h2", `${about}: the ${chain} chain`), ...linked) : [];
  });
  byId("report").replaceChildren(element("div.columns", ...chains), ...parts.filter((part) => !part.chain).map(drawPart));
}

/**
 * @param {"passed" | "failed" | "skipped" | "busy"} tone
 * @param {string} headline
 * @param {(Node | string | false | undefined)[]} details
 */
function announce(tone, headline, ...details) {
  const paragraphs = details.map((detail) => (typeof detail === "string" ? element("p", detail) : detail));
  byId("verdict").className = tone;
  byId("verdict").replaceChildren(...element("div", element("h2", headline), ...paragraphs).childNodes);
  byId("report").replaceChildren();
}

/** @param {Verdict} answer */
function drawVerdict(answer) {
  const message = sentence(answer.message);
  const isFile = answer.account !== undefined || answer.entries !== undefined;
  if (answer.is_incomplete) {
    announce("skipped", "Not verified yet", message, "Add what is missing above. Keys go under “Keys that you trust”.");
  } else if (answer.verdict !== "accept") {
    const advice = answer.ap2_error ? `AP2 calls this error ${answer.ap2_error}.` : "Do not rely on it. It may have been altered, or be signed with other keys.";
    announce("failed", "Rejected: it does not verify", message, advice);
  } else if (isFile && (answer.has_own_keys || !byId("seller_keys").value.trim())) {
    const steps = [
      "Take the seller's web address from your own records, not from this file.",
      "Add /.well-known/spiffe-bundle.json to that address, open it, and save it.",
      "Choose the saved file under “Keys that you trust”, as the seller's keys.",
    ];
    const trust = "Nothing in it has changed since it was signed. But the keys that show this came from the file itself, and a forger could supply their own. To confirm that they are the seller's:";
    announce("skipped", "The file is intact. Now confirm who signed it", trust, element("ol", ...steps.map((step) => element("li", step))));
  } else if (isFile) {
    announce("passed", "Verified: the seller signed this file, and it is intact", "It was checked against the seller's keys that you gave.");
  } else if (answer.has_own_keys) {
    announce("skipped", "A test vector, which passes on its own terms", message, "Anyone could have made it. To check a real purchase, paste only its mandates, and give the keys that you trust.");
  } else {
    announce("passed", "Verified", message);
  }
  drawReport(answer.report);
}

/** Returns the request for what the form holds now. Throws if a field cannot be read. */
function request(/** @type {string[]} */ texts) {
  const text = (/** @type {string} */ id) => byId(id).value.trim() || undefined;
  const json = (/** @type {string} */ id, /** @type {string} */ whose) => {
    try {
      return text(id) && JSON.parse(text(id) ?? "");
    } catch {
      throw new Error(`the ${whose} keys are not valid JSON`);
    }
  };
  const hasRoots = text("issuer")?.includes("-----BEGIN");
  return JSON.stringify({
    verify: "any",
    explain: true,
    texts,
    seller_keys: json("seller_keys", "seller's"),
    buyer_jwks: json("buyer_jwks", "buyer's"),
    ...(hasRoots ? { issuer_roots: [text("issuer")], issuer_jwks: { keys: [] } } : { issuer_jwks: json("issuer", "issuer's") }),
    credential_types: text("credential_types")?.split(/[\s,]+/),
    expected_aud: text("expected_aud"),
    expected_nonce: text("expected_nonce"),
    now: text("now") && Math.floor(Date.parse(`${text("now")}Z`) / 1000),
  });
}

/** Reads a file as UTF-8, or as UTF-16 if its byte-order mark says so. @returns {Promise<string>} */
function readText(/** @type {File} */ file) {
  return new Promise((resolve, reject) => {
    if (file.size > MAX_MEGABYTES * 1e6) {
      throw new Error(`the limit for a file is ${MAX_MEGABYTES} MB; check a larger ledger with “counterfoil ledger verify --file”`);
    }
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read; choose it again`));
    reader.readAsText(file);
  });
}

const cannotCheck = (/** @type {unknown} */ why) =>
  announce("failed", "Rejected: it cannot be checked", sentence(why instanceof Error ? why.message : String(why)));

const workerSource = `onmessage = ({ data }) => postMessage((${load})(data.wasm)(data.request));`;
const workerUrl = URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));
/** @type {Worker | undefined} */
let worker;
let latestCheck = 0;

/** Checks what the form holds. An earlier check is stopped, so that its verdict never stands beside other input. */
async function check() {
  const thisCheck = ++latestCheck;
  worker?.terminate();
  const files = [...(byId("files").files ?? [])];
  const pasted = byId("text").value.trim();
  if (files.length === 0 && !pasted) {
    return ["verdict", "report"].forEach((id) => byId(id).replaceChildren());
  }
  announce("busy", "Checking…", "A large ledger can take a few minutes.");
  try {
    const texts = pasted ? [pasted] : await Promise.all(files.map(readText));
    if (thisCheck !== latestCheck) return;
    worker = new Worker(workerUrl);
    worker.onmessage = ({ data }) => (data.isUsable ? drawVerdict(JSON.parse(data.text)) : cannotCheck(data.text));
    worker.onerror = () => cannotCheck("this browser could not run the check; it may be too old, or short of memory");
    worker.postMessage({ wasm: byId("wasm").textContent, request: request(texts) });
  } catch (error) {
    if (thisCheck === latestCheck) cannotCheck(error);
  }
}

byId("inputs").addEventListener("submit", (event) => event.preventDefault());
byId("inputs").addEventListener("input", async ({ target }) => {
  const field = /** @type {HTMLInputElement} */ (target);
  // The page checks either files or pasted text, so the one that is given clears the other.
  if (field.id === "files") byId("text").value = "";
  if (field.id === "text") byId("files").value = "";
  try {
    if (field.dataset.fills && field.files?.[0]) byId(field.dataset.fills).value = await readText(field.files[0]);
  } catch (error) {
    return cannotCheck(error);
  }
  await check();
});

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const files = event.dataTransfer?.files;
  if (!files?.length) return;
  event.preventDefault();
  const { id } = /** @type {HTMLElement} */ (event.target);
  const keyField = /** @type {HTMLElement} */ (event.target).dataset?.fills ?? id;
  const chooser = [...document.querySelectorAll("input")].find((input) => input.dataset.fills === keyField) ?? byId("files");
  chooser.files = files;
  chooser.dispatchEvent(new Event("input", { bubbles: true }));
});
