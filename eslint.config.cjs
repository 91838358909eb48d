const node = Object.fromEntries(["Buffer", "console", "fetch", "process"].map((name) => [name, "readonly"]));

module.exports = [
  require("@eslint/js").configs.recommended,
  { files: ["examples/*.mjs"], languageOptions: { globals: node } },
  { files: ["tests/medusa/*.js"], languageOptions: { sourceType: "commonjs", globals: node } },
];
