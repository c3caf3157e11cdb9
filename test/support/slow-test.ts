import { test } from "vitest";
import { SOAK } from "./soak.ts";

/** A test of a rare case that takes several daemons, restarts or a browser. Only the soak has it. */
export const slowTest = SOAK ? test : () => {};
