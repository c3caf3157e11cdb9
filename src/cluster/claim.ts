/** pg-boss gives a job to another node when it has had no heartbeat for this long, the least that it allows. */
export const HEARTBEAT_SECONDS = 10;
const BEAT_MS = 2000;

/**
 * Keeps up a job's heartbeat until disposed of. `lost` aborts when `beat` says that the job is no longer ours, or
 * shortly before it could pass to another node because no beat has got through.
 */
export function keepClaim(beat: () => Promise<boolean>): { lost: AbortSignal } & Disposable {
  const lost = new AbortController();
  const timers = new DisposableStack();
  const expiry = timers.use(setTimeout(() => lost.abort(), HEARTBEAT_SECONDS * 1000 - BEAT_MS));
  const renew = (isOurs: boolean) => void (isOurs ? expiry.refresh() : lost.abort());
  timers.use(setInterval(() => beat().then(renew, () => {}), BEAT_MS));
  return { lost: lost.signal, [Symbol.dispose]: () => timers.dispose() };
}
