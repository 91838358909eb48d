// Buys in a shop under AP2. In the folder of `counterfoil init --shop --sandbox`: node shop.mjs URL CAP PRODUCT
import { randomUUID } from "node:crypto";
import { Permission, call, refuse, verified } from "./sandbox.mjs";

/** @import { Json } from "./sandbox.mjs" */

const [seller, cap, product] = process.argv.slice(2);
const permission = new Permission(product, "EUR", Number(cap));

/** @type {(path: string, body: Json, status: string) => Promise<Json>} */
async function post(path, body, status) {
  const headers = { "UCP-Agent": `profile="${seller}/ucp/guest-profile/ap2"`, "Idempotency-Key": randomUUID() };
  const reply = await call(`${seller}/ucp/checkout-sessions${path}`, body, headers);
  return reply.status === status ? reply : refuse(reply.messages[0].refusal ?? reply.messages[0]);
}

const address = { street_address: "Calle Mayor 1", address_locality: "Madrid", postal_code: "28013", address_country: "ES" };
const cart = {
  line_items: [{ item: { id: product }, quantity: 1 }],
  buyer: { email: "buyer@example.com", last_name: "Buyer" },
  fulfillment: { methods: [{ destinations: [address], groups: [{ selected_option_id: "standard" }] }] },
};
const checkout = await post("", cart, "ready_for_complete");

const [checkout_mandate, token] = await permission.close(seller, checkout.ap2.checkout_jwt);
const credential = { type: "ap2_payment_mandate", token };
const instruments = [{ id: "card-1", handler_id: "simulation", type: "card", credential }];
const { order } = await post(`/${checkout.id}/complete`, { ap2: { checkout_mandate }, payment: { instruments } }, "completed");
console.log(`Bought ${order.id} for ${(await verified(seller, order.receipt_jws)).amount}`);
