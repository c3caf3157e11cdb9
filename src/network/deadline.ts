/** A signal that aborts after `ms`, or as soon as one of `signals` does. */
export const deadline = (ms: number, ...signals: (AbortSignal | null | undefined)[]) =>
  AbortSignal.any([AbortSignal.timeout(ms), ...signals.filter((one) => one instanceof AbortSignal)]);
