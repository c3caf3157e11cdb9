import { EventEmitter } from "node:events";
import { runIsolated } from "../core/errors.ts";
import { type Bus, NUDGES } from "../core/ports/bus.ts";

/** The bus of one machine. */
export function createLocalBus(): Bus & { nudgeAll(): void } {
  const emitter = new EventEmitter().setMaxListeners(0);
  return {
    publish: (topic, key, payload) => void emitter.emit(`${topic}:${key}`, payload),
    subscribe(topic, key, listen) {
      const isolated: typeof listen = (payload) => runIsolated(() => listen(payload));
      emitter.on(`${topic}:${key}`, isolated);
      return () => emitter.off(`${topic}:${key}`, isolated);
    },
    nudgeAll() {
      for (const name of emitter.eventNames()) {
        if (NUDGES.some((topic) => String(name).startsWith(`${topic}:`))) emitter.emit(name, null);
      }
    },
  };
}
