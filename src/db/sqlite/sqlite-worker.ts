import { answerCall } from "../../core/worker-calls.ts";
import { damageOf } from "./damage.ts";
import { emptyLog } from "./file.ts";
import { mergeSlices } from "./merge.ts";

await answerCall({ damageOf, emptyLog, mergeSlices });
