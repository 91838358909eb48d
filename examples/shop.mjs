// Buys in a shop under AP2. In the folder of `counterfoil init --shop --sandbox`: node shop.mjs URL CAP PRODUCT
import { randomUUID } from "node:crypto";
import { OUTDATED, Permission, SELLER, TASK, call, checked, finish, stop, total } from "./sandbox.mjs";

/** @import { Json } from "./sandbox.mjs" */

const item = TASK.item ?? process.argv[4];
const permission = new Permission(item);
const address = { street_address: "Calle Mayor 1", address_locality: "Madrid", postal_code: "28013", address_country: "ES" };
const cart = {
  line_items: [{ item: { id: item }, quantity: TASK.quantity }],
  buyer: { email: "buyer@example.com", last_name: "Buyer" },
  fulfillment: { methods: [{ destinations: [address], groups: [{ selected_option_id: "standard" }] }] },
};

/** @type {(path: string, body: Json) => Promise<Json>} */
function post(path, body) {
  const headers = { "UCP-Agent": `profile="${SELLER}/ucp/guest-profile/ap2"`, "Idempotency-Key": randomUUID() };
  return call(`${SELLER}/ucp/checkout-sessions${path}`, body, () => headers);
}

/** A checkout has its errors in messages, and the one about this call has the whole refusal. @type {(reply: Json) => Json} */
function errorOf(reply) {
  /** @type {Json[]} */
  const errors = (reply.messages ?? []).filter((/** @type {Json} */ message) => message.type === "error");
  const { code = reply.status, content = "The shop gave no reason." } = errors[0] ?? {};
  return reply.error ?? errors.find((message) => message.refusal)?.refusal.error ?? { code, message: content };
}

/** @type {Json[]} */
let [reply, checkout] = [{}, {}];
for (let offers = 0; offers < 3; offers++) {
  reply = await post("", cart);
  if (reply.status !== "ready_for_complete") break;
  checkout = await checked(reply.ap2.checkout_jwt, item, total(reply));
  const [checkout_mandate, token] = permission.close(checkout, reply.ap2.checkout_jwt);
  const credential = { type: "ap2_payment_mandate", token };
  const instruments = [{ id: "card-1", handler_id: "simulation", type: "card", credential }];
  reply = await post(`/${checkout.id}/complete`, { ap2: { checkout_mandate }, payment: { instruments } });
  if (!OUTDATED.includes(errorOf(reply).code)) break;
}

if (reply.status !== "completed") {
  const { code, message } = errorOf(reply);
  await stop(code, message, reply.status === "requires_escalation" ? "needs_person" : "not_bought", reply.continue_url);
}
await finish(reply.order.id, reply.order.receipt_jws, checkout);
