export { html, render, useEffect, useLayoutEffect, useMemo, useRef, useState } from "/vendor/htm/standalone.module.js";

/** @typedef {import("preact").ComponentChildren} Children */
