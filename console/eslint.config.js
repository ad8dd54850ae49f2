import js from "@eslint/js";
import globals from "globals";

// Tenants write the SQL and the names that the console shows, so nothing may turn text into markup.
const MARKUP = "/dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML/";
const message = "Show text as text.";

export default [
  { ignores: ["site/vendor"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  {
    files: ["site/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=${MARKUP}]`, message },
        { selector: `TemplateElement[value.raw=${MARKUP}]`, message },
      ],
    },
  },
  { files: ["test/**/*.js"], languageOptions: { globals: { ...globals.node, sessionStorage: "readonly" } } },
];
