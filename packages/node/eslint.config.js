import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [{ ignores: ["**/lib"] }, js.configs.recommended, ...typescript.configs.strict];
