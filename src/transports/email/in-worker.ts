import { callsOf } from "../../core/worker-calls.ts";
import type * as body from "./body.ts";

export const inWorker = callsOf<Pick<typeof body, "readBody" | "toHtml">>("mail-worker");
