const globals = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));
const node = globals("Buffer", "URL", "console", "fetch", "process");
const everywhere = globals("TextDecoder", "TextEncoder", "WebAssembly", "atob");
const browser = globals("Blob", "Event", "FileReader", "URL", "Worker", "addEventListener", "document");
const dom = globals("addEventListener", "setTimeout", "Element", "HTMLInputElement", "HTMLSelectElement");
const page = { ...dom, ...globals("DOMParser", "FormData", "URLSearchParams", "document", "fetch", "location") };

module.exports = [
  require("@eslint/js").configs.recommended,
  { ignores: ["bindings/js/built"] },
  { files: ["**/*.mjs", "bindings/js/build.js"], languageOptions: { globals: node } },
  { files: ["bindings/js/*.js"], languageOptions: { globals: everywhere } },
  { files: ["bindings/js/page/*.js"], languageOptions: { globals: browser } },
  { files: ["src/**/*.js"], languageOptions: { globals: page } },
  { files: ["tests/medusa/*.js"], languageOptions: { sourceType: "commonjs", globals: node } },
];
