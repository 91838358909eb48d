// Buys a flight under AP2. In the folder of `counterfoil init --sandbox`: node flight.mjs URL CAP
import { randomUUID } from "node:crypto";
import { AGENT, OUTDATED, Permission, SELLER, TASK, call, checked, digest, finish, sign, stop } from "./sandbox.mjs";

/** @import { Json } from "./sandbox.mjs" */

const day = new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10);
const journey = TASK.flight ?? { origin: "MAD", destination: "LHR", departure_date: day, adults: 1 };
const item = `flight:${journey.origin}-${journey.destination}:${journey.departure_date}:${journey.adults}`;
const permission = new Permission(item);

/** Says who is calling. @param {Json} order */
function envelope(order) {
  const iat = Math.floor(Date.now() / 1000);
  const about = { operation: "create_checkout", input_hash: digest(JSON.stringify(order)) };
  const claims = { iss: TASK.keys.agent_id, aud: SELLER, iat, exp: iat + 60, jti: randomUUID(), ...about };
  return { Authorization: `Bearer ${sign(AGENT, "request+jwt", claims)}` };
}

/** @type {Json[]} */
let [reply, quote] = [{}, {}];
for (let offers = 0; offers < 3; offers++) {
  reply = await call(`${SELLER}/v1/search_flights`, journey);
  if (reply.error) break;
  quote = await checked(reply.quote.quote_jws, item, reply.quote.total);
  const [checkout, payment] = permission.close(quote, reply.quote.quote_jws);
  // Its members are sorted, so that its JSON is RFC 8785's form.
  const order = { currency: quote.currency, mandate_ap2: { checkout, payment }, merchant_id: quote.merchant.id, quote_id: quote.id };
  reply = await call(`${SELLER}/v1/create_checkout`, order, () => envelope(order));
  // A repeat of a call that has already paid is refused, and the refusal holds the sale.
  reply = reply.error?.original ?? reply;
  if (!OUTDATED.includes(reply.error?.code)) break;
}

if (reply.error) {
  const { code, message, decline_code } = reply.error;
  const asks = code === "confirmation_required" || decline_code === "authentication_required";
  await stop(code, message, asks ? "needs_person" : "not_bought");
}
await finish(reply.order_id, reply.receipt_jws, quote);
