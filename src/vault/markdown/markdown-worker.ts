import { answerCall } from "../../core/worker-calls.ts";
import { READERS } from "./long-texts.ts";

await answerCall(READERS);
