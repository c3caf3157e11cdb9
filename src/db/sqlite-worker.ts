import { answerCall } from "../core/worker-calls.ts";
import { damageOf } from "./damage.ts";
import { emptyLog } from "./sqlite-file.ts";
import { mergeSlices } from "./sqlite-merge.ts";

await answerCall({ damageOf, emptyLog, mergeSlices });
