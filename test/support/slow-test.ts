import { test } from "vitest";
import { SOAK } from "./soak.ts";

const leaveOut = () => {};

/** A test for which CI's twelve minutes have no room. Only the soak has it. */
export const slowTest = SOAK ? test : Object.assign(leaveOut, { concurrent: leaveOut });

/** For a table whose rows each take a process of Claude: only the soak has more than the first. */
export const slowRows = (rows) => (SOAK ? rows : rows.slice(0, 1));
