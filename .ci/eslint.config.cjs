const { configs } = require("@eslint/js");
const { browser, node } = require("globals");

module.exports = [configs.recommended, { languageOptions: { globals: { ...browser, ...node } } }];
