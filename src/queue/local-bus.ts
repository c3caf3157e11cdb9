import { EventEmitter } from "node:events";
import { type Bus, NUDGES } from "../core/events.ts";

/** The bus of one machine. */
export function createLocalBus(): Bus & { nudgeAll(): void } {
  const emitter = new EventEmitter().setMaxListeners(0);
  return {
    publish: (topic, key, payload) => void emitter.emit(`${topic}:${key}`, payload),
    subscribe(topic, key, listen) {
      emitter.on(`${topic}:${key}`, listen);
      return () => emitter.off(`${topic}:${key}`, listen);
    },
    nudgeAll() {
      for (const name of emitter.eventNames()) {
        if (NUDGES.some((topic) => String(name).startsWith(`${topic}:`))) emitter.emit(name, null);
      }
    },
  };
}
