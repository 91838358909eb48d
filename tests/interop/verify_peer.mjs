// The installed npm package's answer for a file or, with no argument, for each line of input. A line may name a call.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import * as verifier from "counterfoil-verify";

function answer({ call, ...request }) {
  try {
    if (!call) return verifier.verify(request).details;
    const { spent: before = {}, unrevoked, ...members } = request;
    const spent = new Map(Object.entries(before));
    let result = verifier[call.replace(/_(.)/g, (_, letter) => letter.toUpperCase())](members);
    if (result instanceof verifier.Pending) result = result.redeem(spent, { unrevoked });
    const { accepted, ap2_error, reason, amount, statuses, explanation, details } = result;
    return { spent: Object.fromEntries(spent), accepted, ap2_error, reason, amount, statuses, explanation, details };
  } catch (error) {
    if (error instanceof verifier.UnusableInput) return { unusable: error.message };
    throw error;
  }
}

const lines = process.argv[2] ? [readFileSync(process.argv[2], "utf8")] : createInterface(process.stdin);
for await (const line of lines) console.log(JSON.stringify(answer(JSON.parse(line))));
