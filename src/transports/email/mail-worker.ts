import { answerCall } from "../../core/worker-calls.ts";
import { readBody, toHtml } from "./body.ts";

await answerCall({ readBody, toHtml });
