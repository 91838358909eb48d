// Buys a flight under AP2. In the folder of `counterfoil init --sandbox`: node flight.mjs URL CAP
import { randomUUID } from "node:crypto";
import { AGENT, Permission, call, digest, sign, verified } from "./sandbox.mjs";

const [seller, cap] = process.argv.slice(2);
const departure_date = new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10);
// A flight's item id is its route, its day and the number of adults.
const permission = new Permission(`flight:MAD-LHR:${departure_date}:1`, "EUR", Number(cap));

const { quote } = await call(`${seller}/v1/search_flights`, { origin: "MAD", destination: "LHR", departure_date });
const [checkout, payment] = await permission.close(seller, quote.quote_jws);
// Its members are sorted, so that its JSON is RFC 8785's form.
const order = {
  currency: quote.currency,
  mandate_ap2: { checkout, payment },
  merchant_id: (await verified(seller, quote.quote_jws)).merchant.id,
  quote_id: quote.id,
};
const now = Math.floor(Date.now() / 1000);
// The envelope says who is calling.
const envelope = sign(AGENT, "request+jwt", {
  iss: "spiffe://buyer.sandbox.test/agent",
  aud: seller,
  iat: now,
  exp: now + 60,
  jti: randomUUID(),
  operation: "create_checkout",
  input_hash: digest(JSON.stringify(order)),
});
const sale = await call(`${seller}/v1/create_checkout`, order, { Authorization: `Bearer ${envelope}` });
console.log(`Bought ${sale.order_id} for ${(await verified(seller, sale.receipt_jws)).amount}`);
