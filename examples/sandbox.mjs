// What both buyers need: HTTP, the seller's signature, and AP2 mandates under the keys of `init --sandbox`.
import * as crypto from "node:crypto";
import { readFileSync } from "node:fs";

/** @typedef {Record<string, any>} Json */

export const [AUTHORITY, AGENT] = ["authority", "buyer"].map((name) =>
  crypto.createPrivateKey(readFileSync(`sandbox/${name}.pem`)),
);

/** @type {(reply: Json) => never} */
export function refuse(reply) {
  const { code, message, content } = reply.error ?? reply;
  console.error(`Refused: ${code}. ${message ?? content}`);
  process.exit(1);
}

/** @type {(url: string, body?: Json, headers?: Record<string, string>) => Promise<Json>} */
export async function call(url, body, headers) {
  const post = { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const reply = await fetch(url, body && post);
  const answer = /** @type {Json} */ (await reply.json());
  return reply.ok ? answer : refuse(answer);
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

/** The claims, if one of the seller's published keys signed them. @type {(seller: string, jwt: string) => Promise<Json>} */
export async function verified(seller, jwt) {
  const [header, claims, signature] = jwt.split(".");
  /** @type {Json[]} */
  const keys = (await call(`${seller}/.well-known/jwks.json`)).keys;
  const key = crypto.createPublicKey({ key: keys.find(({ kid }) => kid === decode(header).kid) ?? {}, format: "jwk" });
  const [signed, bytes] = [Buffer.from(`${header}.${claims}`), Buffer.from(signature, "base64url")];
  if (!crypto.verify("sha256", signed, { key, dsaEncoding: "ieee-p1363" }, bytes)) throw new Error("It is forged.");
  return decode(claims);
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
  return segment(AUTHORITY, "example+sd-jwt", { iss: "https://authority.sandbox.test" }, mandate);
}

/** What the person allows: one item, up to a cap. It is signed from their request, before the seller is asked. */
export class Permission {
  /** @param {string} item @param {string} currency @param {number} cap */
  constructor(item, currency, cap) {
    this.item = item;
    this.currency = currency;
    const wanted = { id: "1", quantity: 1, acceptable_items: [{ id: item, title: item }] };
    this.mayBuy = authorize("mandate.checkout.open.1", { type: "checkout.line_items", items: [wanted] });
    this.mayPay = authorize(
      "mandate.payment.open.1",
      { type: "payment.amount_range", currency, max: cap },
      { type: "payment.reference", conditional_transaction_id: digest(this.mayBuy) },
    );
  }

  /**
   * The checkout's chain and the payment's, if the seller has signed exactly what was asked for.
   * @param {string} seller @param {string} checkoutJwt
   */
  async close(seller, checkoutJwt) {
    const { id, currency, merchant, totals, line_items } = await verified(seller, checkoutJwt);
    const offered = JSON.stringify(line_items.map((/** @type {Json} */ line) => [line.item.id, line.quantity]));
    if (offered !== JSON.stringify([[this.item, 1]]) || currency !== this.currency) {
      const message = `The request was for ${this.item} in ${this.currency}, and the seller offers ${offered} in ${currency}.`;
      refuse({ code: "quote_mismatch", message });
    }
    const iat = Math.floor(Date.now() / 1000);
    /** @type {(root: string, mandate: Json) => string} */
    const extend = (root, mandate) =>
      `${root}~${segment(AGENT, "kb+sd-jwt", { iat, aud: seller, nonce: id, sd_hash: digest(root) }, mandate)}`;
    return [
      extend(this.mayBuy, { vct: "mandate.checkout.1", checkout_jwt: checkoutJwt, checkout_hash: digest(checkoutJwt) }),
      extend(this.mayPay, {
        vct: "mandate.payment.1",
        transaction_id: digest(checkoutJwt),
        payee: merchant,
        payment_amount: { amount: totals.at(-1).amount, currency },
        payment_instrument: { type: "card", id: "card-1" },
      }),
    ];
  }
}
