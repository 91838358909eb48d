// Verifies AP2 mandates, signed quotes, receipts, ledger exports and dispute files, offline.

import wasm from "./built/wasm.js";
import { load } from "./native.js";

/** @typedef {Record<string, unknown>} Json */
/** @typedef {{amount: number, currency: string}} Money An amount in minor units, such as cents. */
/** @typedef {{total_uses: number, total_amount: number, last_used_at: number | null}} Usage What one mandate has bought. */
/** @typedef {{uri: string, idx: number}} Status The entry of a Token Status List that says whether a mandate is revoked. */

/**
 * @typedef {object} Options
 * @property {boolean} [explain] Adds each token and check to the result.
 * @property {number} [now] The time to judge at, in Unix seconds. The default is the present.
 */

/**
 * @typedef {object} Result
 * @property {boolean} accepted
 * @property {"invalid_credential" | "invalid_mandate" | "unresolved_constraint" | null} ap2_error For a refused mandate.
 * @property {string} reason One sentence for people. Its wording may change.
 * @property {Money | null} amount
 * @property {Record<string, Usage>} spends The usage to store under each id. Without it, a replay is accepted.
 * @property {Status[]} statuses The entries to look up before charging.
 * @property {{type: string, id: string} | null} instrument The means of payment. Keep its id out of logs.
 * @property {string | null} explanation
 * @property {Record<string, any>} details The verifier's whole answer.
 */

/** An argument is missing or malformed, so nothing was verified. */
export class UnusableInput extends Error {
  name = "UnusableInput";
}

/** @type {ReturnType<typeof load> | undefined} */
let verifyJson;

/**
 * Verifies a test vector, or any request of the JSON entry point. A seller should call `verifyPair` instead.
 * @param {Json} request
 * @returns {Result}
 */
export function verify(request) {
  let json;
  try {
    json = JSON.stringify(request) ?? "null";
  } catch (cause) {
    throw new UnusableInput(`an argument is not JSON: ${cause}`, { cause });
  }
  verifyJson ??= load(wasm);
  const { isUsable, text } = verifyJson(json);
  if (!isUsable) throw new UnusableInput(text);
  const details = JSON.parse(text);
  const { verdict, ap2_error, message, amount = null, spends = {}, statuses = [] } = details;
  const { instrument = null, explanation = null } = details;
  const result = { accepted: verdict === "accept", ap2_error, reason: message, amount, spends, statuses, instrument, explanation, details };
  // These can hold a payment credential or identify the buyer, so logging or sending the result leaves them out.
  for (const name of ["statuses", "instrument", "explanation", "details"]) {
    Object.defineProperty(result, name, { enumerable: false });
  }
  return result;
}

const seconds = () => Math.floor(Date.now() / 1000);

/** A mandate that has been checked for everything but replay and revocation. `redeem` gives the verdict. */
export class Pending {
  #request;
  #ifUnused;
  #checkedAt;

  /** @param {Json & Options} request */
  constructor(request) {
    const misplaced = ["usage", "usage_by_mandate", "unrevoked"].find((name) => name in request);
    if (misplaced) throw new UnusableInput(`${misplaced} is not an argument here; give your records to redeem()`);
    this.#request = { ...request, usage: { total_uses: 0, total_amount: 0 } };
    this.#checkedAt = seconds();
    this.#ifUnused = verify(this.#request);
    /** The ids, of the mandates and the checkout, whose usage `redeem` reads and updates. Empty if the mandate is refused already. */
    this.mandates = Object.keys(this.#ifUnused.spends);
    /** The entries to look up before `redeem`. Most mandates have none. */
    this.statuses = [...this.#ifUnused.statuses];
  }

  /**
   * Gives the verdict, and records an accepted purchase in `spent`.
   * @param {Map<string, Usage>} spent The usage of each of `mandates` that has bought before.
   * @param {{unrevoked?: Status[]}} [lookedUp] The `statuses` that you found valid. Any other counts as revoked.
   * @returns {Result}
   */
  redeem(spent, { unrevoked = [] } = {}) {
    if (!(spent instanceof Map)) throw new UnusableInput("spent must be a Map from a mandate's id to its usage");
    const used = this.mandates.filter((id) => spent.has(id)).map((id) => [id, spent.get(id) ?? null]);
    let result = this.#ifUnused;
    // The mandate may have expired while the caller read its records.
    if (result.accepted && (used.length > 0 || result.statuses.length > 0 || seconds() !== this.#checkedAt)) {
      result = verify({ ...this.#request, usage_by_mandate: Object.fromEntries(used), unrevoked });
    }
    for (const [id, usage] of Object.entries(result.spends)) spent.set(id, { ...usage });
    return result;
  }
}

/**
 * Checks a pair of AP2 v0.2 mandates. Only the two chains may come from the buyer.
 * @param {Options & {
 *   checkout_chain: string, payment_chain: string, checkout_jwt: string, seller_jwk: object, issuer_jwks: object,
 *   expected_aud: string, expected_nonce: string, expected_payee?: string, credential_types?: string[],
 *   issuer_roots?: string[], agent_key?: string, merchant_category?: string, merchant_refundable?: boolean,
 *   charges_at_once?: boolean,
 * }} request
 */
export function verifyPair(request) {
  return new Pending({ ...request, charges_at_once: request?.charges_at_once ?? true, verify: "ap2" });
}

/**
 * Checks a `mandate_jws`. `agent_key` is in the details of `verifyEnvelope`'s result.
 * @param {Options & {
 *   mandate_jws: string, checkout_jwt: string, seller_jwk: object, issuer_jwks: object, expected_iss: string,
 *   expected_aud: string, agent_key: string, merchant_category?: string, merchant_refundable?: boolean,
 * }} request
 */
export function verifyMandateJws(request) {
  return new Pending({ ...request, verify: "mandate_jws" });
}

/**
 * Verifies that a buyer signed one call.
 * @param {Options & {envelope: string, buyer_jwks: object, expected_aud: string, operation: string, input: object}} request
 */
export function verifyEnvelope(request) {
  return verify({ ...request, verify: "envelope" });
}

/**
 * Verifies that a seller signed a quote, and that it is still open. Compare its items with what you asked for.
 * @param {Options & {quote_jws: string, bundle: object, signer: object}} request
 */
export function verifyQuote(request) {
  return verify({ ...request, verify: "quote" });
}

/**
 * Verifies that a seller signed a receipt for the whole of a quote.
 * @param {Options & {receipt_jws: string, quote_jws: string, bundle: object, signer: object, receipt_signer?: object}} request
 */
export function verifyReceipt(request) {
  return verify({ ...request, verify: "receipt" });
}

/**
 * Verifies that a seller signed an AP2 checkout or payment receipt, which reports success for `chain`.
 * @param {Options & {receipt: string, chain: string, seller_jwk: object}} request
 */
export function verifyAp2Receipt(request) {
  return verify({ ...request, verify: "ap2_receipt" });
}

/**
 * Judges an action against a KATA intent or an AP2 v0.1 Intent Mandate.
 * @param {Options & {intent: object, action: object}} request
 */
export function verifyIntent(request) {
  return verify({ ...request, verify: "intent" });
}

/**
 * Verifies a ledger export. With `bundle: null` it trusts the export's own keys, which anyone could have made.
 * @param {Options & {export: string, bundle: object | null}} request
 */
export function verifyLedger(request) {
  return verify({ ...withBundle(request), verify: "ledger" });
}

/**
 * Verifies a dispute file. With `bundle: null` it trusts the file's own keys, which anyone could have made.
 * @param {Options & {file: object | string, bundle: object | null, policy?: string}} request
 */
export function verifyDispute(request) {
  return verify({ ...withBundle(request), verify: "dispute" });
}

/** @param {Json} request */
function withBundle(request) {
  if (request?.bundle !== undefined) return request;
  throw new UnusableInput("give the seller's trust bundle as `bundle`, or null to trust the file's own keys");
}
