// Builds the WebAssembly module, and embeds it in the package and in verify.html. `npm pack` runs this.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

process.chdir(import.meta.dirname);
const build = ["build", "--locked", "--profile=wasm", "--target=wasm32-unknown-unknown"];
const log = execFileSync("cargo", [...build, "--message-format=json-render-diagnostics"], {
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"],
});
/** @type {string[]} */
const files = log.trim().split("\n").flatMap((line) => JSON.parse(line).filenames ?? []);
const wasm = readFileSync(files.filter((file) => file.endsWith(".wasm"))[0]).toString("base64");

// A string needs no fetch and no bundler setting, so one file serves Node and browsers.
mkdirSync("built", { recursive: true });
writeFileSync("built/wasm.js", `export default /** @type {string} */ ("${wasm}");\n`);

const read = (/** @type {string} */ file) => readFileSync(file, "utf8").replaceAll("\r\n", "\n");
const hash = (/** @type {string} */ text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const script = read("page/page.js").replace('import { load } from "../native.js";', () => read("native.js"));
const style = read("page/page.css");
/** @type {Record<string, string>} */
const parts = { script, style, wasm, script_hash: hash(script), style_hash: hash(style) };
writeFileSync("verify.html", read("page/page.html").replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]));
