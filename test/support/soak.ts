/** Whether this is `npm run soak`, which has the repetitions that `npm test` has no time for. */
export const SOAK = process.env.TANDEM_SOAK === "1";
