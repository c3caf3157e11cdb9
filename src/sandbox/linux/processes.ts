import { readdirSync, readFileSync } from "node:fs";

/** Counted from the field after the command's name. */
const START_TIME_FIELD = 19;

/** A sandbox's processes in the order of their ids, each with its time of start, since an id can be used again. */
export function listProcesses(initPid: number): string[] | undefined {
  const proc = `/proc/${initPid}/root/proc`;
  try {
    const ids = readdirSync(proc).map(Number).filter(Boolean);
    return ids.sort((a, b) => a - b).map((id) => `${id} ${startTime(`${proc}/${id}/stat`)}`);
  } catch {
    return undefined;
  }
}

function startTime(statFile: string): string | undefined {
  try {
    return readFileSync(statFile, "utf8").split(") ").at(-1)?.split(" ")[START_TIME_FIELD];
  } catch {
    return undefined;
  }
}
