// The verdict of @sd-jwt/core on each segment: a JSON line in, and null or its refusal out.
const crypto = require("node:crypto");
const process = require("node:process");
const readline = require("node:readline");
const { Buffer } = require("node:buffer");
const { SDJwtInstance } = require("@sd-jwt/core");

const keys = new Map();

async function refusal({ segment, jwk }) {
  if (!keys.has(jwk.x)) keys.set(jwk.x, crypto.createPublicKey({ key: jwk, format: "jwk" }));
  const key = { key: keys.get(jwk.x), dsaEncoding: "ieee-p1363" };
  const instance = new SDJwtInstance({
    hasher: (data, alg) => crypto.createHash(alg.replace("-", "")).update(data).digest(),
    verifier: (data, signature) => crypto.verify("sha256", Buffer.from(data), key, Buffer.from(signature, "base64url")),
  });
  try {
    await instance.verify(segment, { skewSeconds: 60 });
    return null;
  } catch (error) {
    return String(error);
  }
}

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    process.stdout.write(`${JSON.stringify(await refusal(JSON.parse(line)))}\n`);
  }
})();
