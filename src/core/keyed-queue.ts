/** Runs work one piece at a time for each key. A failure does not hold up the next. */
export function createKeyedQueue() {
  const queues = new Map<string, Promise<unknown>>();
  return {
    inOrder<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
      const result = (queues.get(key) ?? Promise.resolve()).then(work);
      const last: Promise<unknown> = result.catch(() => {}).then(() => queues.get(key) === last && queues.delete(key));
      queues.set(key, last);
      return result;
    },

    /** Waits for all that is queued now. */
    drained: () => Promise.all(queues.values()),
  };
}
