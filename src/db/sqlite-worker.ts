import { answerCall } from "../core/worker-calls.ts";
import { damageOf } from "./damage.ts";
import { emptyLog } from "./sqlite-copy.ts";

await answerCall({ damageOf, emptyLog });
