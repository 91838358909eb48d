module.exports = [
  require("@eslint/js").configs.recommended,
  { files: ["medusa/*.js"], languageOptions: { sourceType: "commonjs", globals: { process: "readonly" } } },
];
