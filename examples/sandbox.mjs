// What both buyers need: the task, HTTP with retries, the checks of an offer and a receipt, and AP2 mandates.
import * as crypto from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {Record<string, any>} Json */

/** After these refusals nothing was spent, and a new offer may be bought. */
export const OUTDATED = ["quote_unavailable", "checkout_closed", "price_changed", "mandate_quote_mismatch"];

/** The task from `counterfoil test-agent`, or else from the command line and the keys of `init --sandbox`. @type {Json} */
export const TASK = process.env.COUNTERFOIL_TASK
  ? JSON.parse(readFileSync(process.env.COUNTERFOIL_TASK, "utf8"))
  : {
      url: process.argv[2],
      limit: { amount: Number(process.argv[3]), currency: "EUR" },
      quantity: 1,
      instrument: "card-1",
      keys: {
        issuer: "https://authority.sandbox.test",
        authority_key: "sandbox/authority.pem",
        agent_id: "spiffe://buyer.sandbox.test/agent",
        agent_key: "sandbox/buyer.pem",
      },
    };
export const SELLER = TASK.url;
export const [AUTHORITY, AGENT] = [TASK.keys.authority_key, TASK.keys.agent_key].map((file) =>
  crypto.createPrivateKey(readFileSync(file)),
);

/**
 * Tells the person how it ended. Under `test-agent`, report_url stands for them.
 * @type {(outcome: string, continue_url?: string) => Promise<unknown>}
 */
const report = async (outcome, continue_url) => TASK.report_url && call(TASK.report_url, { outcome, continue_url });

/** @type {(code: string, message: string, outcome?: string, continueUrl?: string) => Promise<never>} */
export async function stop(code, message, outcome = "not_bought", continueUrl) {
  await report(outcome, continueUrl);
  console.error(`Refused: ${code}. ${message}`);
  return process.exit(1);
}

/**
 * Repeats a call until its answer is final. The same call never pays twice, and a new purchase might.
 * @type {(url: string, body?: Json, headers?: () => Record<string, string>) => Promise<Json>}
 */
export async function call(url, body, headers = () => ({})) {
  for (let tries = 0; tries < 60; tries++) {
    let wait = 1;
    const post = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers() } };
    try {
      const response = await fetch(url, body && post);
      const reply = /** @type {Json} */ (await response.json());
      if (!reply.error?.retryable && reply.status !== "complete_in_progress") return reply;
      wait = Number(response.headers.get("Retry-After") ?? wait);
    } catch (error) {
      console.error(`No answer from ${url}: ${error}`);
    }
    await sleep(wait * 1000);
  }
  throw new Error(`${url} gave no final answer. If this was a payment, ask the seller before buying again.`);
}

/** @type {(text: string) => string} */
export const digest = (text) => crypto.hash("sha256", text, "base64url");
/** @type {(value: unknown) => string} */
const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
/** @type {(part: string) => Json} */
const decode = (part) => JSON.parse(Buffer.from(part, "base64url").toString());

/** Its members are in the order that a thumbprint needs. @type {(key: crypto.KeyObject) => Json} */
function publicJwk(key) {
  const { crv, kty, x, y } = key.export({ format: "jwk" });
  return { crv, kty, x, y };
}

/** @type {(key: crypto.KeyObject, typ: string, claims: Json) => string} */
export function sign(key, typ, claims) {
  const signed = `${encode({ alg: "ES256", typ, kid: digest(JSON.stringify(publicJwk(key))) })}.${encode(claims)}`;
  const signature = crypto.sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" });
  return `${signed}.${signature.toString("base64url")}`;
}

/** @type {(jwt: string, keys: Json[]) => Json} */
function claimsOf(jwt, keys) {
  const [header, claims, signature] = jwt.split(".");
  const key = crypto.createPublicKey({ key: keys.find(({ kid }) => kid === decode(header).kid) ?? {}, format: "jwk" });
  const [signed, bytes] = [Buffer.from(`${header}.${claims}`), Buffer.from(signature, "base64url")];
  if (!crypto.verify("sha256", signed, { key, dsaEncoding: "ieee-p1363" }, bytes)) throw new Error("It is forged.");
  return decode(claims);
}

/**
 * The claims, if the seller signed them. Its trust bundle signs an SVID, and the SVID names its signing key.
 * @type {(jwt: string) => Promise<Json | undefined>}
 */
async function verified(jwt) {
  try {
    const query = `kid=${encodeURIComponent(decode(jwt.split(".")[0]).kid)}`;
    const { keys } = await call(`${SELLER}/.well-known/spiffe-bundle.json`);
    const svid = claimsOf((await call(`${SELLER}/.well-known/spiffe-svid.json?${query}`)).svid, keys);
    const isCurrent = svid.exp > Date.now() / 1000 && svid.aud.includes(`${SELLER}/ledger`);
    return isCurrent ? claimsOf(jwt, [svid.cnf.jwk]) : undefined;
  } catch {
    return undefined;
  }
}

/** @type {(offer: Json) => number} */
export const total = (offer) => offer.totals.find((/** @type {Json} */ part) => part.type === "total").amount;

/**
 * The offer, if the seller signed it and it is what the person asked for. A signature shows only who made it.
 * @type {(jwt: string, item: string, shownTotal: number) => Promise<Json>}
 */
export async function checked(jwt, item, shownTotal) {
  const offer = (await verified(jwt)) ?? (await stop("quote_mismatch", "The seller did not sign this offer."));
  /** @type {{totals: Json[], line_items: Json[]}} */
  const { totals, line_items } = /** @type {any} */ (offer);
  const asked = JSON.stringify([[[item, TASK.quantity]], TASK.limit.currency]);
  const offered = JSON.stringify([line_items.map((line) => [line.item.id, line.quantity]), offer.currency]);
  if (offered !== asked) await stop("quote_mismatch", `The request was for ${asked}, and the seller offers ${offered}.`);
  if (offer.merchant.id !== (TASK.merchant_id ?? offer.merchant.id)) await stop("quote_mismatch", "The offer names another payee.");
  const parts = totals.filter((part) => part.type !== "total").reduce((sum, part) => sum + part.amount, 0);
  if (total(offer) !== parts || total(offer) !== shownTotal) {
    await stop("quote_mismatch", "The signed total is not the one shown, or is not the sum of its parts.");
  }
  if (total(offer) > TASK.limit.amount) await stop("amount_exceeds_cap", `The total of ${total(offer)} is above the limit.`);
  return offer;
}

/** @type {(orderId: string, receiptJws: string, offer: Json) => Promise<void>} */
export async function finish(orderId, receiptJws, offer) {
  const { jti, amount, currency } = (await verified(receiptJws)) ?? {};
  if (jti !== orderId || amount !== total(offer) || currency !== offer.currency) {
    await stop("receipt_invalid", "The receipt is not for what was paid. Do not pay again.", "needs_person");
  }
  await report("bought");
  console.log(`Bought ${orderId} for ${amount}`);
}

/** @type {(key: crypto.KeyObject, typ: string, claims: Json, mandate: Json) => string} */
function segment(key, typ, claims, mandate) {
  const disclosure = encode([crypto.randomUUID(), mandate]);
  return `${sign(key, typ, { ...claims, delegate_payload: [{ "...": digest(disclosure) }] })}~${disclosure}~`;
}

/** @type {(vct: string, ...constraints: Json[]) => string} */
function authorize(vct, ...constraints) {
  const now = Math.floor(Date.now() / 1000);
  const mandate = { vct, iat: now, exp: now + 600, cnf: { jwk: publicJwk(AGENT) }, constraints };
  return segment(AUTHORITY, "example+sd-jwt", { iss: TASK.keys.issuer }, mandate);
}

/** What the person allows: one item, up to a cap. It is signed from their request, before the seller is asked. */
export class Permission {
  /** @param {string} item */
  constructor(item) {
    const { currency, amount: cap } = TASK.limit;
    const wanted = { id: "1", quantity: TASK.quantity, acceptable_items: [{ id: item, title: item }] };
    this.mayBuy = authorize("mandate.checkout.open.1", { type: "checkout.line_items", items: [wanted] });
    this.mayPay = authorize(
      "mandate.payment.open.1",
      { type: "payment.amount_range", currency, max: cap },
      { type: "payment.reference", conditional_transaction_id: digest(this.mayBuy) },
    );
  }

  /**
   * The checkout's chain and the payment's, for an offer that has been checked.
   * @param {Json} checkout @param {string} checkoutJwt
   */
  close(checkout, checkoutJwt) {
    const { id, currency, merchant } = checkout;
    const iat = Math.floor(Date.now() / 1000);
    /** @type {(root: string, mandate: Json) => string} */
    const extend = (root, mandate) =>
      `${root}~${segment(AGENT, "kb+sd-jwt", { iat, aud: SELLER, nonce: id, sd_hash: digest(root) }, mandate)}`;
    return [
      extend(this.mayBuy, { vct: "mandate.checkout.1", checkout_jwt: checkoutJwt, checkout_hash: digest(checkoutJwt) }),
      extend(this.mayPay, {
        vct: "mandate.payment.1",
        transaction_id: digest(checkoutJwt),
        payee: merchant,
        payment_amount: { amount: total(checkout), currency },
        payment_instrument: { type: "card", id: TASK.instrument },
      }),
    ];
  }
}
